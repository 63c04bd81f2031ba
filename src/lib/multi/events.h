/* Choosing a set's next event. Only inputs that have signalled are looked at, so the cost does not
 * grow with the rings. Nothing here waits. */
#ifndef GR_EVENTS_H
#define GR_EVENTS_H

#include "multi/input.h"

/* Fills in the oldest event. ready lists the inputs that have one, from call to call. Otherwise it
 * gives an error, or -EAGAIN and the time to try again if nothing signals. Every signal from before
 * now has been drained. */
int gr_events_next(struct gr_inputs *inputs, struct gr_input_list *ready,
                   struct gpuring_event *event, int64_t now, int64_t *due);

#endif
