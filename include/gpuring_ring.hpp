// gpuring for C++: rings, producers and consumers. Include gpuring.hpp.
#ifndef GPURING_RING_HPP
#define GPURING_RING_HPP

#include "gpuring_drive.h"
#include "gpuring_frame.hpp"

#include <cstddef>
#include <iterator>

namespace gpuringxx
{

// An attachment to a ring. Producers, consumers and frames may outlive it.
class ring
{
  public:
    ring() = default;

    // Takes over a handle, such as that of gpuring_consumer_ring().
    explicit ring(::gpuring *handle) noexcept : handle_(handle)
    {
    }

    [[nodiscard]] static ring create(const char *name, gpuring_options options = {})
    {
        ::gpuring *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_create(name, &options, &handle));
        return ring(handle);
    }

    [[nodiscard]] static ring create(const std::string &name, gpuring_options options = {})
    {
        return create(detail::c_name(name), options);
    }

    [[nodiscard]] static ring open(const char *name, time_limit timeout = forever,
                                   gpuring_options options = {})
    {
        ::gpuring *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_open(name, &options, timeout.ns(), &handle));
        return ring(handle);
    }

    [[nodiscard]] static ring open(const std::string &name, time_limit timeout = forever,
                                   gpuring_options options = {})
    {
        return open(detail::c_name(name), timeout, options);
    }

    // As gpuring_describe_memory(). Addresses come from a frame's memory().
    gpuring_memory describe_memory() const
    {
        auto found = detail::sized<gpuring_memory>();
        check(gpuring_describe_memory(get(), &found));
        return found;
    }

    ::gpuring *get() const noexcept
    {
        return handle_.get();
    }

  private:
    detail::owner<::gpuring, gpuring_close> handle_;
};

// Its stream of frames ends when it is destroyed, and ends as failed if an exception does that.
class producer
{
  public:
    producer() = default;

    // Its frames go back on stream, which must outlive them.
    producer(const ring &on, gpuring_stream stream, gpuring_producer_options options = {})
        : stream_(stream)
    {
        gpuring_producer *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_producer_new(on.get(), &options, &handle));
        member_ =
            std::make_shared<detail::member>(GPURING_PRODUCER, detail::producer_owner(handle));
    }

    producer(producer &&) = default;

    producer &operator=(producer &&other) noexcept
    {
        if (this != &other) {
            fail_if_unwinding();
            stream_ = other.stream_;
            member_ = std::move(other.member_);
            scope_ = {};
        }
        return *this;
    }

    ~producer()
    {
        fail_if_unwinding();
    }

    [[nodiscard]] frame reserve(time_limit timeout = forever)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        check(gpuring_reserve(get(), timeout.ns(), &held));
        return frame(held, stream_, member_);
    }

    // Where the other would throw, this sets error and gives an empty frame.
    [[nodiscard]] frame reserve(time_limit timeout, std::error_code &error)
    {
        gpuring_frame *held = nullptr;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = gpuring_reserve(get(), timeout.ns(), &held);
        error = detail::error_of(result);
        return frame(held, stream_, member_);
    }

    // These two give a frame that starts as size bytes, and grow the ring if need be.
    [[nodiscard]] frame reserve_size(std::uint64_t size, time_limit timeout = forever)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        check(gpuring_reserve_size(get(), size, timeout.ns(), &held));
        return frame(held, stream_, member_);
    }

    [[nodiscard]] frame reserve_size(std::uint64_t size, time_limit timeout, std::error_code &error)
    {
        gpuring_frame *held = nullptr;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = gpuring_reserve_size(get(), size, timeout.ns(), &held);
        error = detail::error_of(result);
        return frame(held, stream_, member_);
    }

    void wait_consumers(std::uint32_t count, time_limit timeout = forever)
    {
        check(gpuring_producer_wait_consumers(get(), count, timeout.ns()));
    }

    gpuring_producer *get() const noexcept
    {
        return member_ ? member_->producer() : nullptr;
    }

  private:
    void fail_if_unwinding() const noexcept
    {
        if (scope_.by_exception())
            gpuring_producer_fail(get());
    }

    gpuring_stream stream_ = nullptr;
    std::shared_ptr<detail::member> member_;
    detail::scope scope_;
};

// A reader, worker or stage, and a range of frames up to the end of the stream.
class consumer
{
  public:
    class iterator;
    struct sentinel {
    };

    consumer() = default;

