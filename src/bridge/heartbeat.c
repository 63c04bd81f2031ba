#include "bridge/heartbeat.h"

#include "media/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define PERIOD (500 * MILLISECOND)
#define SILENCE (3 * SECOND)

static void *beat(void *argument)
{
    struct heartbeat *heartbeat = argument;
    struct pollfd watch = {.fd = heartbeat->fd, .events = POLLIN};
    int64_t heard_ns = now_ns(), due_ns = heard_ns;
    char bytes[256];

    for (;;) {
        int64_t now = now_ns();
        ssize_t count = recv(watch.fd, bytes, sizeof bytes, MSG_DONTWAIT);

        if (count == 0 || (count < 0 && errno != EAGAIN))
            break;
        if (count > 0)
            heard_ns = now_ns();
        if (now - heard_ns >= SILENCE) {
            heartbeat->went_silent = true; /* partner: heartbeat_reason() */
            break;
        }
        if (now >= due_ns) {
            send(watch.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
            due_ns = now + PERIOD;
        }
        poll(&watch, 1, (int)((due_ns - now) / MILLISECOND) + 1);
    }
    shutdown(watch.fd, SHUT_RDWR);
    return NULL;
}

enum media_result heartbeat_start(struct media_context *context, struct heartbeat *heartbeat,
                                  int fd)
{
    heartbeat->fd = fd;

    int error = pthread_create(&heartbeat->thread, NULL, beat, heartbeat);
    heartbeat->is_running = !error;
    return error ? media_fail(context, "cannot start a thread: %s", strerror(error)) : MEDIA_OK;
}

const char *heartbeat_reason(const struct heartbeat *heartbeat)
{
    /* Partner: the store in beat(). */
    return heartbeat->went_silent ? "the other end was silent for 3 s" : "the other end hung up";
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (!heartbeat->is_running)
        return;
    shutdown(heartbeat->fd, SHUT_RDWR);
    pthread_join(heartbeat->thread, NULL);
    heartbeat->is_running = false;
}
