/* The ring that a creator asks for: checking the request, matching it, and building it. */
#ifndef GR_CREATE_H
#define GR_CREATE_H

#include "ring/ring.h"

struct gr_creation {
    struct gpuring_options options;
    gid_t group;
    struct gr_shared_files built; /* closed until gr_creation_build() */
};

/* Checks the options, and finds the GPU. */
int gr_creation_init(struct gr_creation *creation, const struct gpuring_options *options,
                     struct gpuring *ring);

/* Gives -EEXIST, naming both shapes, unless the ring that welcomed us will do. */
int gr_creation_match(const struct gr_creation *creation, const struct gpuring *ring);

/* Allocates the ring, unless that is done. The attachment's listener is open. */
int gr_creation_build(struct gr_creation *creation, struct gpuring *ring);

#endif
