#include "ring/mapping.h"

#include <string.h>
#include <sys/mman.h>

#include "cuda/device_memory.h"

#define PIN (CU_REGISTER_PORTABLE | CU_REGISTER_DEVICE_MAP)

static bool is_on_host(const struct gpuring *ring)
{
    return ring->files.control.shape.memory_kind == GPURING_MEMORY_HOST;
}

/* A GPU without CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED refuses the flag, and may pin
 * only what the CPU can write. The pages stay pinned when the CPU gives that up again. */
static int pin_read_only(void *base, size_t size)
{
    unsigned result = gr_cu.cuMemHostRegister(base, size, PIN | CU_REGISTER_READ_ONLY);

    if (result != CU_NOT_SUPPORTED)
        return gr_driver_check(result, "cuMemHostRegister");
    if (mprotect(base, size, PROT_READ | PROT_WRITE) < 0)
        return gr_fail_errno(errno, "cannot make them writable");
    int error = GR_CU(cuMemHostRegister, base, size, PIN);
    mprotect(base, size, PROT_READ);
    return error;
}

static int map_host_slots(const struct gpuring *ring, int fd, size_t size, bool writable,
                          void **base)
{
    int error = 0;

    *base = gr_map(fd, 0, size, PROT_READ | (writable ? PROT_WRITE : 0), 0);
    if (!*base)
        return gr_fail_errno(errno, "cannot map the slots");
    /* A crashing member holds the ring up for as long as its core takes to write. */
    madvise(*base, size, MADV_DONTDUMP);
    if (gr_ring_has_cuda(ring))
        error = writable ? GR_CU(cuMemHostRegister, *base, size, PIN) : pin_read_only(*base, size);
    if (!error)
        return 0;
    gr_unmap(*base, size);
    *base = NULL;
    return gr_fail(-error, "cannot pin the slots for the GPU: %s", gpuring_error());
}

static int find_device_base(const struct gpuring *ring, struct gr_mapping *mapping)
{
    cu_pointer address = (uintptr_t)mapping->base;
    int error = is_on_host(ring) ? GR_CU(cuMemHostGetDevicePointer, &address, mapping->base, 0) : 0;

    mapping->device_base = error ? NULL : (const void *)(uintptr_t)address;
    return error;
}

int gr_mapping_add(struct gpuring *ring, uint32_t generation, bool writable)
{
    struct gr_mapping *mapping = &ring->mappings[generation];
    void **base = writable ? &mapping->writable_base : &mapping->base;
    int fd = ring->files.generations.fds[generation];

    mapping->extent = ring->files.generations.extents[generation];
    if (!gr_ring_has_cuda(ring))
        return *base || !is_on_host(ring)
                   ? 0
                   : map_host_slots(ring, fd, mapping->extent.size, writable, base);
    int entered = gr_context_enter(&ring->gpu), error = 0;
    if (entered < 0)
        return entered;
    unsigned mode = gr_context_relax_capture();
    if (!*base)
        error = is_on_host(ring)
                    ? map_host_slots(ring, fd, mapping->extent.size, writable, base)
                    : gr_device_memory_map(&ring->gpu, fd, mapping->extent.size, writable, base);
    if (!error && !writable && !mapping->device_base)
        error = find_device_base(ring, mapping);
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
    return error;
}

static void unmap_slots(const struct gpuring *ring, void *base, size_t size)
{
    if (base && is_on_host(ring) && gr_ring_has_cuda(ring))
        gr_cu.cuMemHostUnregister(base);
    if (is_on_host(ring))
        gr_unmap(base, size);
    else if (base)
        gr_device_memory_unmap(base, size);
}

void gr_mapping_remove(struct gpuring *ring, const struct gr_mapping *mapping)
{
    int entered = gr_ring_has_cuda(ring) ? gr_context_enter(&ring->gpu) : 0;

    unmap_slots(ring, mapping->base, mapping->extent.size);
    unmap_slots(ring, mapping->writable_base, mapping->extent.size);
    gr_context_leave(entered);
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
static int find_rings_gpu(struct gpuring *ring)
{
    const struct gr_shape *shape = &ring->files.control.shape;

    if (*ring->gpu.name && !memcmp(&ring->gpu.uuid, shape->gpu_uuid, sizeof ring->gpu.uuid))
        return 0;
    gr_context_unbind(&ring->gpu);
    struct gr_uuid_text uuid = gr_uuid_text(shape->gpu_uuid);
    int error = gr_gpu_find(&ring->gpu, uuid.text);
    return error ? gr_fail(-error, "ring '%s' is on %s (%s): %s", ring->dir.name, shape->gpu_name,
                           uuid.text, gpuring_error())
                 : 0;
}

static int bind_rings_gpu(struct gpuring *ring)
{
    int error = find_rings_gpu(ring);

    return error || gr_ring_has_cuda(ring) ? error : gr_context_bind(&ring->gpu);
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
    else if (ring->flags & GPURING_NO_CONTEXT)
        error = find_rings_gpu(ring);
    else if (!(ring->flags & GPURING_NO_CUDA))
        error = start_cuda(ring);
    ring->is_mapped = !error;
    return error;
}

int gr_mapping_start_late(struct gpuring *ring)
{
    struct gr_gpu found = ring->gpu;

    pthread_mutex_lock(&ring->lock);
    int error = start_cuda(ring);
    if (error) {
        gr_context_unbind(&ring->gpu);
        ring->gpu = found;
    }
    pthread_mutex_unlock(&ring->lock);
    return error;
}

void gr_mapping_end(struct gpuring *ring)
{
    int entered = gr_ring_has_cuda(ring) ? gr_context_enter(&ring->gpu) : 0;

    gr_fence_table_unregister(&ring->fences, &ring->gpu);
    for (uint32_t generation = 0; generation < GR_MAX_GENERATIONS; generation++) {
        gr_mapping_remove(ring, &ring->mappings[generation]);
        ring->mappings[generation] = (struct gr_mapping){0};
    }
    gr_context_leave(entered);
    ring->is_mapped = false;
}
