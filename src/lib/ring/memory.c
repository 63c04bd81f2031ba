#include "ring/memory.h"

#include <inttypes.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/struct_size.h"
#include "base/test_steps.h"
#include "cuda/device_memory.h"
#include "discovery/service_thread.h"
#include "ring/mapping.h"

/* == Growing == */

int gr_memory_allocate(struct gpuring *ring, uint32_t kind, struct gr_extent *extent)
{
    if (kind == GPURING_MEMORY_HOST)
        return gr_shared_files_create_host_memory(extent->size, ring->flags & GR_CARRIES_PACKETS);
    if (ring->flags & GPURING_NO_CONTEXT && !gr_ring_has_cuda(ring))
        return gr_device_memory_create(&ring->gpu, &extent->size);
    if (!gr_ring_has_cuda(ring))
        return gr_fail(ENODEV, "a device ring opened with GPURING_NO_CUDA cannot grow");
    int entered = gr_context_enter(&ring->gpu);
    if (entered < 0)
        return entered;
    unsigned mode = gr_context_relax_capture();
    int fd = gr_device_memory_create(&ring->gpu, &extent->size);
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
    return fd;
}

static struct gr_extent latest_extent(const struct gr_control *control)
{
    return gr_growth_extent(control, gr_growth_latest(control));
}

static int catch_up(struct gpuring *ring)
{
    gr_loop_lock(&gr_service_thread);
    int error = gr_generations_catch_up(&ring->files.generations, &ring->files.control);
    gr_loop_unlock(&gr_service_thread);
    return error;
}

/* Posts it, unless another has grown the ring beyond a generation meanwhile. */
static int offer(struct gpuring *ring, uint32_t after, int fd, struct gr_extent extent)
{
    struct gr_generations *generations = &ring->files.generations;

    gr_loop_lock(&gr_service_thread);
    int error = gr_generations_catch_up(generations, &ring->files.control);
    if (!error && gr_last_generation(generations->held) == after)
        error = gr_generations_post(generations, fd, extent);
    if (!error)
        error = gr_generations_catch_up(generations, &ring->files.control);
    GR_STEP(GROW_COMPLETED);
    gr_service_announce_memory(ring->service);
    gr_loop_unlock(&gr_service_thread);
    return error;
}

static int grow_once(struct gpuring *ring, uint64_t slot_size)
{
    const struct gr_control *control = &ring->files.control;
    uint32_t latest = gr_growth_latest(control);
    int64_t doubled = (int64_t)(2 * gr_growth_extent(control, latest).slot_stride);
    struct gr_extent extent =
        gr_extent_of(&control->shape, (uint64_t)gr_earlier(gr_later(doubled, (int64_t)slot_size),
                                                           (int64_t)control->shape.max_slot_size));
    int fd = gr_memory_allocate(ring, control->shape.memory_kind, &extent);

    if (fd < 0 && gr_growth_latest(control) != latest)
        return 0; /* the memory may have gone to another grower */
    if (fd < 0)
        return gr_fail(-fd, "ring '%s' cannot grow to slots of %" PRIu64 " bytes: %s",
                       ring->dir.name, extent.slot_size, gpuring_error());
    GR_STEP(GROW_ALLOCATED);
    int error = offer(ring, latest, fd, extent);
    gr_fd_close(&fd);
    if (!error && gr_growth_latest(control) == latest)
        return gr_fail(EPROTO, "the control block is damaged: the ring does not grow");
    return error;
}

int gr_memory_grow(struct gpuring *ring, uint64_t slot_size)
{
    const struct gr_control *control = &ring->files.control;
    int error = 0;

    if (slot_size > control->shape.max_slot_size)
        return gr_fail(ENOSPC,
                       "the frame needs %" PRIu64 " bytes, and ring '%s' %s %" PRIu64 ": %s",
                       slot_size, ring->dir.name,
                       control->shape.grows ? "grows only to slots of" : "has fixed slots of",
                       control->shape.max_slot_size,
                       control->shape.grows ? "raise its max_slot_size"
                                            : "create it with no slot size, or a larger one");
    int cancel_state = gr_cancel_disable();
    while (!error && control->shape.grows && latest_extent(control).slot_size < slot_size) {
        error = catch_up(ring); /* with a grower that was stopped half-way */
        if (!error && latest_extent(control).slot_size < slot_size)
            error = grow_once(ring, slot_size);
    }
    gr_cancel_restore(cancel_state);
    return error;
}

/* == Freeing == */

