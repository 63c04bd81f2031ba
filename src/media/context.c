#include "media/context.h"

#include "media/clock.h"
#include "media/text.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum media_result media_context_init(struct media_context *context, media_notify *notify,
                                     void *user)
{
    *context = (struct media_context){.notify = notify, .user = user};
    context->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (context->interrupt_fd < 0)
        return media_fail(context, "cannot make an eventfd: %s", strerror(errno));
    return MEDIA_OK;
}

void media_context_close(struct media_context *context)
{
    close(context->interrupt_fd);
}

void media_interrupt(struct media_context *context)
{
    int64_t never = 0;
    int saved_errno = errno;

    /* The time is stored first, so that media_wait() finds it once the descriptor wakes it. */
    if (atomic_compare_exchange_strong(&context->interrupted_ns, &never, now_ns()))
        eventfd_write(context->interrupt_fd, 1);
    errno = saved_errno;
}

bool media_interrupted(const struct media_context *context)
{
    return context->interrupted_ns != 0;
}

enum media_result media_fail_as(struct media_context *context, enum media_result result,
                                const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    return result;
}

enum media_result media_fail_at(struct media_context *context, const char *name, const char *unit,
                                uint64_t place, const char *format, va_list arguments)
{
    char problem[1024];

    vsnprintf(problem, sizeof problem, format, arguments);
    return media_fail(context, "%s, at %s %" PRIu64 ": %s", name, unit, place, problem);
}

enum media_result media_timed_out(struct media_context *context, const char *name,
                                  int64_t timeout_ns)
{
    return media_fail_as(context, MEDIA_TIMEOUT, "timed out: nothing came from %s for %s", name,
                         text_duration(timeout_ns).chars);
}

enum media_result media_check(struct media_context *context, int result)
{
    return result < 0 ? media_fail(context, "%s", gpuring_error()) : MEDIA_OK;
}

void media_say(struct media_context *context, enum media_notice kind, const char *format, ...)
{
    char text[sizeof context->message];
    va_list arguments;

    if (!context->notify)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    context->notify(context->user, kind, text);
}

enum media_result media_wait(struct media_context *context, int fd, short events,
                             int64_t timeout_ns)
{
    struct pollfd watches[] = {{.fd = fd, .events = events},
                               {.fd = context->interrupt_fd, .events = POLLIN}};
    int64_t start_ns = now_ns();
    int ready;

    do {
        int64_t spent = now_ns() - start_ns;
        int64_t left = timeout_ns > spent ? timeout_ns - spent : 0;
        struct timespec limit = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};

        ready = ppoll(watches, 2, timeout_ns < 0 ? NULL : &limit, NULL);
    } while (ready < 0 && errno == EINTR);

    if (media_interrupted(context))
        return MEDIA_END;
    return ready ? MEDIA_OK : MEDIA_TIMEOUT;
}

enum media_result media_sleep(struct media_context *context, int64_t ns)
{
    return media_wait(context, -1, 0, ns > 0 ? ns : 0) == MEDIA_END ? MEDIA_END : MEDIA_OK;
}
