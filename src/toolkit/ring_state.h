/* A copy of what a ring looks like at one moment. */
#ifndef TOOLKIT_RING_STATE_H
#define TOOLKIT_RING_STATE_H

#include "toolkit/program.h"
#include "toolkit/text.h"

#define RING_STATE_SAMPLE_TIME (100 * MILLISECOND)

/* With a byte to spare, so that a name which is too long is still refused. */
#define RING_NAME_SIZE (GPURING_MAX_NAME + 2)

struct member_state {
    struct gpuring_member_info info;
    struct gpuring_source_info source; /* its state is 0 unless a producer has described one */
    const struct gpuring_activity *activity; /* NULL if it has no history */
    bool stopped;                            /* as far as this PID namespace can see */
};

struct ring_state {
    char name[RING_NAME_SIZE];
    uint64_t id;     /* short, where a name may not be */
    bool was_silent; /* it did not answer the last time */
    int result;      /* of attaching; on failure only error is valid below */
    char error[GPURING_ERROR_SIZE];

    int64_t time_ns;
    struct gpuring_memory memory;
    struct gpuring_status status;
    struct member_state members[GPURING_MAX_MEMBERS];
    uint32_t member_count;
    struct gpuring_slot_info *slots;        /* its allocation has the members' activities too */
    const struct gpuring_slot_info *newest; /* NULL without a frame */
    struct gpuring_part parts[GPURING_MAX_PARTS]; /* of the newest frame */
    uint32_t part_count;
    double rate; /* frames a second */

    /* The newest frame of the latest look that saw one, from which the next one takes its rate. */
    struct frame_mark {
        uint64_t sequence;
        int64_t time_ns;
    } mark;
};

void ring_state_read(struct ring_state *state, struct gpuring *ring);
void ring_state_find_stopped(struct ring_state *state);
void ring_state_fail(struct ring_state *state, int result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *role_name(uint32_t role);
const char *slot_state_name(uint32_t state);
const char *source_state_name(uint32_t state);
const char *decoder_name(uint32_t decoder);
const char *decoder_api_name(uint32_t api); /* NULL for 0 */
const char *orientation_name(uint32_t orientation);
bool slot_has_frame(const struct gpuring_slot_info *slot);

/* Frames published that a consumer has yet to take or pass over. */
uint64_t member_lag(const struct ring_state *state, const struct gpuring_member_info *member);

/* The age of the oldest frame that waits for a consumer. None waits for a latest reader. */
int64_t member_delay_ns(const struct ring_state *state, const struct gpuring_member_info *member);

/* The time that a share of a histogram's do not exceed, within an eighth. 0 if it is empty. */
int64_t histogram_quantile(const struct gpuring_histogram *histogram, double share);

/* How long ago one of an activity's times was, or 0 if it has none. */
int64_t time_since(const struct ring_state *state, int64_t since_ns);

/* "streaming", "held up", "idle", "no producer", or the state of a source that is not running. */
const char *ring_state_name(const struct ring_state *state);

/* Whether a producer is there and would have to wait. */
bool ring_is_held_up(const struct ring_state *state);

#endif
