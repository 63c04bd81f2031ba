// gpuring for C++: telling how a scope was left. Not for users: include gpuring.hpp.
#ifndef GPURING_SCOPE_HPP
#define GPURING_SCOPE_HPP

#include <exception>
#include <memory>
#include <new>
#include <pthread.h>

#ifdef __GLIBC__
// The calls behind pthread_cleanup_push() in the Linux Standard Base. glibc exports them.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer *, void (*)(void *), void *) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer *, int execute) noexcept;
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
#endif

namespace gpuringxx::detail
{

// pthread_cancel() and pthread_exit() unwind a thread's stack with no exception that C++ counts.
inline thread_local bool thread_is_ending = false;

// Only glibc runs destructors then. Before any of them, it runs a handler that is not on the stack.
inline void watch_thread() noexcept
{
#ifdef __GLIBC__
    struct handler {
        _pthread_cleanup_buffer buffer{};

        handler() noexcept
        {
            _pthread_cleanup_push(
                &buffer, [](void *) { thread_is_ending = true; }, nullptr);
        }

        ~handler()
        {
            _pthread_cleanup_pop(&buffer, 0);
        }
    };
    static thread_local const std::unique_ptr<handler> pushed(new (std::nothrow) handler);
#endif
}

// Tells what is destroying its owner. A move starts afresh, since that belongs to a thread.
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
        was_ending_ = thread_is_ending;
        return *this;
    }

    bool by_exception() const noexcept
    {
        return std::uncaught_exceptions() > exceptions_;
    }

    // Only on a thread that has called watch_thread().
    bool by_end_of_thread() const noexcept
    {
        return thread_is_ending && !was_ending_;
    }

  private:
    int exceptions_ = std::uncaught_exceptions();
    bool was_ending_ = thread_is_ending;
};

} // namespace gpuringxx::detail

#endif
