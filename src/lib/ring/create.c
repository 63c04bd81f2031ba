#include "ring/create.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/test_steps.h"
#include "cuda/device_memory.h"
#include "discovery/find_ring.h"

#define DEFAULT_SLOTS 10
#define DEFAULT_METADATA 256

static int check_limit(const char *what, uint64_t value, uint64_t limit)
{
    if (value > limit)
        return gr_fail(EINVAL, "%s is %" PRIu64 ", and the limit is %" PRIu64, what, value, limit);
    return 0;
}

static bool needs_cuda(const struct gpuring_options *options)
{
    return options->memory == GPURING_MEMORY_DEVICE && !(options->flags & GPURING_NO_CUDA);
}

int gr_creation_init(struct gr_creation *creation, const struct gpuring_options *options,
                     struct gpuring *ring)
{
    *creation = (struct gr_creation){.options = *options, .built = GR_SHARED_FILES_CLOSED};
    if (options->slot_size == 0)
        return gr_fail(EINVAL, "slot_size is 0: give the bytes of the largest frame");
    if (check_limit("slot_size", options->slot_size, GR_MAX_SLOT_SIZE) ||
        check_limit("the number of slots", options->slots, GR_MAX_SLOTS) ||
        check_limit("the number of stages", options->stages, GR_MAX_STAGES) ||
        check_limit("metadata_size", options->metadata_size, GR_MAX_METADATA) ||
        check_limit("the memory kind", options->memory, GPURING_MEMORY_HOST))
        return -EINVAL;

    int error = gr_ring_dir_find_group(options->unix_group, &creation->group);
    return !error && needs_cuda(options) ? gr_gpu_find(&ring->gpu, options->gpu) : error;
}

static struct gr_shape wanted_shape(const struct gr_creation *creation, const struct gr_gpu *gpu)
{
    const struct gpuring_options *options = &creation->options;
    struct gr_shape shape = {
        .slot_size = options->slot_size,
        .slot_stride = gr_round_up(options->slot_size, GR_SLOT_ALIGN),
        .slots = options->slots ? options->slots : DEFAULT_SLOTS,
        .stages = options->stages,
        .metadata_size = options->metadata_size ? options->metadata_size : DEFAULT_METADATA,
        .memory_kind = options->memory,
    };

    shape.memory_size = shape.slot_stride * shape.slots;
    memcpy(shape.gpu_uuid, &gpu->uuid, sizeof shape.gpu_uuid);
    memcpy(shape.gpu_name, gpu->name, sizeof shape.gpu_name);
    return shape;
}

struct shape_text {
    char text[220];
};

static struct shape_text describe(const struct gr_shape *shape, gid_t group)
{
    bool on_host = shape->memory_kind == GPURING_MEMORY_HOST;
    struct shape_text result;
    char access[24] = "private";

    if (group != GR_NO_GROUP)
        (void)snprintf(access, sizeof access, "Unix group %u", group);
    (void)snprintf(result.text, sizeof result.text,
                   "%u slots of %" PRIu64 " bytes in %s memory%s%s, %u stages, %u bytes of "
                   "metadata, %s",
                   shape->slots, shape->slot_size, on_host ? "host" : "device",
                   on_host ? "" : " on ", on_host ? "" : gr_uuid_text(shape->gpu_uuid).text,
                   shape->stages, shape->metadata_size, access);
    return result;
}

int gr_creation_match(const struct gr_creation *creation, const struct gpuring *ring)
{
    const struct gpuring_options *options = &creation->options;
    const struct gr_shape *found = &ring->files.control.shape;
    struct gr_shape wanted = wanted_shape(creation, &ring->gpu);

    if (found->memory_kind == wanted.memory_kind && found->stages == wanted.stages &&
        ring->dir.group == creation->group && found->slot_size >= wanted.slot_size &&
        found->metadata_size >= options->metadata_size &&
        (!options->slots || found->slots == wanted.slots) &&
        (!options->gpu || !needs_cuda(options) ||
         memcmp(found->gpu_uuid, wanted.gpu_uuid, sizeof wanted.gpu_uuid) == 0))
        return 0;
    return gr_fail(EEXIST,
                   "ring '%s' exists with %s; asked for %s: replace it, or use another name",
                   ring->dir.name, describe(found, ring->dir.group).text,
                   describe(&wanted, creation->group).text);
}

static int build_on_gpu(struct gr_shared_files *files, struct gpuring *ring, uint64_t *size)
{
    if (ring->flags & GPURING_NO_CUDA)
        return gr_fail(EINVAL, "a device ring cannot be created with GPURING_NO_CUDA");
    int error = gr_context_bind(&ring->gpu);
    int entered = error ? error : gr_context_enter(&ring->gpu);
    if (entered < 0)
        return entered;
    int fd = gr_device_memory_create(&ring->gpu, size);
    gr_context_leave(entered);
    if (fd < 0)
        return fd;
    files->memory_fd = fd;
    return 0;
}

int gr_creation_build(struct gr_creation *creation, struct gpuring *ring)
{
    struct gr_shape shape = wanted_shape(creation, &ring->gpu);
    struct gr_shared_files *files = &creation->built;

    if (files->block)
        return 0;
    int error = shape.memory_kind == GPURING_MEMORY_HOST
                    ? gr_shared_files_create_host_memory(files, shape.memory_size)
                    : build_on_gpu(files, ring, &shape.memory_size);
    if (error)
        return error;
    shape.ring_id = gr_random_id();
    shape.created_ns = gr_now();
    error = gr_shared_files_create_control(files, &shape, ring->listener.id);
    GR_STEP(CREATE_ALLOCATED);
    return error;
}
