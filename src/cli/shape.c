#include "shape.h"

#include "console.h"
#include "stop.h"
#include "text.h"

#include <errno.h>
#include <stdlib.h>

/* For hold and recv --follow to reach a new ring, which a short stream could otherwise take away
 * again before they had seen it. */
#define TIME_TO_MOVE_OVER (500 * MILLISECOND)

struct shape given_shape;

const struct flag shape_flags[] = {
    {"memory", "KIND", "auto (the default), device or host", parse_memory,
     .target = &given_shape.memory},
    {"gpu", "GPU", "the GPU to use: a number or GPU-<uuid>", parse_string,
     .target = &given_shape.gpu},
    {"slots", "N", "frames that the ring holds (default 10)", parse_number,
     .target = &given_shape.slots, .min = 1, .max = 4096},
    {"slot-size", "BYTES", "leave room for frames up to this size, such as 32M", parse_bytes,
     .target = &given_shape.slot_size},
    {"stages", "N", "writable stages that each frame passes before readers", parse_number,
     .target = &given_shape.stages, .min = 0, .max = 15},
    {"unix-group", "GROUP", "let this Unix group use the ring", parse_string,
     .target = &given_shape.unix_group},
    {"replace", NULL, "supersede a ring of this name that does not fit", parse_switch,
     .target = &given_shape.replace},
    {"sync-streams", NULL, "for drivers without stream memory operations", parse_switch,
     .target = &given_shape.sync_streams},
    {0},
};

int open_without_cuda(const char *name, int64_t timeout_ns, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .flags = GPURING_NO_CUDA, .interrupt = &stop_requested};

    *ring = NULL;
    return gpuring_open(name, &options, timeout_ns, ring);
}

struct gpuring_memory memory_of(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    gpuring_get_memory(ring, &memory);
    return memory;
}

struct gpuring_status status_of(struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    gpuring_get_status(ring, &status);
    return status;
}

const char *memory_name(uint32_t kind)
{
    return kind == GPURING_MEMORY_HOST ? "host" : "device";
}

const char *ring_directory(void)
{
    const char *directory = getenv("GPURING_DIR");

    return directory && *directory ? directory : "/dev/shm";
}

static uint32_t choose_memory(const struct shape *shape, const char *name, struct gpuring *existing)
{
    struct gpuring_gpu_info gpu = {.struct_size = sizeof gpu};

    if (shape->memory == MEMORY_HOST)
        return GPURING_MEMORY_HOST;
    if (shape->memory == MEMORY_DEVICE || shape->gpu)
        return GPURING_MEMORY_DEVICE;
    if (existing) {
        uint32_t kind = memory_of(existing).kind;
        say("using %s memory, as the existing ring '%s' does", memory_name(kind), name);
        return kind;
    }

    int result = gpuring_probe(NULL, &gpu);
    bool only_lacks_stream_ops = gpu.can_export && !gpu.stream_ops;
    if (result == 0 || (only_lacks_stream_ops && shape->sync_streams)) {
        say("using device memory: GPU %d (%s) can share it", gpu.ordinal, gpu.name);
        return GPURING_MEMORY_DEVICE;
    }
    say("using host memory: %s%s", gpuring_error(),
        only_lacks_stream_ops ? " (the tool's option is --sync-streams)" : "");
    return GPURING_MEMORY_HOST;
}

/* What the user left unsaid, such as the Unix group, is then as the ring already has it. */
static bool suits(const struct shape *shape, const struct gpuring_options *options,
                  struct gpuring *existing)
{
    struct gpuring_memory memory = memory_of(existing);

    return !shape->gpu && !shape->unix_group && memory.kind == options->memory &&
           memory.slot_size >= options->slot_size &&
           (!shape->slots || memory.slots == shape->slots) &&
           status_of(existing).stages == options->stages;
}

enum status shape_attach(const struct shape *shape, const char *name, uint64_t frame_size,
                         struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = shape->sync_streams ? GPURING_SYNC_STREAMS : 0,
        .interrupt = &stop_requested,
        .slot_size = shape->slot_size ? shape->slot_size : frame_size,
        .slots = (uint32_t)shape->slots,
        .stages = (uint32_t)shape->stages,
        .gpu = shape->gpu,
        .unix_group = shape->unix_group,
    };
    struct gpuring *existing;

    if (shape->gpu && shape->memory == MEMORY_HOST)
        return fail_usage("--gpu does not go with --memory host");
    if (options.slot_size < frame_size)
        return fail("a frame takes %s, more than --slot-size",
                    text_count(frame_size, "byte").chars);

    /* Staying attached keeps the ring that was looked at from going away meanwhile. */
    int result = open_without_cuda(name, 0, &existing);
    if (result == -EINVAL || result == -ECANCELED)
        return check(result);
    options.memory = choose_memory(shape, name, existing);
    /* Frames must not slip past a ring's stages just because this command did not mention them. */
    if (existing && !shape->stages)
        options.stages = status_of(existing).stages;

    if (existing && suits(shape, &options, existing)) {
        result = gpuring_open(name, &options, 0, ring);
    } else {
        bool may_join = existing && memory_of(existing).slot_size >= options.slot_size;

        if (options.memory == GPURING_MEMORY_DEVICE && !may_join && !shape->slot_size &&
            options.slot_size < SMALLEST_UPLOAD)
            options.slot_size = SMALLEST_UPLOAD;
        options.flags |= shape->replace ? GPURING_REPLACE : 0;
        result = gpuring_create(name, &options, ring);
    }
    enum status status = check(result);
    if (result == -EEXIST)
        say("add --replace to supersede that ring; readers with --follow move to the new one");
    bool replaced = !status && existing && status_of(existing).replaced;
    gpuring_close(existing);
    if (replaced)
        sleep_for(TIME_TO_MOVE_OVER);
    return status;
}
