/* Finding frames of different rings whose times agree.
 *
 * Times rise within a ring. So a frame that is more than the span behind another ring's oldest can
 * never be matched, and is skipped. Times are read where they lie, and nothing is held meanwhile.
 */
#ifndef GR_MATCH_H
#define GR_MATCH_H

#include "multi/input.h"

/* Skips frames until the next ones of all the inputs that have any agree. Gives 0, -EDOM, or
 * -EAGAIN if it needs another go. */
int gr_match_align(struct gr_inputs *inputs, const struct gpuring_set_request *request);

/* For a lag that aligning has noted: fails with a message that says how many slots would do. */
int gr_match_explain_lag(const struct gr_lag *lag, int error, const char *prefix);

/* Skips on from aligned inputs to the newest frames of the same inputs that agree. */
void gr_match_catch_up(struct gr_inputs *inputs, const struct gpuring_set_request *request);

/* Whether frames agree, now that they are held and cannot be overwritten. */
bool gr_match_holds(const struct gpuring_set_request *request, struct gpuring_frame *const *frames,
                    uint32_t count);

#endif
