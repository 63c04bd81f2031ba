// gpuring for C++: errors, timeouts and held frames. Include gpuring.hpp.
#ifndef GPURING_FRAME_HPP
#define GPURING_FRAME_HPP

#include "gpuring.h"
#include "gpuring_scope.hpp"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

// A frame's id serves as the key of a map.
inline bool operator==(const gpuring_frame_id &a, const gpuring_frame_id &b) noexcept
{
    return a.ring == b.ring && a.sequence == b.sequence;
}

inline bool operator!=(const gpuring_frame_id &a, const gpuring_frame_id &b) noexcept
{
    return !(a == b);
}

inline bool operator<(const gpuring_frame_id &a, const gpuring_frame_id &b) noexcept
{
    return std::tie(a.ring, a.sequence) < std::tie(b.ring, b.sequence);
}

template <> struct std::hash<gpuring_frame_id> {
    std::size_t operator()(const gpuring_frame_id &id) const noexcept
    {
        return id.ring + id.sequence; // a ring's id is random
    }
};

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

template <auto Free> struct deleter {
    template <class Handle> void operator()(Handle *handle) const noexcept
    {
        Free(handle);
    }
};

template <class Handle, void (*Free)(Handle *)>
using owner = std::unique_ptr<Handle, deleter<Free>>;
using producer_owner = owner<gpuring_producer, gpuring_producer_free>;

[[noreturn]] inline void refuse(const char *why)
{
    throw std::system_error(EINVAL, std::generic_category(), why);
}

// C would take the part before a NUL for the whole name.
inline const char *c_name(const std::string &name)
{
    if (name.find('\0') != std::string::npos)
        refuse("a name cannot hold a NUL");
    return name.c_str();
}

// A struct of the C API, for a call to fill.
template <class Struct> Struct sized() noexcept
{
    Struct blank{};
    blank.struct_size = sizeof blank;
    return blank;
}

// What a producer, consumer or set shares with its frames, which may outlive it or be on other
// threads. It gives frames back for their destructors, and keeps the failure that those cannot
// throw.
class member
{
  public:
    member(std::uint32_t role, producer_owner handle) noexcept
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

    std::uint32_t role() const noexcept
    {
        return role_;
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
        const bool cancels =
            role_ == GPURING_PRODUCER || role_ == GPURING_STAGE || role_ == GPURING_WORKER;
        return cancels ? gpuring_cancel(held, stream) : gpuring_release(held, stream);
    }

    // A frame's own stream may have been destroyed by now.
    void retry() noexcept
    {
        while (!refused_.empty() && discard(refused_.back(), GPURING_ALL_STREAMS) != -EINVAL)
            refused_.pop_back();
    }

    const std::uint32_t role_;
    const producer_owner producer_;     // null for the others
    std::atomic<bool> troubled_{false}; // keeps the lock off the usual path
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

// Of a call that finds a frame: one that is gone is no failure.
inline void check_found(int result)
{
    check(result == -ENODATA || result == -ENOENT ? 0 : result);
}

inline std::error_code error_of(int result) noexcept
{
    return result ? std::error_code(-result, std::generic_category()) : std::error_code();
}

} // namespace detail

// A held slot, or nothing. When it leaves scope, it goes back behind the work on its stream:
//
//                  normally     by an exception or pthread_cancel()
//   a producer's   published    cancelled
//   a stage's      passed on    dropped
//   a worker's     released     counted as lost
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
          ring_index_(other.ring_index_), member_(std::move(other.member_))
    {
    }

    // The frame that this held goes back, as at the end of its scope.
    frame &operator=(frame &&other) noexcept
    {
        if (this != &other) {
            give_back();
            held_ = std::exchange(other.held_, nullptr);
            stream_ = other.stream_;
            ring_index_ = other.ring_index_;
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
        return get();
    }

    gpuring_frame *get() const noexcept
    {
        detail::watch_thread(); // it may have been moved here from another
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

    // Which of a set's rings it was acquired from. It is 0 for any other frame.
    std::uint32_t ring_index() const noexcept
    {
        return ring_index_;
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

    // The origin for a result of this frame, as in result->origin = picture.as_origin().
    gpuring_frame_origin as_origin() const
    {
        gpuring_frame_origin origin;
        check(gpuring_origin_of(get(), &origin));
        return origin;
    }

    // As gpuring_frame_memory().
    gpuring_memory memory() const
    {
        auto found = detail::sized<gpuring_memory>();
        check(gpuring_frame_memory(get(), &found));
        return found;
    }

    // A part that does not fit grows the ring, as gpuring_make_room() does.
    gpuring_part add_part(const char *name, const gpuring_desc &desc)
    {
        auto part = detail::sized<gpuring_part>();
        int result = gpuring_add_part(get(), name, &desc, &part);
        if (result == -ENOSPC) {
            check(gpuring_make_room(held_, static_cast<std::uint64_t>(gpuring_desc_size(&desc))));
            result = gpuring_add_part(held_, name, &desc, &part);
        }
        check(result);
        return part;
    }

    gpuring_part add_part(const std::string &name, const gpuring_desc &desc)
    {
        return add_part(detail::c_name(name), desc);
    }

    // Throws unless index is below the frame's count of parts.
    gpuring_part get_part(std::uint32_t index) const
    {
        auto part = detail::sized<gpuring_part>();
        check(gpuring_get_part(get(), index, &part));
        return part;
    }

    std::optional<gpuring_part> find_part(const char *name) const
    {
        auto part = detail::sized<gpuring_part>();
        const int result = gpuring_find_part(get(), name, &part);
        if (result == -ENOENT)
            return std::nullopt;
        check(result);
        return part;
    }

    std::optional<gpuring_part> find_part(const std::string &name) const
    {
        return find_part(detail::c_name(name));
    }

  private:
    friend class producer;
    friend class consumer;
    friend class ring_set;
    friend class client;
    friend class request;

    frame(gpuring_frame *held, gpuring_stream on, const std::shared_ptr<detail::member> &from,
          std::uint32_t index = 0)
        : held_(held), stream_(on), ring_index_(index), member_(held ? from : nullptr)
    {
        detail::watch_thread();
    }

    void give_back() noexcept
    {
        if (!held_)
            return;
        // Nothing can catch the end of a thread and carry on, so the stream is cut short.
        if (scope_.by_end_of_thread())
            gpuring_producer_fail(member_->producer());
        member_->give_back(held_, stream_, !scope_.by_exception() && !scope_.by_end_of_thread());
    }

    void drop_if_in_stage() noexcept
    {
        if (held_ && member_->role() == GPURING_STAGE)
            member_->give_back(std::exchange(held_, nullptr), stream_, false);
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
    std::uint32_t ring_index_ = 0;
    std::shared_ptr<detail::member> member_;
    detail::scope scope_;
};

} // namespace gpuringxx

#endif
