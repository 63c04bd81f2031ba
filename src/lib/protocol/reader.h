/* A consumer's side of the protocol, for every role. Nothing here waits. */
#ifndef GR_READER_H
#define GR_READER_H

#include "protocol/slot.h"

struct gr_reader {
    const struct gr_control *control;
    struct gr_cursor *cursor;
    uint32_t member, role;
    uint32_t passes;        /* stages that come before it */
    uint64_t run;           /* the first run whose ending it has not been told */
    uint64_t skipped, lost; /* since its last frame */
};

struct gr_take {
    uint32_t slot;
    uint64_t sequence;
    struct gr_progress progress; /* for a stage, its own */
    bool on_gpu;                 /* taken early: progress has the ticket to wait for */
    uint64_t skipped, lost, dropped;
};

/* Places a joining member's cursor, and makes the member live. */
void gr_reader_start(struct gr_reader *reader, const struct gr_control *control, uint32_t member,
                     bool at_newest);

/* Pins the next frame, or reports an ending once. With a NULL take it only looks, though it still
 * passes frames that will never be delivered. One thread at a time. */
enum gr_outcome gr_reader_next(struct gr_reader *reader, bool early, struct gr_take *take);

/* Counts a frame that was taken and could not be delivered as skipped. One thread at a time. */
void gr_reader_disown(struct gr_reader *reader, const struct gr_take *take);

/* Sends a stage's frame on, as GR_QUEUED or GR_DROPPED. Its ticket is queued or paid. */
void gr_reader_pass_on(const struct gr_reader *reader, const struct gr_take *take,
                       enum gr_verdict verdict);

/* Ends a hold, apart from any ticket taken for it. */
void gr_reader_release(const struct gr_reader *reader, uint32_t slot);

#endif
