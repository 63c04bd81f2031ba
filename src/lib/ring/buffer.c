/* Private memory that suits a ring's copies. */
#include <stdlib.h>

#include "ring/ring.h"

struct gr_buffer {
    struct gr_buffer *next;
    void *address;
    uint32_t kind;
};

static int allocate(const struct gpuring *ring, struct gr_buffer *buffer, size_t size)
{
    cu_pointer device = 0;

    if (!gr_ring_has_cuda(ring)) {
        if (buffer->kind == GPURING_MEMORY_DEVICE)
            return gr_fail(ENODEV, "this handle has no CUDA context to allocate device memory in");
        buffer->address = aligned_alloc(GR_SLOT_ALIGN, gr_round_up(size, GR_SLOT_ALIGN));
        return buffer->address ? 0 : gr_fail(ENOMEM, "cannot allocate %zu bytes", size);
    }
    int error = gr_context_enter(&ring->gpu);
    int entered = error;
    unsigned mode = gr_context_relax_capture();
    if (entered >= 0 && buffer->kind == GPURING_MEMORY_HOST) {
        error = GR_CU(cuMemHostAlloc, &buffer->address, size, CU_ALLOC_PORTABLE);
    } else if (entered >= 0) {
        error = GR_CU(cuMemAlloc, &device, size);
        buffer->address = (void *)(uintptr_t)device;
    }
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
    return error ? gr_fail(-error, "cannot allocate %zu bytes: %s", size, gpuring_error()) : 0;
}

static void deallocate(const struct gpuring *ring, const struct gr_buffer *buffer)
{
    if (!gr_ring_has_cuda(ring)) {
        free(buffer->address);
        return;
    }
    int entered = gr_context_enter(&ring->gpu);
    unsigned mode = gr_context_relax_capture();
    if (buffer->kind == GPURING_MEMORY_HOST)
        gr_cu.cuMemFreeHost(buffer->address);
    else
        gr_cu.cuMemFree((uintptr_t)buffer->address);
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
}

int gpuring_buffer_new(struct gpuring *ring, uint32_t kind, size_t size, void **buffer)
{
    if (!buffer)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *buffer = NULL;
    int error = gr_ring_check(ring);
    if (error)
        return error;
    if (kind > GPURING_MEMORY_HOST)
        return gr_fail(EINVAL, "%u is not a memory kind", kind);
    if (size > GPURING_MAX_SLOT_SIZE)
        return gr_fail(EINVAL, "a buffer of %zu bytes is over the limit of 1 TiB", size);

    struct gr_buffer *entry = calloc(1, sizeof *entry);
    if (!entry)
        return gr_fail(ENOMEM, "out of memory");
    entry->kind = kind;
    error = allocate(ring, entry, size ? size : 1);
    if (error) {
        free(entry);
        return error;
    }
    *buffer = entry->address;
    gr_ring_retain(ring);
    pthread_mutex_lock(&ring->lock);
    entry->next = ring->buffers;
    ring->buffers = entry;
    pthread_mutex_unlock(&ring->lock);
    return 0;
}

void gpuring_buffer_free(struct gpuring *ring, void *buffer)
{
    if (!buffer || !ring || gr_ring_is_inherited(ring))
        return;
    pthread_mutex_lock(&ring->lock);
    struct gr_buffer **link = &ring->buffers;
    while (*link && (*link)->address != buffer)
        link = &(*link)->next;
    struct gr_buffer *entry = *link;
    if (entry)
        *link = entry->next;
    pthread_mutex_unlock(&ring->lock);
    if (!entry)
        return;
    deallocate(ring, entry);
    free(entry);
    gpuring_close(ring);
}
