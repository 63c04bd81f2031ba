/* Writing a member's history. It costs a call one look at the clock, and a few words. */
#ifndef GR_HISTORY_WRITER_H
#define GR_HISTORY_WRITER_H

#include "history/history.h"

struct gr_history_writer {
    struct gr_history *history; /* NULL if there was no room for one: nothing is written then */
    const struct gr_control *control;
    bool produces;
    uint32_t flags; /* that all its spans have */
    int64_t joined;
    _Atomic int64_t last_published;

    /* The slowest span of the present period. Whoever sets is_ranking may change these. */
    atomic_bool is_ranking;
    _Atomic int64_t period, slowest;
};

/* The start of a hold, on this process's clock. */
struct gr_span_start {
    int64_t asked, taken, on_gpu;
    uint32_t thread, slot, index;
    uint32_t flags; /* GPURING_SPAN_FOUND may be set before it begins */
};

struct gr_span_end {
    const struct gpuring_frame
        *frame; /* a producer's too has its id's sequence and its publish time */
    uint64_t fence;
    int64_t time;
    bool is_cancelled;
};

/* Takes over the history of a member's id, which may be NULL. */
void gr_history_start(struct gr_history_writer *writer, struct gr_history *history,
                      const struct gr_control *control, uint32_t member);

/* Notes that the member found nothing to take. Its wait runs on, from call to call, until it does.
 */
void gr_history_note_wait(const struct gr_history_writer *writer);

/* Says when its wait began, or with 0 that there is none. */
void gr_history_set_wait(const struct gr_history_writer *writer, int64_t since);

/* Begins a span, whose slot, index among the member's holds and on_gpu are set. One thread at a
 * time. */
void gr_history_begin(const struct gr_history_writer *writer, struct gr_span_start *start,
                      uint64_t sequence);

/* Ends a span. Any thread may. */
void gr_history_end(struct gr_history_writer *writer, struct gr_span_start *start,
                    const struct gr_span_end *end);

/* Ends the holds that a dead member had. Every survivor calls this before it frees their slots. */
void gr_history_end_for_dead(struct gr_history *history, const struct gr_control *control,
                             uint32_t member, uint64_t owner);

/* Makes sure that a span leaves no trace when it ends. */
void gr_history_forget(const struct gr_history_writer *writer, struct gr_span_start *start);

#endif
