// gpuring for C++17: owners for the handles of gpuring.h, whose rules for threads, fork and
// options hold here too. The wrappers set struct_size. doc/cpp.md is the manual.
#ifndef GPURING_HPP
#define GPURING_HPP

#include "gpuring.h"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

// The name gpuring is taken by the C struct.
namespace gpuringxx
{

// Gives back the result of any C call, or throws it as a std::system_error if it is negative.
template <class Integer> Integer check(Integer result)
{
    if (result < 0)
        throw std::system_error(static_cast<int>(-result), std::generic_category(),
                                gpuring_error());
    return result;
}

// Any std::chrono duration, as a timeout. Zero, a negative one or NaN polls, a fraction of a
// nanosecond rounds up, and more than a century waits for ever.
class time_limit
{
  public:
    template <class Rep, class Period>
    constexpr time_limit(std::chrono::duration<Rep, Period> time) noexcept
        : ns_(round_up(std::chrono::duration<double, std::nano>(time).count()))
    {
    }

    // As the C calls take it.
    constexpr std::int64_t ns() const noexcept
    {
        return ns_;
    }

  private:
    static constexpr std::int64_t round_up(double time) noexcept
    {
        constexpr double century = 100 * 365.25 * 24 * 3600e9;
        if (!(time > 0))
            return 0;
        if (time > century)
            return GPURING_FOREVER;
        const auto whole = static_cast<std::int64_t>(time);
        return whole + (static_cast<double>(whole) < time);
    }

    std::int64_t ns_;
};

inline constexpr time_limit forever = std::chrono::nanoseconds::max();

// As gpuring_desc_image().
inline gpuring_desc image(gpuring_format format, std::uint32_t width, std::uint32_t height,
                          std::uint32_t pitch_align = 0)
{
    gpuring_desc desc;
    check(gpuring_desc_image(&desc, format, width, height, pitch_align));
    return desc;
}

// As gpuring_desc_tensor().
inline gpuring_desc tensor(gpuring_dtype dtype, std::uint32_t bits,
                           std::initializer_list<std::int64_t> shape)
{
    gpuring_desc desc;
    check(gpuring_desc_tensor(&desc, dtype, bits, static_cast<std::uint32_t>(shape.size()),
                              shape.begin()));
    return desc;
}

// Not for users: any release may change these.
namespace detail
{

struct deleter {
    void operator()(::gpuring *handle) const noexcept
    {
        gpuring_close(handle);
    }
    void operator()(gpuring_producer *handle) const noexcept
    {
        gpuring_producer_free(handle);
    }
    void operator()(gpuring_consumer *handle) const noexcept
    {
        gpuring_consumer_free(handle);
    }
};

template <class Handle> using owner = std::unique_ptr<Handle, deleter>;

// Tells whether an exception is destroying its owner. A move starts afresh, since the count of
// exceptions belongs to a thread.
class scope
{
  public:
    scope() = default;
    scope(scope &&) noexcept
    {
    }
    scope &operator=(scope &&) noexcept
    {
        exceptions_ = std::uncaught_exceptions();
        return *this;
    }

    bool failed() const noexcept
    {
        return std::uncaught_exceptions() > exceptions_;
    }

  private:
    int exceptions_ = std::uncaught_exceptions();
};

// What a producer or consumer shares with its frames, which may outlive it or be on other threads.
// It gives frames back for their destructors, and keeps the failure that those cannot throw.
class member
{
  public:
    member(std::uint32_t role, owner<gpuring_producer> handle) noexcept
        : role_(role), producer_(std::move(handle))
    {
    }

    ~member()
    {
        retry();
        if (failure_) {
            gpuring_producer_fail(producer());
            std::fprintf(stderr, "gpuring: giving back a frame failed: %s\n", failure_->what());
        }
        // Keeping the slot would hang the ring, and freeing it unordered could tear a frame.
        // Other members recover from a crash without either.
        if (!refused_.empty()) {
            std::fprintf(stderr, "gpuring: cannot leave the ring: %s\n", gpuring_error());
            std::terminate();
        }
    }

    gpuring_producer *producer() const noexcept
    {
        return producer_.get();
    }

