/* Ends of the stream. Each producer that joins starts a run, and a run has an ending if the ring
 * is left with no producer before the next one starts. */
#ifndef GR_END_OF_STREAM_H
#define GR_END_OF_STREAM_H

#include "protocol/layout.h"

struct gr_ending {
    uint64_t head;    /* it lies just before this sequence number */
    uint64_t dropped; /* the ring's count by then */
    bool crashed;
};

/* Starts a run. The producer is already live. */
void gr_end_of_stream_start_run(const struct gr_control *control);

/* Whether any producer has crashed since the last ending, which makes the next one a crash. */
bool gr_end_of_stream_has_crash(const struct gr_control *control);

/* Records the current run's ending, if there is no producer. Anyone may call it at any time. */
void gr_end_of_stream_record(const struct gr_control *control);

/* The first run whose ending concerns a reader that starts at a sequence number. */
uint64_t gr_end_of_stream_first_run(const struct gr_control *control, uint64_t start);

/* The last run before this one that has an ending, or 0. */
uint64_t gr_end_of_stream_last_before(const struct gr_control *control, uint64_t run);

/* Finds the next ending from *run on, and moves *run up to it. */
bool gr_end_of_stream_next(const struct gr_control *control, uint64_t *run,
                           struct gr_ending *ending);

/* The last run after one and before another whose ending is a crash, or 0. */
uint64_t gr_end_of_stream_last_crash(const struct gr_control *control, uint64_t after,
                                     uint64_t before);

#endif