static uint32_t to_free(const struct gpuring *ring)
{
    uint32_t held = ring->files.generations.held;
    /* Partner: keep(), which has the service look again. */
    uint32_t older = held & ~(UINT32_C(1) << gr_last_generation(held)) & ~atomic_load(&ring->kept);

    if (older)
        older &= gr_growth_finished(&ring->files.control);
    /* Partner: gpuring_keep_mapping(), whose frame's slot is in that generation until later. */
    for (uint32_t generation = 0; older >> generation; generation++)
        if (atomic_load(&ring->kept_mappings[generation]))
            older &= (UINT32_C(1) << generation) - 1;
    return older;
}

static void free_in_background(void *context)
{
    struct gpuring *ring = context;
    struct gr_mapping old[GR_MAX_GENERATIONS];
    size_t count = 0;

    pthread_mutex_lock(&ring->lock);
    gr_loop_lock(&gr_service_thread);
    ring->is_freeing = false;
    uint32_t finished = to_free(ring);
    gr_generations_drop(&ring->files.generations, finished);
    gr_loop_unlock(&gr_service_thread);
    for (uint64_t left = finished; left;) {
        struct gr_mapping *mapping = &ring->mappings[gr_pop_member(&left)];
        if (mapping->base || mapping->writable_base)
            old[count++] = *mapping;
        *mapping = (struct gr_mapping){0};
    }
    pthread_mutex_unlock(&ring->lock);
    if (count && gr_ring_has_cuda(ring))
        gr_context_relax_capture();
    while (count > 0)
        gr_mapping_remove(ring, &old[--count]);
}

/* The service thread makes no CUDA call. */
void gr_memory_free_finished(void *context)
{
    struct gpuring *ring = context;

    if (ring->frees_memory && !ring->is_freeing && to_free(ring))
        ring->is_freeing = gr_background_run(ring->background, "gpuring-free",
                                             (struct gr_handler){free_in_background, ring}) == 0;
}

void gpuring_release_mapping(struct gpuring *ring, uint32_t generation)
{
    if (!ring || gr_ring_is_inherited(ring) || generation >= GR_MAX_GENERATIONS)
        return;
    /* Partner: to_free(). Either it sees none kept, or we see the growth. */
    if (atomic_fetch_sub(&ring->kept_mappings[generation], 1) > 1 ||
        generation == gr_growth_latest(&ring->files.control))
        return;
    int cancel_state = gr_cancel_disable();
    gr_loop_lock(&gr_service_thread);
    gr_memory_free_finished(ring);
    gr_loop_unlock(&gr_service_thread);
    gr_cancel_restore(cancel_state);
}

void gr_memory_note_slot_left(struct gpuring *ring, uint32_t generations)
{
    GR_STEP(GROW_SLOT_MOVED);
    if (!(generations & gr_growth_finished(&ring->files.control)))
        return;
    int cancel_state = gr_cancel_disable();
    gr_loop_lock(&gr_service_thread);
    gr_service_announce_memory(ring->service);
    gr_loop_unlock(&gr_service_thread);
    gr_cancel_restore(cancel_state);
}

/* == Using == */

static int unknown_memory(void)
{
    return gr_fail(EPROTO, "the control block is damaged: its memory is unknown");
}

/* The ring's lock is held, here and in the next two. */
static void keep(struct gpuring *ring, uint32_t generations)
{
    if (!(atomic_exchange(&ring->kept, generations) & ~generations)) /* partner: to_free() */
        return;
    gr_loop_lock(&gr_service_thread);
    gr_memory_free_finished(ring);
    gr_loop_unlock(&gr_service_thread);
}

static uint32_t usual_or_newest(const struct gpuring *ring)
{
    const struct gr_control *control = &ring->files.control;

    return gr_growth_finished(control) >> ring->usual & 1 ? gr_growth_latest(control) : ring->usual;
}

static int map(struct gpuring *ring, uint32_t generation, bool writable, struct gr_memory *memory)
{
    const struct gr_mapping *mapping = &ring->mappings[generation];

    gr_loop_lock(&gr_service_thread);
    int error = gr_generations_catch_up(&ring->files.generations, &ring->files.control);
    bool is_held = ring->files.generations.held >> generation & 1;
    gr_loop_unlock(&gr_service_thread);
    if (!is_held)
        return error ? error : -EAGAIN;
    error = gr_mapping_add(ring, generation, writable);
    if (!error)
        *memory = (struct gr_memory){generation, mapping->extent,
                                     writable ? mapping->writable_base : mapping->base};
    return error;
}

