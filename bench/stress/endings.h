/* How producers end, and what readers must then be told. */
#ifndef STRESS_ENDINGS_H
#define STRESS_ENDINGS_H

#include "stress/member.h"

/* Frees a producer, sometimes as failed. */
void producer_end(struct member *member);

/* Checks an -EPIPE or -EOWNERDEAD, and says whether it was the end of the round's stream. */
bool consumer_check_ending(struct member *member, int result);

#endif