    void give_back(gpuring_frame *held, gpuring_stream stream, bool finished) noexcept
    {
        const int result = !finished    ? discard(held, stream)
                           : producer() ? gpuring_publish(held, stream)
                                        : gpuring_release(held, stream);
        if (result == 0 || result == -ECHILD)
            return;

        const std::lock_guard<std::mutex> guard(lock_);
        if (!failure_)
            failure_.emplace(-result, std::generic_category(), gpuring_error());
        troubled_ = true; // partner: take_failure()
        if (result != -EINVAL)
            return;
        // The frame is still held, because of its description or its stream.
        if (finished && producer())
            gpuring_producer_drop(producer());
        if (discard(held, stream) == -EINVAL && discard(held, GPURING_ALL_STREAMS) == -EINVAL)
            refused_.push_back(held);
    }

    // Gives the first failure of give_back() since the last call.
    std::optional<std::system_error> take_failure()
    {
        if (!troubled_) // partner: give_back()
            return std::nullopt;
        const std::lock_guard<std::mutex> guard(lock_);
        retry();
        troubled_ = !refused_.empty();
        return std::exchange(failure_, std::nullopt);
    }

  private:
    int discard(gpuring_frame *held, gpuring_stream stream) const noexcept
    {
        const bool writes = role_ == GPURING_PRODUCER || role_ == GPURING_STAGE;
        return writes ? gpuring_cancel(held, stream) : gpuring_release(held, stream);
    }

    // A frame's own stream may have been destroyed by now.
    void retry() noexcept
    {
        while (!refused_.empty() && discard(refused_.back(), GPURING_ALL_STREAMS) != -EINVAL)
            refused_.pop_back();
    }

    const std::uint32_t role_;
    const owner<gpuring_producer> producer_; // null for a consumer
    std::atomic<bool> troubled_{false};      // keeps the lock off the usual path
    std::mutex lock_;
    std::optional<std::system_error> failure_;
    std::vector<gpuring_frame *> refused_; // nothing can be ordered while a stream captures
};

inline void throw_failure(member *shared)
{
    if (auto failure = shared ? shared->take_failure() : std::nullopt)
        throw std::system_error(*failure);
}

// Gives a negative errno, or 0.
inline int take_failure(member *shared)
{
    const auto failure = shared ? shared->take_failure() : std::nullopt;
    return failure ? -failure->code().value() : 0;
}

inline std::error_code error_of(int result) noexcept
{
    return result ? std::error_code(-result, std::generic_category()) : std::error_code();
}

} // namespace detail

// A held slot, or nothing. When it leaves scope, it goes back behind the work on its stream:
//
//                  normally     by an exception
//   a producer's   published    cancelled
//   a stage's      passed on    dropped
//   a reader's     released     released
//
// If that fails, the slot is given up unpublished, and the member's next reserve() or acquire()
// reports the failure. If none comes, the failure is printed, and a producer's stream ends as
// failed.
class frame
{
  public:
    frame() = default;

    frame(frame &&other) noexcept
        : held_(std::exchange(other.held_, nullptr)), stream_(other.stream_),
          member_(std::move(other.member_))
    {
    }

    // The frame that this held goes back, as at the end of its scope.
    frame &operator=(frame &&other) noexcept
    {
        if (this != &other) {
            give_back();
            held_ = std::exchange(other.held_, nullptr);
            stream_ = other.stream_;
            member_ = std::move(other.member_);
            scope_ = {};
        }
        return *this;
    }

    ~frame()
    {
        give_back();
    }

    explicit operator bool() const noexcept
    {
        return held_ != nullptr;
    }

    gpuring_frame *operator->() const noexcept
    {
        return held_;
    }

    gpuring_frame *get() const noexcept
    {
        return held_;
    }

    // Leaves this empty, and the caller to give the frame back through the C API.
    [[nodiscard]] gpuring_frame *detach() noexcept
    {
        member_.reset();
        return std::exchange(held_, nullptr);
    }

    // The stream that the frame goes back on. It starts as its member's.
    gpuring_stream stream() const noexcept
    {
        return stream_;
    }

    void set_stream(gpuring_stream other) noexcept
    {
        stream_ = other;
    }

    // These give the frame back now, and throw a failure. After EINVAL the frame is still held.
    void publish()
    {
        finish(gpuring_publish(held_, stream_));
    }

    void cancel()
    {
        finish(gpuring_cancel(held_, stream_));
    }

    void release()
    {
        finish(gpuring_release(held_, stream_));
    }

    gpuring_part add_part(const char *name, const gpuring_desc &desc)
    {
        gpuring_part part = blank_part();
        check(gpuring_add_part(held_, name, &desc, &part));
        return part;
    }

