/* What gpuring_cancel() needs of a consumer. */
#ifndef GR_CONSUMER_H
#define GR_CONSUMER_H

#include "member.h"

/* Releases a frame. The verdict is for a stage: GR_QUEUED passes it on, and GR_DROPPED does not. */
int gr_consumer_give_back(struct gr_loan *loan, gpuring_stream stream, enum gr_verdict verdict);

#endif
