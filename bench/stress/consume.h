/* A consumer of any role. It checks every byte that it gets. */
#ifndef STRESS_CONSUME_H
#define STRESS_CONSUME_H

#include "stress/member.h"

/* A take gives what gpuring_acquire() did, and a give ends the lane's hold. */
int consumer_take(struct member *member, struct lane *lane, int64_t timeout_ns);
void consumer_give(struct member *member, struct lane *lane);

/* Judges a job whose stream has run. */
void consumer_judge(struct member *member, const struct lane *lane);

#endif