    // Throws unless index is below the frame's count of parts.
    gpuring_part get_part(std::uint32_t index) const
    {
        gpuring_part part = blank_part();
        check(gpuring_get_part(held_, index, &part));
        return part;
    }

    std::optional<gpuring_part> find_part(const char *name) const
    {
        gpuring_part part = blank_part();
        const int result = gpuring_find_part(held_, name, &part);
        if (result == -ENOENT)
            return std::nullopt;
        check(result);
        return part;
    }

  private:
    friend class producer;
    friend class consumer;

    frame(gpuring_frame *held, gpuring_stream on, const std::shared_ptr<detail::member> &from)
        : held_(held), stream_(on), member_(held ? from : nullptr)
    {
    }

    static gpuring_part blank_part() noexcept
    {
        gpuring_part part{};
        part.struct_size = sizeof part;
        return part;
    }

    void give_back() noexcept
    {
        if (held_)
            member_->give_back(held_, stream_, !scope_.failed());
    }

    void finish(int result)
    {
        // The member may leave with its last frame, so this lasts until the message is copied.
        std::shared_ptr<detail::member> last;
        if (result != -EINVAL) {
            held_ = nullptr;
            last = std::move(member_);
        }
        check(result);
    }

    gpuring_frame *held_ = nullptr;
    gpuring_stream stream_ = nullptr;
    std::shared_ptr<detail::member> member_;
    detail::scope scope_;
};

// An attachment to a ring. Producers, consumers and frames may outlive it.
class ring
{
  public:
    ring() = default;

    // Takes over a handle, such as that of gpuring_consumer_ring().
    explicit ring(::gpuring *handle) noexcept : handle_(handle)
    {
    }

    [[nodiscard]] static ring create(const char *name, gpuring_options options)
    {
        ::gpuring *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_create(name, &options, &handle));
        return ring(handle);
    }

    [[nodiscard]] static ring open(const char *name, time_limit timeout = forever,
                                   gpuring_options options = {})
    {
        ::gpuring *handle = nullptr;
        options.struct_size = sizeof options;
        check(gpuring_open(name, &options, timeout.ns(), &handle));
        return ring(handle);
    }

    ::gpuring *get() const noexcept
    {
        return handle_.get();
    }

  private:
    detail::owner<::gpuring> handle_;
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
        member_ = std::make_shared<detail::member>(GPURING_PRODUCER,
                                                   detail::owner<gpuring_producer>(handle));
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
        if (scope_.failed())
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
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        check(next(timeout, held));
        return frame(held, stream_, member_);
    }

    // Where the other would throw, this sets error and gives an empty frame.
    [[nodiscard]] frame acquire(time_limit timeout, std::error_code &error)
    {
        gpuring_frame *held = nullptr;
        int result = detail::take_failure(member_.get());
        if (result == 0)
            result = next(timeout, held);
        error = detail::error_of(result);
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
    int next(time_limit timeout, gpuring_frame *&held)
    {
        const int result = gpuring_acquire(get(), stream_, timeout.ns(), &held);
        return result == -EPIPE ? 0 : result;
    }

    frame acquire_across_rings()
    {
        gpuring_frame *held = nullptr;
        detail::throw_failure(member_.get());
        int result;
        do
            result = next(forever, held);
        while (result == -ESTALE && follows_);
        check(result);
        return frame(held, stream_, member_);
    }

    gpuring_stream stream_ = nullptr;
    bool follows_ = false;
    std::shared_ptr<detail::member> member_;
    detail::owner<gpuring_consumer> handle_;
};

// Holds one frame, which the caller may move away or give back.
class consumer::iterator
{
  public:
    using value_type = frame;
    using difference_type = std::ptrdiff_t;
    using iterator_concept = std::input_iterator_tag;

    frame &operator*() const noexcept
    {
        return frame_;
    }

    // Releases before it waits, so that a ring with one slot goes on.
    iterator &operator++()
    {
        if (frame_)
            frame_.release();
        frame_ = source_->acquire_across_rings();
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

    explicit iterator(consumer *source) noexcept : source_(source)
    {
    }

    consumer *source_;
    mutable frame frame_;
};

inline consumer::iterator consumer::begin()
{
    iterator first(this);
    ++first;
    return first;
}

} // namespace gpuringxx

#endif
