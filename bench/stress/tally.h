/* A consumer's record of what it got and what it went without, in each ring that it reads. */
#ifndef STRESS_TALLY_H
#define STRESS_TALLY_H

#include "stress/member.h"

void tally_start(struct member *member);
void tally_frame(struct member *member, const struct gpuring_frame *frame);

/* After -ESTALE. Says whether the consumer has followed, and if so takes up the new ring. */
bool tally_move(struct member *member);

/* Compares the library's counts with the tally, and says whether every frame has been seen. */
bool tally_reconcile(struct member *member);

#endif
