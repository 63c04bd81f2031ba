#ifndef GR_RANDOM_H
#define GR_RANDOM_H

#include <stdint.h>

/* Bits for ids and back-off, not for secrets. */
uint64_t gr_random(void);

#endif
