#include "carry/recorded_ring.h"

#include "media/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

static void set_handle(struct recorded_ring *ring, struct gpuring *handle)
{
    staging_free(&ring->staging);
    gpuring_close(ring->handle);
    ring->handle = handle;
}

static void *open_ring(void *argument)
{
    struct recorded_ring *ring = argument;
    /* Nothing here is ordered by a stream, so any driver will do. */
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_SYNC_STREAMS,
                                      .interrupt = &ring->giving_up};
    struct gpuring *handle;

    ring->error = gpuring_open(ring->name, &options, ring->is_named ? GPURING_FOREVER : 0, &handle);
    if (ring->error)
        snprintf(ring->reason, sizeof ring->reason, "%s", gpuring_error());
    else
        set_handle(ring, handle);
    ring->is_opened = true; /* partner: recorded_ring_look() */
    eventfd_write(ring->opened_fd, 1);
    return NULL;
}

enum media_result recorded_ring_join(struct recorded_ring *ring)
{
    ring->is_opened = false;

    int error = pthread_create(&ring->thread, NULL, open_ring, ring);
    if (error)
        return media_fail(ring->context, "cannot start a thread: %s", strerror(error));
    ring->state = RECORDED_JOINING;
    return MEDIA_OK;
}

static enum media_result fail(const struct recorded_ring *ring, const char *reason)
{
    return media_fail(ring->context, "cannot %s ring '%s': %s", ring->verb, ring->name, reason);
}

/* Not on the ring's thread: a producer that waits for this reader would start before the recorder
 * had heard of it, and other rings' later frames would be written first. */
static void add_consumer(struct recorded_ring *ring)
{
    uint32_t share = ring_shape_of(ring->handle, ring->name).slots / 3;
    bool can_start_oldest = ring->role == GPURING_LOSSLESS || ring->role == GPURING_LOSSY;
    struct gpuring_consumer_options options = {
        .struct_size = sizeof options,
        .role = ring->role,
        .flags = GPURING_FOLLOW | (ring->is_new && can_start_oldest ? GPURING_START_OLDEST : 0),
        .max_holds = !share || !ring->max_holds ? 1
                     : share < ring->max_holds  ? share
                                                : ring->max_holds,
        .group = ring->group,
    };

    ring->holds = options.max_holds;
    ring->error = gpuring_consumer_new(ring->handle, &options, &ring->consumer);
    if (ring->error) {
        snprintf(ring->reason, sizeof ring->reason, "%s", gpuring_error());
        set_handle(ring, NULL);
    }
}

static enum media_result finish_joining(struct recorded_ring *ring)
{
    pthread_join(ring->thread, NULL);
    if (!ring->error)
        add_consumer(ring);
    ring->state = ring->error ? RECORDED_ABSENT : RECORDED_READING;
    if (ring->error && ring->is_named)
        return fail(ring, ring->reason);
    if (!ring->error) {
        media_say(ring->context, MEDIA_EVENT, "%sing ring '%s'", ring->verb, ring->name);
        ring->next_time_ns = now_ns();
    } else if (ring->error == -ENOENT) {
        ring->is_new = true;
    } else if (!ring->has_failed_to_join) {
        media_say(ring->context, MEDIA_EVENT, "cannot %s ring '%s' yet: %s", ring->verb, ring->name,
                  ring->reason);
    }
    ring->has_failed_to_join = ring->error && ring->error != -ENOENT;
    return MEDIA_OK;
}

static int acquire(struct recorded_ring *ring)
{
    int result;

    while ((result = gpuring_acquire(ring->consumer, GPURING_NO_STREAM, 0, &ring->frame)) ==
           -ESTALE) {
        struct gpuring *handle;

        result = gpuring_consumer_ring(ring->consumer, &handle);
        if (result)
            break;
        set_handle(ring, handle);
    }
    if (result)
        ring->frame = NULL;
    return result;
}

enum media_result recorded_ring_look(struct recorded_ring *ring)
{
    /* Partner: the store in open_ring(). */
    if (ring->state == RECORDED_JOINING && ring->is_opened && finish_joining(ring))
        return MEDIA_ERROR;
    if (ring->state != RECORDED_READING || ring->has_next)
        return MEDIA_OK;

    int result = acquire(ring);
    if (result == 0) {
        ring->next_time_ns = ring->frame->publish_time_ns;
    } else if (result == -EPIPE || result == -EOWNERDEAD) {
        /* An ending has no time. One that was waiting behind a frame takes that frame's. */
        if (ring->was_idle)
            ring->next_time_ns = now_ns();
        ring->ending = result == -EPIPE ? ENDING_CLEAN : ENDING_CRASHED;
    } else if (result != -ETIMEDOUT) {
        return fail(ring, gpuring_error());
    }
    ring->was_idle = result == -ETIMEDOUT;
    ring->has_next = !ring->was_idle;
    return MEDIA_OK;
}

enum media_result recorded_ring_describe(struct recorded_ring *ring, struct packet *packet)
{
    memset(packet, 0, offsetof(struct packet, part));
    packet->ring = ring_shape_of(ring->handle, ring->name);
    if (ring->frame)
        return packet_from_frame(ring->context, ring->handle,
                                 packet->ring.on_host ? NULL : &ring->staging, ring->frame, packet);
    packet->kind = PACKET_ENDING;
    packet->ending = ring->ending;
    return MEDIA_OK;
}

struct gpuring_frame *recorded_ring_take(struct recorded_ring *ring)
{
    struct gpuring_frame *frame = ring->frame;

    ring->has_ended = !frame;
    ring->has_next = false;
    ring->frame = NULL;
    return frame;
}

enum media_result recorded_ring_advance(struct recorded_ring *ring)
{
    struct gpuring_frame *frame = recorded_ring_take(ring);

    return frame && gpuring_release(frame, GPURING_NO_STREAM) ? fail(ring, gpuring_error())
                                                              : MEDIA_OK;
}

void recorded_ring_leave(struct recorded_ring *ring)
{
    if (ring->state == RECORDED_JOINING) {
        /* Partner: the library's load of the interrupt option. */
        __atomic_store_n(&ring->giving_up, 1, __ATOMIC_SEQ_CST);
        pthread_join(ring->thread, NULL);
    }
    if (ring->frame)
        gpuring_release(ring->frame, GPURING_NO_STREAM);
    gpuring_consumer_free(ring->consumer);
    set_handle(ring, NULL);
}
