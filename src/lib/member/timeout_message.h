/* The message for a timeout, which names who was waited for. */
#ifndef GR_TIMEOUT_MESSAGE_H
#define GR_TIMEOUT_MESSAGE_H

#include "protocol/stall.h"

/* Gives -ETIMEDOUT. what is the thing that did not come. */
int gr_fail_timeout(const struct gr_control *control, const char *what, struct gr_stall stall);

#endif