    // Its frames go back on stream, which must outlive them. GPURING_EARLY makes that stream wait.
    consumer(const ring &on, gpuring_stream stream, gpuring_consumer_options options = {})
        : stream_(stream), follows_((options.flags & GPURING_FOLLOW) != 0),
          member_(std::make_shared<detail::member>(options.role, nullptr))
    {
        gpuring_consumer *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_consumer_new(on.get(), &options, &handle));
        handle_.reset(handle);
    }

    // Gives an empty frame at a clean end of the stream. A producer's crash throws EOWNERDEAD.
    [[nodiscard]] frame acquire(time_limit timeout = forever)
    {
        return acquire_by(nullptr, timeout);
    }

    // Where the other would throw, this sets error and gives an empty frame.
    [[nodiscard]] frame acquire(time_limit timeout, std::error_code &error)
    {
        return acquire_by(nullptr, timeout, error);
    }

    // As gpuring_consumer_find(). It gives an empty frame for one that is gone.
    [[nodiscard]] frame find(const gpuring_frame_origin &origin, time_limit timeout,
                             std::uint64_t *slots_needed = nullptr)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        detail::check_found(
            gpuring_consumer_find(get(), &origin, timeout.ns(), &held, slots_needed));
        return frame(held, stream_, member_);
    }

    // Waits for the next frame. A loop throws as acquire() does, except that with GPURING_FOLLOW it
    // goes on into the ring that replaces this one.
    iterator begin();

    sentinel end() const noexcept
    {
        return {};
    }

    gpuring_consumer *get() const noexcept
    {
        return handle_.get();
    }

  private:
    friend class drive;

    // In each of these, through may be null.
    int next(gpuring_drive *through, time_limit timeout, gpuring_frame *&held)
    {
        const int result = through ? gpuring_drive_next(through, timeout.ns(), &held)
                                   : gpuring_acquire(get(), stream_, timeout.ns(), &held);
        return result == -EPIPE ? 0 : result;
    }

    frame acquire_by(gpuring_drive *through, time_limit timeout)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        check(next(through, timeout, held));
        return frame(held, stream_, member_);
    }

    frame acquire_by(gpuring_drive *through, time_limit timeout, std::error_code &error)
    {
        gpuring_frame *held = nullptr;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = next(through, timeout, held);
        error = detail::error_of(result);
        return frame(held, stream_, member_);
    }

    iterator begin_by(gpuring_drive *through);

    frame acquire_across_rings(gpuring_drive *through)
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        int result;
        do
            result = next(through, forever, held);
        while (result == -ESTALE && follows_);
        check(result);
        return frame(held, stream_, member_);
    }

    gpuring_stream stream_ = nullptr;
    bool follows_ = false;
    std::shared_ptr<detail::member> member_;
    detail::owner<gpuring_consumer, gpuring_consumer_free> handle_;
};

// Holds one frame, which the caller may move away or give back.
class consumer::iterator
{
  public:
    using value_type = frame;
    using difference_type = std::ptrdiff_t;
    using iterator_concept = std::input_iterator_tag;

    iterator(iterator &&) = default;
    iterator &operator=(iterator &&) = default;

    // A stage that leaves its loop early may not have finished with the frame.
    ~iterator()
    {
        frame_.drop_if_in_stage();
    }

    frame &operator*() const noexcept
    {
        return frame_;
    }

    // Releases before it waits, so that a ring with one slot goes on.
    iterator &operator++()
    {
        if (frame_)
            frame_.release();
        frame_ = source_->acquire_across_rings(through_);
        if (!frame_)
            source_ = nullptr;
        return *this;
    }

    void operator++(int) // NOLINT(cert-dcl21-cpp): it cannot be copied
    {
        ++*this;
    }

    bool operator==(sentinel) const noexcept
    {
        return source_ == nullptr;
    }

    bool operator!=(sentinel) const noexcept
    {
        return source_ != nullptr;
    }

  private:
    friend class consumer;

    iterator(consumer *source, gpuring_drive *through) noexcept : source_(source), through_(through)
    {
    }

    consumer *source_;
    gpuring_drive *through_;
    mutable frame frame_;
};

inline consumer::iterator consumer::begin()
{
    return begin_by(nullptr);
}

inline consumer::iterator consumer::begin_by(gpuring_drive *through)
{
    iterator first(this, through);
    ++first;
    return first;
}

} // namespace gpuringxx

#endif
