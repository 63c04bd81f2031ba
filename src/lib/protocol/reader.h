/* A consumer's side of the protocol, for every role. Nothing here waits. */
#ifndef GR_READER_H
#define GR_READER_H

#include "protocol/slot.h"

struct gr_reader {
    const struct gr_control *control;
    struct gr_cursor *cursor;
    uint32_t member, role;
    uint32_t stages_done;          /* stages that come before it */
    uint32_t generation;           /* it takes only frames in this one */
    uint64_t run;                  /* the first run whose ending it has not been told */
    uint64_t skipped, lost;        /* since its last frame */
    int64_t on_gpu_ns;             /* when it last found a writer's GPU work unfinished */
    _Atomic uint64_t first_wanted; /* it skips earlier frames. Any thread may raise it. */
    bool has_missed_crash;         /* whose ending is not in this ring, or no longer */
    bool has_found; /* a frame out of turn, so that its cursor may meet a slot that it uses */

    /* For a reader that expects a number of producers. */
    uint32_t producers;
    uint64_t done_in_earlier_rings; /* those of them that came and went before a replacement */
    uint64_t last_ended_run, crashes_told;
    uint64_t crash_before; /* 1 + the frame that the next crash is told before, or 0 */
};

struct gr_take {
    uint32_t slot, generation;
    uint64_t sequence;
    struct gr_progress progress; /* for a stage, its own */
    bool on_gpu;                 /* taken early: progress has the fence to wait for */
    uint64_t skipped, lost, dropped;
    int64_t on_gpu_ns; /* the reader's */
};

/* Pins the next frame, or reports an ending once. After GR_OTHER_MEMORY, take has the frame's
 * generation, and after GR_OWN_SLOT its slot. One thread at a time. */
enum gr_outcome gr_reader_next(struct gr_reader *reader, bool early, struct gr_take *take);

/* Pins the frame at the cursor, whose slot the reader has been offered. Gives GR_WAIT_WAKEUP if a
 * crash has spoilt it. */
enum gr_outcome gr_reader_take_offer(struct gr_reader *reader, uint32_t slot, struct gr_take *take);

/* After GR_OWN_SLOT: moves past that frame, which the reader holds. */
void gr_reader_take_again(struct gr_reader *reader, struct gr_take *take);

/* Whether the reader has pinned a slot, or has a pending fence on it. */
bool gr_reader_uses(const struct gr_reader *reader, uint32_t slot);

/* Pins the frame with take's sequence number and slot if it is finished, wherever the cursor is.
 * The reader must not be using that slot, nor share its cursor. */
enum gr_frame_state gr_reader_pin_earlier(struct gr_reader *reader, struct gr_take *take);

/* What gr_reader_next() would give. It takes nothing, though it does pass over frames that will
 * never be delivered. */
enum gr_outcome gr_reader_peek(struct gr_reader *reader, bool early);

/* Moves the counts that it has yet to report into take. dropped is the ring's count so far. */
void gr_reader_take_untold(struct gr_reader *reader, uint64_t dropped, struct gr_take *take);

/* The ring's count of drops, as far as a cursor has got. */
static inline uint64_t gr_cursor_dropped(const struct gr_cursor *cursor)
{
    uint64_t seen = atomic_load(&cursor->dropped_seen),
             passed = atomic_load(&cursor->dropped_passed);

    return seen > passed ? seen : passed;
}

/* Takes the ending that a peek has just given. */
void gr_reader_pass_ending(struct gr_reader *reader, enum gr_outcome ending);

/* Makes a non-blocking reader take the newest frame, or each in turn. Producers treat both alike.
 */
static inline void gr_reader_prefer_newest(struct gr_reader *reader, bool newest)
{
    reader->role = newest ? GPURING_LATEST : GPURING_LOSSY;
}

/* Counts a frame that was taken and could not be delivered as skipped. One thread at a time. */
void gr_reader_count_as_skipped(struct gr_reader *reader, const struct gr_take *take);

/* Sends a stage's frame on, as GR_QUEUED or GR_DROPPED. Its fence is queued or signalled. */
void gr_reader_pass_on(const struct gr_reader *reader, const struct gr_take *take,
                       enum gr_write_state write_state);

/* Ends a hold, apart from any fence issued for it. */
void gr_reader_release(const struct gr_reader *reader, uint32_t slot);

#endif
