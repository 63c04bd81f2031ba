/* A set's inputs: one for each index, as the set's caller reads it. All of this needs the set's
 * lock. */
#ifndef GR_INPUT_H
#define GR_INPUT_H

#include <sys/queue.h>

#include "follow/follower.h"
#include "multi/finder.h"
#include "wait/set_wait.h"

/* What an input had when it was last looked at. */
enum gr_input_status {
    GR_INPUT_EMPTY, /* and its ring or its joiner will signal when that changes */
    GR_INPUT_HAS_FRAME,
    GR_INPUT_HAS_EVENT,  /* of another kind; only in a set that gives events */
    GR_INPUT_AWAITS_GPU, /* the frame's work, or that behind the caller's releases */
    GR_INPUT_AT_HOLD_LIMIT,
    GR_INPUT_RESTS, /* after failing to take a frame */
};

/* A finished frame's times, read without holding it. */
struct gr_stamp {
    uint64_t sequence;
    int64_t publish_ns, source_ns, capture_ns;
    uint32_t capture_clock;
};

struct gr_inputs;

struct gr_input {
    struct gr_inputs *all;
    struct gr_follower follower;
    struct gr_consumer *consumer; /* the follower's, or NULL */
    bool is_named, is_in_epoll, is_armed;
    enum gr_input_status status;
    enum gpuring_set_state state;
    int error;
    int64_t last_frame_ns;

    /* For batches. */
    bool is_silent;                  /* it has missed a batch that waited for it */
    bool is_failure_told, is_absent; /* the second: its name has never had a ring */
    bool has_crashed, is_crash_told; /* since the set last said that all streams were over */
    int64_t rests_until;
    int64_t empty_ns; /* when a wait last found no frame in its present ring, or 0 */
    bool is_chosen;   /* for the batch that is being taken */
    struct gr_stamp stamp, best;

    /* For events. */
    enum gpuring_event_kind event;
    int64_t event_ns;
    bool follows_frame; /* it has not been empty since its last frame */
    bool is_listed;
    TAILQ_ENTRY(gr_input) link;
};

TAILQ_HEAD(gr_input_list, gr_input);

/* One ring's frames come so late that another has overwritten their partners. See match.h. */
struct gr_lag {
    const struct gr_input *late, *early; /* or NULL, since the last match */
    uint64_t behind_ns;
    uint32_t slots, slots_needed; /* of the early ring; the second is 0 if none would do */
    uint64_t misses;              /* frames that it has cost, in all */
};

struct gr_inputs {
    struct gr_finder *finder;
    struct gr_set_wait wait;
    bool is_lossless, gives_events;
    bool shares_frames; /* as a stage or a worker, so a frame that it has seen may go to a fellow */
    bool wants_newest;  /* otherwise frames come in order, and matching picks among them */
    bool has_cuda, has_new_failure;
    int error; /* from taking a frame, as when its memory cannot be mapped; for the next look */
    struct gr_message_copy message;
    int64_t waiting_since;        /* when a caller first found nothing, or 0 */
    struct gr_input_list changed; /* those that a set of events must look at */
    struct gr_lag lag;
    uint32_t count;
    struct gr_input input[GPURING_SET_MAX_RINGS];
};

static inline struct gr_input *gr_inputs_end(struct gr_inputs *inputs)
{
    return inputs->input + inputs->count;
}

static inline const char *gr_input_name(const struct gr_input *input)
{
    return input->follower.joiner->dir.name;
}

/* The ring that it is in, or NULL. */
struct gpuring *gr_input_ring(const struct gr_input *input);

/* Takes on the finder's reports. */
void gr_inputs_collect(struct gr_inputs *inputs);

/* As gr_finder_reuse_indexes(). */
int gr_inputs_reuse(struct gr_inputs *inputs);

/* Lists the input with an index as changed. context is the inputs. */
void gr_inputs_mark(void *context, uint32_t index);

/* Gives -ENOBUFS if the caller's holds keep it from every running ring. */
int gr_inputs_check_holds(struct gr_inputs *inputs);

void gr_inputs_close(struct gr_inputs *inputs);

/* Sets input->status. For batches, it deals with any other event on the way. */
void gr_input_look(struct gr_input *input);

/* Looks on behalf of a wait. Gives an error if that wait cannot go on. */
int gr_input_look_and_check(struct gr_input *input, int64_t now);

/* For an input that has been looked at: when to look again if nothing signals. */
int64_t gr_input_next_look(struct gr_input *input, int64_t now);

/* Whether its stream has ended, crashed or failed, with no new producer so far. */
bool gr_input_is_over(const struct gr_input *input);

/* Whether its ring has published nothing for much longer than it usually does. */
bool gr_input_is_stale(const struct gr_input *input, int64_t now);

/* The next four are for an input that has a frame. */

/* Finds the first finished frame that it would give, from a sequence number on. */
bool gr_input_stamp(const struct gr_input *input, uint64_t from, struct gr_stamp *stamp);

/* Gives NULL if a producer has taken the slot since. */
struct gpuring_frame *gr_input_take(struct gr_input *input);

/* Releases a frame that was just taken, and counts it as skipped. */
void gr_input_put_back(struct gr_input *input, struct gpuring_frame *frame);

/* Skips one frame, and looks again. */
void gr_input_skip(struct gr_input *input);

/* The message of its error. */
void gr_input_reason(const struct gr_input *input, struct gr_message_copy *reason);

void gr_input_describe(struct gr_input *input, struct gpuring_set_info *info);

#endif
