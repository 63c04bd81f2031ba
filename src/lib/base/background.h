/* Short-lived threads, for work that may block for seconds: opening a ring, or leaving one. */
#ifndef GR_BACKGROUND_H
#define GR_BACKGROUND_H

#include "base/event_loop.h"

/* The threads of one owner. */
struct gr_background;

int gr_background_new(struct gr_background **result);

/* Runs a handler on a new thread. It fails if no thread can be had, or the owner has finished. */
int gr_background_run(struct gr_background *background, const char *name,
                      struct gr_handler handler);

/* For those who may outlive the owner. Releasing NULL does nothing. */
struct gr_background *gr_background_retain(struct gr_background *background);
void gr_background_release(struct gr_background *background);

/* For the owner: waits for every thread, and releases. background may be NULL. */
void gr_background_finish(struct gr_background *background);

#endif
