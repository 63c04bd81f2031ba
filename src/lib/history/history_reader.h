/* Reading a member's history, from any process. Nothing here waits, or trusts what it reads. */
#ifndef GR_HISTORY_READER_H
#define GR_HISTORY_READER_H

#include "history/history.h"

struct gr_history_reader {
    const struct gr_control *control;
    const struct gr_history *history;
    uint32_t member;
};

/* Whether its author is the member that has the id now. */
bool gr_history_is_current(const struct gr_history_reader *reader);

void gr_history_read_activity(const struct gr_history_reader *reader,
                              struct gpuring_activity *activity);

/* Gives the first recent span from the number *next on, and moves *next past it. It adds those that
 * are gone to *missed. */
bool gr_history_read_next(const struct gr_history_reader *reader, uint64_t *next, uint64_t *missed,
                          struct gpuring_span *span);

/* Gives the hold with an index below GR_OPEN_SPANS, if it has not ended. */
bool gr_history_read_open(const struct gr_history_reader *reader, int index,
                          struct gpuring_span *span);

/* As gpuring_list_spans(), for one member. */
int gr_history_list(const struct gr_history_reader *reader,
                    int (*visit)(const struct gpuring_span *span, void *context), void *context);

#endif
