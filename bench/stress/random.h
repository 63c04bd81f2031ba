/* Seeded random numbers, so that a run can be repeated. */
#ifndef STRESS_RANDOM_H
#define STRESS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

/* A number that depends on two others, and looks unrelated to both. */
uint64_t scramble(uint64_t first, uint64_t second);

/* From low to high, both included. */
uint64_t between(struct random *random, uint64_t low, uint64_t high);
bool one_in(struct random *random, uint64_t chances);

#endif
