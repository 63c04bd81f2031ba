/* One attachment to a ring: what a struct gpuring is. */
#ifndef GR_RING_H
#define GR_RING_H

#include <errno.h>

#include "base/error.h"
#include "base/fork_safe.h"
#include "cuda/stream_order.h"
#include "discovery/service.h"

struct gr_buffer;
struct gr_poll_group;

struct gpuring {
    unsigned generation;
    atomic_uint references; /* the user's handle, and each member and buffer */
    uint32_t flags, origin;
    struct gr_ring_dir dir;
    struct gr_listener listener;
    struct gr_shared_files files;
    struct gr_service *service;
    struct gr_gpu gpu;
    struct gr_fence_table fences;
    void *base;
    bool has_service_thread, is_mapped;
    struct gr_poll_group *poll_group; /* its pollable members, under the poller's lock */

    pthread_mutex_t lock; /* for the three below, which the frame path never touches */
    void *writable_base;
    bool has_had_writer;
    struct gr_buffer *buffers;
};

/* An attachment that has no ring yet. */
int gr_ring_new(const struct gr_ring_dir *dir, uint32_t flags, struct gpuring **result);

/* Does the parts of gr_ring_start() and gr_ring_map_writable() that can run out of something, while
 * nobody else yet knows of the ring. */
int gr_ring_prepare(struct gpuring *ring);

/* Unmaps and closes the files of an attachment that has not started. */
void gr_ring_drop_files(struct gpuring *ring);

/* Completes an attachment whose files are open and locked. */
int gr_ring_start(struct gpuring *ring);

/* Gives the writable mapping, which is made when first needed. */
int gr_ring_map_writable(struct gpuring *ring, void **base);

void gr_ring_retain(struct gpuring *ring);

/* Checks a caller's stream, and gives GPURING_NO_STREAM where there is no CUDA. */
int gr_ring_check_stream(const struct gpuring *ring, gpuring_stream *stream);

static inline bool gr_ring_has_cuda(const struct gpuring *ring)
{
    return ring->gpu.context != NULL;
}

static inline bool gr_ring_is_inherited(const struct gpuring *ring)
{
    return ring->generation != gr_process_generation;
}

/* The first check of every call that takes a handle. */
static inline int gr_ring_check(const struct gpuring *ring)
{
    if (!ring)
        return gr_fail(EINVAL, "a handle or frame is NULL");
    if (gr_ring_is_inherited(ring))
        return gr_fail(ECHILD, "this handle is from before a fork: open the ring again here");
    return 0;
}

#endif
