/* What gpuring_cancel() needs of a consumer. */
#ifndef GR_CONSUMER_H
#define GR_CONSUMER_H

#include "member/member.h"

/* Releases a frame. The write state is for a stage: GR_QUEUED passes it on, and GR_DROPPED does
 * not. */
int gr_consumer_give_back(struct gr_hold *hold, gpuring_stream stream,
                          enum gr_write_state write_state);

#endif
