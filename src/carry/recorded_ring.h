/* One ring that a recorder or an exporter reads, with its next frame or ending. A thread of its own
 * opens it, so that a ring that is absent, stopped or starting CUDA holds up no other. */
#ifndef CARRY_RECORDED_RING_H
#define CARRY_RECORDED_RING_H

#include "carry/packet_frame.h"

#include <pthread.h>

enum recorded_state { RECORDED_ABSENT, RECORDED_JOINING, RECORDED_READING };

/* Set the fields up to opened_fd, and zero the rest. */
struct recorded_ring {
    struct media_context *context;
    char name[RING_NAME_ROOM];
    const char *verb; /* for messages, such as "record" */
    uint32_t role;
    const char *group;  /* of a worker */
    uint32_t max_holds; /* the most that are of use */
    bool is_named;      /* and so waited for, where one that a pattern found may vanish */
    bool is_new;        /* since the recorder began, and so read from its first frame */
    int opened_fd;      /* an eventfd, written when the thread is done */

    enum recorded_state state;
    bool has_ended, has_failed_to_join;
    struct gpuring_consumer *consumer;
    uint32_t holds; /* that the consumer may have */

    /* The next packet, if has_next. */
    bool has_next;
    int64_t next_time_ns;        /* CLOCK_MONOTONIC */
    struct gpuring_frame *frame; /* or NULL for an ending */
    uint32_t ending;
    bool was_idle;

    /* The thread has these until it sets is_opened. */
    pthread_t thread;
    volatile int giving_up;
    atomic_bool is_opened;
    struct gpuring *handle;
    struct staging staging;
    int error;
    char reason[1024];
};

enum media_result recorded_ring_join(struct recorded_ring *ring);

/* Looks for the next packet, if it has none, and never waits. */
enum media_result recorded_ring_look(struct recorded_ring *ring);

/* Describes the next packet, but for its time. It lasts until recorded_ring_advance(). */
enum media_result recorded_ring_describe(struct recorded_ring *ring, struct packet *packet);
enum media_result recorded_ring_advance(struct recorded_ring *ring);

/* Advances, and leaves the frame for the caller to release. An ending gives NULL. */
struct gpuring_frame *recorded_ring_take(struct recorded_ring *ring);

void recorded_ring_leave(struct recorded_ring *ring);

#endif