int gr_memory_use(struct gpuring *ring, uint32_t generation, bool writable,
                  struct gr_memory *memory)
{
    int cancel_state = gr_cancel_disable();

    pthread_mutex_lock(&ring->lock);
    uint32_t kept = atomic_load(&ring->kept);
    bool takes_any = generation == GR_USUAL_GENERATION;
    if (takes_any)
        generation = kept ? gr_last_generation(kept) : usual_or_newest(ring);
    int error = map(ring, generation, writable, memory);
    if (!error) {
        ring->usual = generation;
        ring->has_had_writer |= writable;
    }
    pthread_mutex_unlock(&ring->lock);
    gr_cancel_restore(cancel_state);
    return takes_any && error == -EAGAIN ? unknown_memory() : error;
}

int gr_memory_map(struct gpuring *ring, uint32_t generation, struct gr_memory *memory)
{
    int cancel_state = gr_cancel_disable();

    pthread_mutex_lock(&ring->lock);
    int error = map(ring, generation, true, memory);
    pthread_mutex_unlock(&ring->lock);
    gr_cancel_restore(cancel_state);
    return error == -EAGAIN ? unknown_memory() : error;
}

bool gr_memory_must_tell(struct gpuring *ring)
{
    if (!atomic_load(&ring->is_lent)) /* partner: gr_memory_get() */
        return false;
    int cancel_state = gr_cancel_disable();
    pthread_mutex_lock(&ring->lock);
    keep(ring, 0);
    pthread_mutex_unlock(&ring->lock);
    gr_cancel_restore(cancel_state);
    return true;
}

void gr_memory_prefer(struct gpuring *ring, uint32_t generation)
{
    pthread_mutex_lock(&ring->lock);
    ring->usual = generation;
    pthread_mutex_unlock(&ring->lock);
}

/* == Public calls == */

static struct gpuring_memory describe(const struct gpuring *ring, uint32_t generation,
                                      struct gr_extent extent)
{
    const struct gr_shape *shape = &ring->files.control.shape;
    struct gpuring_memory memory = {
        .kind = shape->memory_kind,
        .size = extent.size,
        .slot_size = extent.slot_size,
        .slot_stride = extent.slot_stride,
        .slots = shape->slots,
        .fd = -1,
        .gpu_ordinal = gr_ring_has_cuda(ring) ? ring->gpu.ordinal : -1,
        .metadata_size = shape->metadata_size,
        .max_slot_size = shape->max_slot_size,
        .generation = generation,
        .grows = shape->grows != 0,
    };

    memcpy(memory.gpu_uuid, shape->gpu_uuid, sizeof memory.gpu_uuid);
    return memory;
}

int gpuring_describe_memory(struct gpuring *ring, struct gpuring_memory *memory)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    uint32_t latest = gr_growth_latest(&ring->files.control);
    struct gpuring_memory found =
        describe(ring, latest, gr_growth_extent(&ring->files.control, latest));
    return gr_struct_size_write(memory, &found, sizeof found);
}

int gr_memory_get(struct gpuring *ring, uint32_t generation, struct gpuring_memory *memory)
{
    struct gpuring_memory found;
    struct gr_memory mapped;
    int cancel_state = gr_cancel_disable();
    bool lends = generation == GR_USUAL_GENERATION;

    pthread_mutex_lock(&ring->lock);
    if (lends)
        generation = usual_or_newest(ring);
    int error = map(ring, generation, false, &mapped);
    if (error == -EAGAIN)
        error = unknown_memory();
    if (!error && lends) {
        atomic_store(&ring->is_lent, true); /* partner: gr_memory_must_tell() */
        keep(ring, UINT32_C(1) << generation);
        ring->usual = generation;
    }
    if (!error && ring->has_had_writer)
        error = gr_mapping_add(ring, generation, true);
    if (!error) {
        const struct gr_mapping *mapping = &ring->mappings[generation];
        found = describe(ring, generation, mapping->extent);
        found.base = mapping->base;
        found.writable_base = ring->has_had_writer ? mapping->writable_base : NULL;
        found.device_base = mapping->device_base;
        found.fd = ring->files.generations.fds[generation];
    }
    pthread_mutex_unlock(&ring->lock);
    gr_cancel_restore(cancel_state);
    return error ? error : gr_struct_size_write(memory, &found, sizeof found);
}

int gpuring_get_memory(struct gpuring *ring, struct gpuring_memory *memory)
{
    int error = gr_ring_check(ring);

    return error ? error : gr_memory_get(ring, GR_USUAL_GENERATION, memory);
}
