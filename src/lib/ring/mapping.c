#include "ring/mapping.h"

#include <string.h>
#include <sys/mman.h>

#include "cuda/device_memory.h"

static bool is_on_host(const struct gpuring *ring)
{
    return ring->files.control.shape.memory_kind == GPURING_MEMORY_HOST;
}

static int map_host_slots(const struct gpuring *ring, bool writable, void **base)
{
    size_t size = ring->files.control.shape.memory_size;
    int error = 0;

    *base = gr_map(ring->files.memory_fd, size, PROT_READ | (writable ? PROT_WRITE : 0), 0);
    if (!*base)
        return gr_fail_errno(errno, "cannot map the slots");
    /* A crashing member holds the ring up for as long as its core takes to write. */
    madvise(*base, size, MADV_DONTDUMP);
    if (gr_ring_has_cuda(ring))
        error = GR_CU(cuMemHostRegister, *base, size,
                      CU_REGISTER_PORTABLE | CU_REGISTER_DEVICE_MAP |
                          (writable ? 0 : CU_REGISTER_READ_ONLY));
    if (!error)
        return 0;
    gr_unmap(*base, size);
    *base = NULL;
    return gr_fail(-error, "cannot pin the slots for the GPU: %s", gpuring_error());
}

static int map_slots(const struct gpuring *ring, bool writable, void **base)
{
    int entered = gr_ring_has_cuda(ring) ? gr_context_enter(&ring->gpu) : 0;
    int error = entered < 0 ? entered : 0;

    if (!error && is_on_host(ring))
        error = map_host_slots(ring, writable, base);
    else if (!error && gr_ring_has_cuda(ring))
        error = gr_device_memory_map(&ring->gpu, ring->files.memory_fd,
                                     ring->files.control.shape.memory_size, writable, base);
    gr_context_leave(entered);
    return error;
}

static void unmap_slots(const struct gpuring *ring, void *base)
{
    size_t size = ring->files.control.shape.memory_size;

    if (base && is_on_host(ring) && gr_ring_has_cuda(ring))
        gr_cu.cuMemHostUnregister(base);
    if (is_on_host(ring))
        gr_unmap(base, size);
    else if (base)
        gr_device_memory_unmap(base, size);
}

static int find_device_base(struct gpuring *ring)
{
    cu_pointer address = (uintptr_t)ring->base;
    int entered = is_on_host(ring) ? gr_context_enter(&ring->gpu) : 0;
    int error = entered < 0 ? entered : 0;

    if (!error && is_on_host(ring))
        error = GR_CU(cuMemHostGetDevicePointer, &address, ring->base, 0);
    gr_context_leave(entered);
    ring->device_base = (const void *)(uintptr_t)address;
    return error;
}

static int bind_any_gpu(struct gpuring *ring)
{
    const char *wanted = ring->gpu_for_host.text;

    if (gr_ring_has_cuda(ring))
        return 0;
    int error = gr_gpu_find(&ring->gpu, *wanted ? wanted : NULL);
    return error ? error : gr_context_bind(&ring->gpu);
}

/* Ordinals differ between processes, so the GPU is matched by UUID. */
static int bind_rings_gpu(struct gpuring *ring)
{
    const struct gr_shape *shape = &ring->files.control.shape;

    if (gr_ring_has_cuda(ring) && !memcmp(&ring->gpu.uuid, shape->gpu_uuid, sizeof ring->gpu.uuid))
        return 0;
    gr_context_unbind(&ring->gpu);
    struct gr_uuid_text uuid = gr_uuid_text(shape->gpu_uuid);
    int error = gr_gpu_find(&ring->gpu, uuid.text);
    if (error)
        return gr_fail(-error, "ring '%s' is on %s (%s): %s", ring->dir.name, shape->gpu_name,
                       uuid.text, gpuring_error());
    return gr_context_bind(&ring->gpu);
}

static int start_cuda(struct gpuring *ring)
{
    const struct gr_control *control = &ring->files.control;
    int error = is_on_host(ring) ? bind_any_gpu(ring) : bind_rings_gpu(ring);

    if (error || ring->flags & GPURING_SYNC_STREAMS)
        return error;
    int entered = gr_context_enter(&ring->gpu);
    if (entered < 0)
        return entered;
    error = gr_fence_table_register(&ring->fences, &ring->gpu, control->signalled,
                                    control->signalled_size);
    gr_context_leave(entered);
    return error;
}

int gr_mapping_start(struct gpuring *ring)
{
    int error = 0;

    if (ring->is_mapped)
        return 0;
    if (is_on_host(ring) && !(ring->flags & GPURING_FOR_GPU))
        gr_context_unbind(&ring->gpu); /* which a creator bound before it found this ring */
    else if (!(ring->flags & GPURING_NO_CUDA))
        error = start_cuda(ring);
    if (!error)
        error = map_slots(ring, false, &ring->base);
    if (!error && gr_ring_has_cuda(ring))
        error = find_device_base(ring);
    ring->is_mapped = !error;
    return error;
}

int gr_mapping_add_writable(struct gpuring *ring)
{
    return ring->writable_base ? 0 : map_slots(ring, true, &ring->writable_base);
}

void gr_mapping_end(struct gpuring *ring)
{
    int entered = gr_ring_has_cuda(ring) ? gr_context_enter(&ring->gpu) : 0;

    gr_fence_table_unregister(&ring->fences, &ring->gpu);
    unmap_slots(ring, ring->base);
    unmap_slots(ring, ring->writable_base);
    gr_context_leave(entered);
    ring->device_base = ring->base = ring->writable_base = NULL;
    ring->is_mapped = false;
}
