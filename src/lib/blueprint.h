/* The ring that a creator asks for: checking the request, matching it, and building it. */
#ifndef GR_BLUEPRINT_H
#define GR_BLUEPRINT_H

#include "ring.h"

struct gr_blueprint {
    struct gpuring_options options;
    gid_t group;
    struct gr_store built; /* closed until gr_blueprint_build() */
};

/* Checks the options, and finds the GPU. */
int gr_blueprint_init(struct gr_blueprint *blueprint, const struct gpuring_options *options,
                      struct gpuring *ring);

/* Gives -EEXIST, naming both shapes, unless the ring that welcomed us will do. */
int gr_blueprint_match(const struct gr_blueprint *blueprint, const struct gpuring *ring);

/* Allocates the ring, unless that is done. The attachment's door is open. */
int gr_blueprint_build(struct gr_blueprint *blueprint, struct gpuring *ring);

#endif
