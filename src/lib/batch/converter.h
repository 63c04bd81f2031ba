/* What a struct gpuring_converter is. */
#ifndef GR_CONVERTER_H
#define GR_CONVERTER_H

#include "batch/run.h"

struct gpuring_converter {
    unsigned generation;
    atomic_uint references;                   /* the user's handle, and each batch that is lent */
    struct gpuring_converter_options options; /* with the defaults filled in */
    uint8_t fill[3];
    struct gr_gpu gpu; /* with no context in host memory */
    struct gr_pool pool;
    pthread_mutex_t lock; /* held through a conversion, for what follows */
    struct gr_gpu_runner runner;
    struct gr_block entries; /* of the call in progress */
};

/* The first check of every call that takes a converter. */
int gr_converter_check(const struct gpuring_converter *converter);

/* As gr_context_enter(), where there is a context. */
int gr_converter_enter(const struct gpuring_converter *converter);

/* After a call on the caller's stream: -EIO if the context has failed, or -EINVAL for a mere bad
 * stream. 0 stays 0. */
int gr_converter_blame(const struct gpuring_converter *converter, int error);

/* Hands a batch of the pool to the caller. */
struct gpuring_batch *gr_converter_lend(struct gpuring_converter *converter,
                                        struct gr_batch *batch);

#endif
