#include "bridge/heartbeat.h"

#include "toolkit/threads.h"

#include <string.h>
#include <sys/socket.h>

#define PERIOD (500 * MILLISECOND)
#define SILENCE (3 * SECOND)

static void *beat(void *argument)
{
    struct heartbeat *heartbeat = argument;
    struct tls *tls = heartbeat->tls;
    struct media_context context = {.interrupt_fd = -1};
    int64_t heard_ns = now_ns(), due_ns = heard_ns;

    for (;;) {
        int64_t now = now_ns();

        if (!tls_receive(&context, tls, &(uint8_t){0}, 1, due_ns))
            heard_ns = now_ns();
        if (tls->is_broken)
            break;
        if (now - heard_ns >= SILENCE) {
            heartbeat->went_silent = true; /* partner: heartbeat_reason() */
            break;
        }
        if (now_ns() < due_ns)
            continue;
        due_ns = now_ns() + PERIOD;
        if (tls_send(&context, tls, (struct slice){&(uint8_t){0}, 1}, due_ns))
            break;
    }
    shutdown(tls->fd, SHUT_RDWR);
    return NULL;
}

enum media_result heartbeat_start(struct media_context *context, struct heartbeat *heartbeat,
                                  struct tls *tls)
{
    heartbeat->tls = tls;

    int error = thread_start(&heartbeat->thread, beat, heartbeat);
    heartbeat->is_running = !error;
    return error ? media_fail(context, "cannot start a thread: %s", strerror(error)) : MEDIA_OK;
}

const char *heartbeat_reason(const struct heartbeat *heartbeat)
{
    /* Partner: the store in beat(). */
    return heartbeat->went_silent ? "the other end was silent for 3 s" : HUNG_UP;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (!heartbeat->is_running)
        return;
    shutdown(heartbeat->tls->fd, SHUT_RDWR);
    pthread_join(heartbeat->thread, NULL);
    heartbeat->is_running = false;
}
