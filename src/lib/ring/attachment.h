/* One attachment to a ring: what a struct gpuring is. */
#ifndef GR_ATTACHMENT_H
#define GR_ATTACHMENT_H

#include <errno.h>

#include "base/background.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "cuda/stream_order.h"
#include "discovery/service.h"

/* Beside enum gpuring_flag: attach as GR_ATTACHED_TO_LINGER. */
#define GR_LINGER (UINT32_C(1) << 31)
/* Likewise: a reader that producers will wait for has been waiting for this ring. */
#define GR_HAS_WAITED (UINT32_C(1) << 30)
/* Likewise, for a creator: the ring's memory is a store of packets, which takes pages as it fills.
 */
#define GR_CARRIES_PACKETS (UINT32_C(1) << 29)

struct gr_buffer;
struct gr_poll_group;

/* One generation of the slots in this process. Each address is NULL until it is needed. */
struct gr_mapping {
    struct gr_extent extent;
    void *base, *writable_base;
    const void *device_base; /* base, as the GPU reads it */
};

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
    struct gr_uuid_text gpu_for_host; /* the GPU that GPURING_FOR_GPU names, or empty */
    bool has_service_thread, has_served, is_mapped;
    struct gr_poll_group *poll_group; /* its pollable members, under the poller's lock */

    atomic_bool has_waited; /* for its name, and has had no member since */
    struct gr_background *background;
    atomic_uint
        kept_mappings[GR_MAX_GENERATIONS]; /* each keeps later ones too, where a part may lie */

    /* Under the service thread's lock. */
    bool frees_memory, is_freeing;
    struct gr_timer head_start;

    pthread_mutex_t lock; /* for the rest, which the frame path never touches */
    struct gr_mapping mappings[GR_MAX_GENERATIONS];
    uint32_t usual;        /* the generation that a member moved to last */
    atomic_bool is_lent;   /* gpuring_get_memory() has been called */
    _Atomic uint32_t kept; /* the bit of the generation that it gave, until its caller is told */
    bool has_had_writer;
    struct gr_buffer *buffers;
};

static inline bool gr_ring_has_cuda(const struct gpuring *ring)
{
    return ring->gpu.context != NULL;
}

static inline bool gr_ring_is_inherited(const struct gpuring *ring)
{
    return ring->generation != gr_process_generation;
}

static inline bool gr_ring_is_abandoned(const struct gpuring *ring)
{
    return ring->flags & GPURING_OBSERVE &&
           !gr_shared_files_has_lock_before(&ring->files, GR_ATTACHED_TO_OBSERVE);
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
