#include "stream/ring_options.h"

#include "common/console.h"
#include "common/ring_query.h"
#include "common/signals.h"
#include "common/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* For hold and recv --follow to reach a new ring, which a short stream could otherwise take away
 * again before they had seen it. */
#define TIME_TO_MOVE_OVER (500 * MILLISECOND)

struct ring_options given_ring_options;

const struct flag ring_option_flags[] = {
    {"memory", "KIND", "auto (the default), device or host", parse_memory,
     .target = &given_ring_options.memory},
    {"gpu", "GPU", "the GPU to use: a number or GPU-<uuid>", parse_string,
     .target = &given_ring_options.gpu},
    {"slots", "N", "frames that the ring holds (default 10)", parse_number,
     .target = &given_ring_options.slots, .min = 1, .max = 4096},
    {"slot-size", "BYTES", "leave room for frames up to this size, such as 32M", parse_bytes,
     .target = &given_ring_options.slot_size},
    {"stages", "N", "writable stages that each frame passes before readers", parse_number,
     .target = &given_ring_options.stages, .min = 0, .max = 15},
    {"unix-group", "GROUP", "let this Unix group use the ring", parse_string,
     .target = &given_ring_options.unix_group},
    {"replace", NULL, "supersede a ring of this name that does not fit", parse_switch,
     .target = &given_ring_options.replace},
    {"sync-streams", NULL, "for drivers without stream memory operations", parse_switch,
     .target = &given_ring_options.sync_streams},
    {0},
};

/* What the user left unsaid, such as the Unix group, is then as the ring already has it. */
static bool suits(const struct gpuring_options *options, struct gpuring *existing)
{
    struct gpuring_memory memory = memory_of(existing);

    return !options->gpu && !options->unix_group && memory.kind == options->memory &&
           memory.slot_size >= options->slot_size &&
           (!options->slots || memory.slots == options->slots) &&
           status_of(existing).stages == options->stages;
}

static int create(const struct ring_options *given, const char *name,
                  struct gpuring_options options, struct gpuring *existing, struct gpuring **ring)
{
    bool may_join = existing && memory_of(existing).slot_size >= options.slot_size;

    if (options.memory == GPURING_MEMORY_DEVICE && !may_join && !given->slot_size &&
        options.slot_size < SMALLEST_UPLOAD)
        options.slot_size = SMALLEST_UPLOAD;
    if (given->replace)
        options.flags |= GPURING_REPLACE;
    return gpuring_create(name, &options, ring);
}

/* The GPU is probed only after a failure, because a probe costs a CUDA context of its own. It tells
 * a machine that cannot hold rings from a ring that is too large, which must not move quietly. */
static enum status create_in_best_memory(const struct ring_options *given, const char *name,
                                         struct gpuring_options options, struct gpuring **ring)
{
    struct gpuring_gpu_info gpu = {.struct_size = sizeof gpu};
    char cause[1024];
    int result = create(given, name, options, NULL, ring);

    if (result == 0)
        say("using device memory: %s can share it", status_of(*ring).gpu_name);
    if (result == 0 || result == -ECANCELED || result == -ETIMEDOUT)
        return check(result);

    snprintf(cause, sizeof cause, "%s", gpuring_error());
    result = gpuring_probe(NULL, &gpu);
    bool only_lacks_stream_ops = gpu.memory_total && !gpu.stream_ops;
    if (result == 0 || (only_lacks_stream_ops && given->sync_streams))
        return fail("%s", cause);

    say("using host memory: %s%s", gpuring_error(),
        only_lacks_stream_ops ? " (the tool's option is --sync-streams)" : "");
    options.memory = GPURING_MEMORY_HOST;
    return check(create(given, name, options, NULL, ring));
}

/* The number of the group that a ring lets in, or "". Its directory is shared with that group. */
static struct text unix_group_of(const char *name)
{
    char path[PATH_MAX];
    struct stat info;

    snprintf(path, sizeof path, "%s/gpuring.%s", ring_directory(), name);
    if (lstat(path, &info) < 0 || (info.st_mode & 0777) != 0770)
        return (struct text){""};
    return text_format("%u", (unsigned)info.st_gid);
}

static enum status join_or_replace(const struct ring_options *given, const char *name,
                                   struct gpuring_options options, struct gpuring *existing,
                                   struct gpuring **ring)
{
    if (given->memory == MEMORY_AUTO && !given->gpu) {
        options.memory = memory_of(existing).kind;
        say("using %s memory, as the existing ring '%s' does", memory_name(options.memory), name);
    }
    /* Frames must not slip past a ring's stages just because this command did not mention them. */
    if (!given->stages)
        options.stages = status_of(existing).stages;
    if (suits(&options, existing))
        return check(gpuring_open(name, &options, 0, ring));

    /* Nor must a replacement lock its readers out, or move to a GPU that they may not see. */
    struct gpuring_memory memory = memory_of(existing);
    struct text gpu = text_uuid(memory.gpu_uuid), group = unix_group_of(name);
    if (!options.slots)
        options.slots = memory.slots;
    if (!options.gpu && options.memory == GPURING_MEMORY_DEVICE && memory.kind == options.memory)
        options.gpu = gpu.chars;
    if (!options.unix_group && *group.chars)
        options.unix_group = group.chars;

    int result = create(given, name, options, existing, ring);
    enum status status = check(result);
    if (result == -EEXIST)
        say("add --replace to supersede that ring; readers with --follow move to the new one");
    if (result == 0 && status_of(existing).replaced)
        sleep_for(TIME_TO_MOVE_OVER);
    return status;
}

enum status ring_options_attach(const struct ring_options *given, const char *name,
                                uint64_t frame_size, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = given->sync_streams ? GPURING_SYNC_STREAMS : 0,
        .interrupt = &stop_requested,
        .slot_size = given->slot_size ? given->slot_size : frame_size,
        .slots = (uint32_t)given->slots,
        .stages = (uint32_t)given->stages,
        .memory = given->memory == MEMORY_HOST ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE,
        .gpu = given->gpu,
        .unix_group = given->unix_group,
    };
    struct gpuring *existing;

    if (given->gpu && given->memory == MEMORY_HOST)
        return fail_usage("--gpu does not go with --memory host");
    if (options.slot_size < frame_size)
        return fail("a frame takes %s, more than --slot-size",
                    text_count(frame_size, "byte").chars);

    /* Staying attached keeps the ring that was looked at from going away meanwhile. */
    int result = open_without_cuda(name, 0, &existing);
    if (result == -EINVAL || result == -ECANCELED)
        return check(result);
    if (existing) {
        enum status status = join_or_replace(given, name, options, existing, ring);
        gpuring_close(existing);
        return status;
    }
    if (given->memory == MEMORY_AUTO && !given->gpu)
        return create_in_best_memory(given, name, options, ring);
    return check(create(given, name, options, NULL, ring));
}
