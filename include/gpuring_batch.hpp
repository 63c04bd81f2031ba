// gpuring for C++: frames as a model's input tensor. Include gpuring.hpp.
#ifndef GPURING_BATCH_HPP
#define GPURING_BATCH_HPP

#include "gpuring_batch.h"
#include "gpuring_frame.hpp"

#include <cstddef>
#include <iterator>
#include <type_traits>

namespace gpuringxx
{

// A converted tensor, or nothing. When it leaves scope, it goes back behind the work on its
// converter's stream. It may outlive the converter.
class batch
{
  public:
    batch() = default;

    explicit operator bool() const noexcept
    {
        return handle_ != nullptr;
    }

    const gpuring_batch *operator->() const noexcept
    {
        return handle_.get();
    }

    gpuring_batch *get() const noexcept
    {
        return handle_.get();
    }

    // The stream that it goes back on, and that download() follows.
    gpuring_stream stream() const noexcept
    {
        return handle_.get_deleter().stream;
    }

    void set_stream(gpuring_stream other) noexcept
    {
        handle_.get_deleter().stream = other;
    }

    // Copies the tensor to host memory, and waits for the copy.
    void download(void *target, std::size_t size) const
    {
        check(gpuring_batch_download(get(), target, size, stream()));
    }

    // Gives it back now, and throws a failure. After EINVAL it is still held.
    void release()
    {
        const int result = gpuring_batch_release(get(), stream());
        if (result != -EINVAL)
            (void)handle_.release(); // NOLINT(bugprone-unused-return-value): it has gone back
        check(result);
    }

  private:
    friend class converter;

    struct releaser {
        gpuring_stream stream;

        void operator()(gpuring_batch *handle) const noexcept
        {
            const int result = gpuring_batch_release(handle, stream);
            if (result < 0 && result != -ECHILD)
                std::fprintf(stderr, "gpuring: giving back a batch failed: %s\n", gpuring_error());
        }
    };

    batch(gpuring_batch *handle, gpuring_stream on) noexcept : handle_(handle, releaser{on})
    {
    }

    std::unique_ptr<gpuring_batch, releaser> handle_;
};

// Turns images of any formats and sizes into one dense tensor, with a row for each.
class converter
{
  public:
    converter() = default;

    // It converts on stream, which must outlive its batches.
    explicit converter(gpuring_stream stream, gpuring_converter_options options = {})
        : stream_(stream), keeps_frames_((options.flags & GPURING_CONVERT_KEEP_FRAMES) != 0)
    {
        gpuring_converter *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_converter_new(&options, &handle));
        handle_.reset(handle);
    }

    // Takes a frame, or a vector or array of them. They are released behind the conversion and left
    // empty, except with GPURING_CONVERT_KEEP_FRAMES or after EINVAL.
    template <class Frames> batch convert(Frames &&frames, gpuring_convert_request request = {})
    {
        if constexpr (std::is_same_v<std::decay_t<Frames>, frame>)
            return convert_all(&frames, 1, request);
        else
            return convert_all(std::data(frames), std::size(frames), request);
    }

    gpuring_converter *get() const noexcept
    {
        return handle_.get();
    }

  private:
    // A slot goes back behind one stream only, so work on another could see it overwritten.
    bool orders(const frame &one) const noexcept
    {
        return one.stream() == stream_ || (one.stream() == GPURING_NO_STREAM && !keeps_frames_);
    }

    batch convert_all(frame *frames, std::size_t count, gpuring_convert_request request)
    {
        std::vector<gpuring_frame *> held(count);
        gpuring_batch *made = nullptr;

        for (std::size_t i = 0; i < count; i++) {
            if (frames[i] && !orders(frames[i]))
                detail::refuse("a frame's stream is not the converter's");
            held[i] = frames[i].get();
        }
        request.struct_size = sizeof request;
        const int result = gpuring_convert(get(), held.data(), static_cast<std::uint32_t>(count),
                                           &request, stream_, &made);
        for (std::size_t i = 0; i < count && result != -EINVAL && !keeps_frames_; i++)
            (void)frames[i].detach();
        check(result);
        return {made, stream_};
    }

    gpuring_stream stream_ = nullptr;
    bool keeps_frames_ = false;
    detail::owner<gpuring_converter, gpuring_converter_free> handle_;
};

} // namespace gpuringxx

#endif
