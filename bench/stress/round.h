/* One round: fill a ring with members, disturb them at random, end the stream and audit it. */
#ifndef STRESS_ROUND_H
#define STRESS_ROUND_H

#include <stdint.h>

/* Runs rounds, each on a new ring of a new shape, until it has made this many kills. */
void run_rounds(uint64_t job, uint64_t kills);

#endif
