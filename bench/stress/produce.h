/* A producer. Each frame gets an id, from which its size and every byte follow. */
#ifndef STRESS_PRODUCE_H
#define STRESS_PRODUCE_H

#include "stress/member.h"

/* A take gives what gpuring_reserve() did, and a give ends the lane's hold. */
int producer_take(struct member *member, struct lane *lane, int64_t timeout_ns);
void producer_give(struct member *member, struct lane *lane);

#endif
