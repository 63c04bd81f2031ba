/* What one source or output shares with its owner: its error message, its notices and a way to stop
 * it. The media code prints nothing and keeps no other state, so objects with different contexts
 * can run on different threads. Only media_interrupt() may be called while a context is in use. */
#ifndef MEDIA_CONTEXT_H
#define MEDIA_CONTEXT_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum media_result {
    MEDIA_OK = 0,
    MEDIA_END, /* no failure: the end of a stream, a closed pipe or an interrupt */

    /* These leave a message in the context. */
    MEDIA_ERROR,
    MEDIA_USAGE, /* the options do not suit this input or output */
    MEDIA_TIMEOUT,
};

enum media_notice {
    MEDIA_EVENT,   /* something happened that the user should know */
    MEDIA_MEMORY,  /* which memory the machine allows a new ring, and why */
    MEDIA_WAITING, /* repeated while a wait goes on */
};

/* Runs on the thread that uses the context. */
typedef void media_notify(void *user, enum media_notice kind, const char *text);

struct media_context {
    /* Like notices, this may quote names and input: escape it for display. */
    char message[4096];

    media_notify *notify;
    void *user;
    _Atomic int64_t interrupted_ns; /* 0 until media_interrupt() */
    int interrupt_fd;               /* readable from then on */
};

/* notify may be NULL. A failure leaves nothing to close. A context does not cross a fork. */
enum media_result media_context_init(struct media_context *context, media_notify *notify,
                                     void *user);
void media_context_close(struct media_context *context);

/* Makes this and every later wait give MEDIA_END. Safe on any thread, and in a signal handler. */
void media_interrupt(struct media_context *context);
bool media_interrupted(const struct media_context *context);

/* == For the media code == */

/* These set the message, and give the result. */
enum media_result media_fail_as(struct media_context *context, enum media_result result,
                                const char *format, ...) __attribute__((format(printf, 3, 4)));
#define media_fail(context, ...) media_fail_as(context, MEDIA_ERROR, __VA_ARGS__)
#define media_fail_usage(context, ...) media_fail_as(context, MEDIA_USAGE, __VA_ARGS__)
/* For a fault at a place in a file, which unit names: "NAME, at byte 12: PROBLEM". */
enum media_result media_fail_at(struct media_context *context, const char *name, const char *unit,
                                uint64_t place, const char *format, va_list arguments)
    __attribute__((format(printf, 5, 0)));
enum media_result media_timed_out(struct media_context *context, const char *name,
                                  int64_t timeout_ns);

/* Turns a failure of libgpuring into MEDIA_ERROR, with its message. */
enum media_result media_check(struct media_context *context, int result);

void media_say(struct media_context *context, enum media_notice kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Waits for poll events, for ever if timeout_ns is negative. Gives MEDIA_OK, MEDIA_END, or
 * MEDIA_TIMEOUT with no message. */
enum media_result media_wait(struct media_context *context, int fd, short events,
                             int64_t timeout_ns);

/* Gives MEDIA_OK or MEDIA_END. */
enum media_result media_sleep(struct media_context *context, int64_t ns);

#endif
