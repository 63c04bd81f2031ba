#include "ring/ring.h"

#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/struct_size.h"
#include "discovery/service_thread.h"
#include "ring/mapping.h"

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *gpuring_version(void)
{
    return VERSION_TEXT(GPURING_VERSION_MAJOR, GPURING_VERSION_MINOR, GPURING_VERSION_PATCH);
}

int gr_ring_check_flags(uint32_t flags)
{
    if (flags & GPURING_FOR_GPU && flags & GPURING_NO_CUDA)
        return gr_fail(EINVAL, "GPURING_FOR_GPU needs CUDA: not GPURING_NO_CUDA");
    return 0;
}

int gr_ring_new(const struct gr_ring_dir *dir, uint32_t flags, struct gpuring **result)
{
    struct gpuring *ring = calloc(1, sizeof *ring);

    if (!ring)
        return gr_fail(ENOMEM, "out of memory");
    ring->dir = gr_ring_dir_closed_copy(dir);
    ring->generation = gr_process_generation;
    atomic_init(&ring->references, 1);
    ring->flags = flags;
    ring->listener.fd = -1;
    ring->listener.kind = flags & GPURING_OBSERVE ? GR_ATTACHED_TO_OBSERVE
                          : flags & GR_LINGER     ? GR_ATTACHED_TO_LINGER
                                                  : GR_ATTACHED_TO_STAY;
    ring->files = GR_SHARED_FILES_CLOSED;
    pthread_mutex_init(&ring->lock, NULL);
    *result = ring;
    return 0;
}

int gr_ring_prepare(struct gpuring *ring)
{
    int error = ring->has_service_thread ? 0 : gr_loop_retain(&gr_service_thread);

    ring->has_service_thread = !error;
    if (!error)
        error = gr_mapping_start(ring);
    return error ? error : gr_mapping_add_writable(ring);
}

void gr_ring_drop_files(struct gpuring *ring)
{
    if (ring->files.block)
        gr_mapping_end(ring);
    gr_shared_files_close(&ring->files);
}

int gr_ring_start(struct gpuring *ring)
{
    /* First, so that others get answers while CUDA starts. */
    int error = ring->service
                    ? 0
                    : gr_service_start(&ring->service, &ring->dir, &ring->listener, &ring->files);

    return error ? error : gr_mapping_start(ring);
}

int gr_ring_map_writable(struct gpuring *ring, void **base)
{
    pthread_mutex_lock(&ring->lock);
    int error = gr_mapping_add_writable(ring);
    ring->has_had_writer = !error;
    *base = ring->writable_base;
    pthread_mutex_unlock(&ring->lock);
    return error;
}

int gr_ring_check_stream(const struct gpuring *ring, gpuring_stream *stream)
{
    if (gr_ring_has_cuda(ring))
        return 0;
    if (*stream && *stream != GPURING_NO_STREAM && *stream != GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "this handle has no CUDA context, so it cannot order work on a "
                               "stream: finish the work, and pass GPURING_NO_STREAM");
    *stream = GPURING_NO_STREAM;
    return 0;
}

void gr_ring_retain(struct gpuring *ring)
{
    atomic_fetch_add(&ring->references, 1);
}

static void detach(struct gpuring *ring)
{
    bool was_member = ring->service != NULL;

    /* The service outlives this, which blocks while a stream is parked. */
    gr_mapping_end(ring);
    gr_service_stop(ring->service);
    if (ring->has_service_thread)
        gr_loop_release(&gr_service_thread);
    gr_listener_close(&ring->listener, &ring->dir);
    gr_shared_files_close(&ring->files);
    if (was_member && ring->dir.fd >= 0)
        gr_listener_find_anyone(&ring->dir); /* so that the last to leave clears up after crashes */
    gr_ring_dir_close(&ring->dir);
    gr_context_unbind(&ring->gpu);
    pthread_mutex_destroy(&ring->lock);
    free(ring);
}

void gpuring_close(struct gpuring *ring)
{
    struct gr_message_copy message;

    /* Partner: the other closers' decrements, so that the last one follows all their uses. */
    if (!ring || gr_ring_is_inherited(ring) || atomic_fetch_sub(&ring->references, 1) > 1)
        return;
    int cancel_state = gr_cancel_disable();
    gr_error_save(&message); /* the caller may be cleaning up after a failure */
    detach(ring);
    gr_error_restore(&message);
    gr_cancel_restore(cancel_state);
}

int gpuring_get_memory(struct gpuring *ring, struct gpuring_memory *memory)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    const struct gr_shape *shape = &ring->files.control.shape;
    struct gpuring_memory found = {
        .kind = shape->memory_kind,
        .base = ring->base,
        .device_base = ring->device_base,
        .size = shape->memory_size,
        .slot_size = shape->slot_size,
        .slot_stride = shape->slot_stride,
        .slots = shape->slots,
        .fd = ring->files.memory_fd,
        .gpu_ordinal = gr_ring_has_cuda(ring) ? ring->gpu.ordinal : -1,
        .metadata_size = shape->metadata_size,
    };
    memcpy(found.gpu_uuid, shape->gpu_uuid, sizeof found.gpu_uuid);
    pthread_mutex_lock(&ring->lock);
    found.writable_base = ring->has_had_writer ? ring->writable_base : NULL;
    pthread_mutex_unlock(&ring->lock);
    return gr_struct_size_write(memory, &found, sizeof found);
}
