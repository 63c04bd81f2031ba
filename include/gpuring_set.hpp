// gpuring for C++: one thread reading many rings. Include gpuring.hpp.
#ifndef GPURING_SET_HPP
#define GPURING_SET_HPP

#include "gpuring_frame.hpp"
#include "gpuring_set.h"

#include <algorithm>

namespace gpuringxx
{

// As gpuring_event, except that it owns the frame.
struct set_event : gpuring_event {
    gpuringxx::frame frame;
};

// Reads the rings that match its names, as they come and go. Its frames may outlive it.
class ring_set
{
  public:
    ring_set() = default;

    // Its frames go back on stream, which must outlive them.
    ring_set(const std::vector<std::string> &names, gpuring_stream stream,
             gpuring_set_options options = {})
        : stream_(stream)
    {
        gpuring_consumer_options reader{};
        if (options.reader) {
            reader = *options.reader;
            reader.struct_size = sizeof reader;
            options.reader = &reader;
        }
        member_ = std::make_shared<detail::member>(reader.role, nullptr);

        std::vector<const char *> texts(names.size());
        std::transform(names.begin(), names.end(), texts.begin(), detail::c_name);
        gpuring_set *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_set_new(texts.data(), static_cast<std::uint32_t>(texts.size()), &options,
                              &handle));
        handle_.reset(handle);
    }

    // At most one frame from each ring, in order of ring_index(). It gives none once the streams of
    // a lossless set have all ended cleanly.
    [[nodiscard]] std::vector<frame> acquire(time_limit timeout = forever,
                                             gpuring_set_request request = {},
                                             std::uint32_t max_frames = GPURING_SET_MAX_RINGS)
    {
        std::vector<frame> frames;
        detail::throw_failure(member_.get());
        check(take(timeout, request, max_frames, frames));
        return frames;
    }

    // Where the other would throw, this sets error and gives no frames.
    [[nodiscard]] std::vector<frame> acquire(time_limit timeout, std::error_code &error,
                                             gpuring_set_request request = {},
                                             std::uint32_t max_frames = GPURING_SET_MAX_RINGS)
    {
        std::vector<frame> frames;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = take(timeout, request, max_frames, frames);
        error = detail::error_of(result);
        return frames;
    }

    // The oldest event of a set with GPURING_SET_EVENTS.
    [[nodiscard]] set_event next(time_limit timeout = forever)
    {
        set_event event{};
        detail::throw_failure(member_.get());
        check(take(timeout, event));
        return event;
    }

    // Where the other would throw, this sets error and gives nothing.
    [[nodiscard]] std::optional<set_event> next(time_limit timeout, std::error_code &error)
    {
        set_event event{};
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = take(timeout, event);
        error = detail::error_of(result);
        return error ? std::nullopt : std::optional(std::move(event));
    }

    // As gpuring_set_find(). It gives an empty frame for one that is gone.
    [[nodiscard]] frame find(const gpuring_frame_origin &origin, time_limit timeout,
                             std::uint64_t *slots_needed = nullptr)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        detail::check_found(gpuring_set_find(get(), &origin, timeout.ns(), &held, slots_needed));
        return frame(held, stream_, member_);
    }

    // Gives nothing past the last ring.
    std::optional<gpuring_set_info> describe(std::uint32_t index) const
    {
        auto info = detail::sized<gpuring_set_info>();
        const int result = gpuring_set_describe(get(), index, &info);
        if (result == -ENOENT)
            return std::nullopt;
        check(result);
        return info;
    }

    gpuring_set *get() const noexcept
    {
        return handle_.get();
    }

  private:
    int take(time_limit timeout, set_event &event)
    {
        gpuring_event &plain = event;
        plain.struct_size = sizeof plain;
        const int result = gpuring_set_next(get(), timeout.ns(), &plain);
        if (result == 0)
            event.frame = frame(plain.frame, stream_, member_, plain.index);
        return result;
    }

    int take(time_limit timeout, gpuring_set_request request, std::uint32_t max_frames,
             std::vector<frame> &frames)
    {
        gpuring_frame *held[GPURING_SET_MAX_RINGS];
        std::uint32_t indexes[GPURING_SET_MAX_RINGS];

        max_frames = std::min<std::uint32_t>(max_frames, GPURING_SET_MAX_RINGS);
        frames.reserve(max_frames); // so that nothing throws while a frame has no owner
        request.struct_size = sizeof request;
        const int count =
            gpuring_set_acquire(get(), &request, timeout.ns(), held, indexes, max_frames);
        for (int i = 0; i < count; i++)
            frames.push_back(frame(held[i], stream_, member_, indexes[i]));
        return count > 0 || count == -EPIPE ? 0 : count;
    }

    gpuring_stream stream_ = nullptr;
    std::shared_ptr<detail::member> member_;
    detail::owner<gpuring_set, gpuring_set_free> handle_;
};

} // namespace gpuringxx

#endif
