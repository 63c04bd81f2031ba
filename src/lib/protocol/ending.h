/* Ends of the stream. Each producer that joins starts a run, and a run has an ending if the ring
 * is left with no producer before the next one starts. */
#ifndef GR_ENDING_H
#define GR_ENDING_H

#include "protocol/layout.h"

struct gr_ending {
    uint64_t head; /* it lies just before this sequence number */
    bool crashed;
};

/* Starts a run. The producer is already live. */
void gr_ending_start_run(const struct gr_control *control);

/* For a producer about to leave cleanly: an earlier crash is not what ends the stream. */
void gr_ending_absolve(const struct gr_control *control);

/* Records the current run's ending, if there is no producer. Anyone may call it at any time. */
void gr_ending_note(const struct gr_control *control);

/* The first run whose ending concerns a reader that starts at a sequence number. */
uint64_t gr_ending_first_run(const struct gr_control *control, uint64_t start);

/* Finds the next ending from *run on, and moves *run up to it. */
bool gr_ending_next(const struct gr_control *control, uint64_t *run, struct gr_ending *ending);

#endif
