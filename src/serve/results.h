/* Pictures for a ring of results, whose frames have boxes and an origin. Such a ring may serve many
 * cameras, so each picture is of the one that has waited longest. */
#ifndef SERVE_RESULTS_H
#define SERVE_RESULTS_H

#include "serve/thumbnail.h"

#define MAX_ORIGINS 64

/* The rings that the results have lately come from. Zero it. */
struct origins {
    struct origin *rings[MAX_ORIGINS];
    uint32_t count;
};

/* As thumbnail_of_newest(). */
bool results_take(struct viewed_ring *viewed, struct origins *origins, uint32_t side,
                  struct thumbnail *thumbnail);

/* As viewed_ring_check(), and forgets the rings that no result has named for a while. */
void origins_check(struct origins *origins);

void origins_free(struct origins *origins);

#endif
