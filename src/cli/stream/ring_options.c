#include "stream/ring_options.h"

#include "common/console.h"
#include "common/ring_query.h"
#include "common/signals.h"
#include "common/text.h"

#include <errno.h>
#include <string.h>

/* For hold, and the recv --follow of release 0.1.0, to reach a new ring, which a short stream could
 * otherwise take away again before they had seen it. */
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

static void say_memory_chosen(const char *name, struct gpuring *ring)
{
    struct gpuring_status status = status_of(ring);
    uint32_t kind = memory_of(ring).kind;

    if (status.origin != GPURING_CREATED)
        say("using %s memory, as the existing ring '%s' does", memory_name(kind), name);
    else if (kind == GPURING_MEMORY_DEVICE)
        say("using device memory: %s can share it", status.gpu_name);
    else
        say("using host memory: %s%s", gpuring_error(),
            strstr(gpuring_error(), "GPURING_SYNC_STREAMS")
                ? " (the tool's option is --sync-streams)"
                : "");
}

enum status ring_options_attach(const struct ring_options *given, const char *name,
                                uint64_t frame_size, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = GPURING_INHERIT | (given->sync_streams ? GPURING_SYNC_STREAMS : 0) |
                 (given->replace ? GPURING_REPLACE : 0) |
                 (given->slot_size ? 0 : GPURING_PAD_SLOTS) |
                 (given->memory == MEMORY_AUTO ? GPURING_AUTO_MEMORY : 0),
        .interrupt = &stop_requested,
        .slot_size = given->slot_size ? given->slot_size : frame_size,
        .slots = (uint32_t)given->slots,
        .stages = (uint32_t)given->stages,
        .memory = given->memory == MEMORY_HOST ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE,
        .gpu = given->gpu,
        .unix_group = given->unix_group,
    };
    if (given->gpu && given->memory == MEMORY_HOST)
        return fail_usage("--gpu does not go with --memory host");
    if (options.slot_size < frame_size)
        return fail("a frame takes %s, more than --slot-size",
                    text_count(frame_size, "byte").chars);

    int result = gpuring_create(name, &options, ring);
    enum status status = check(result);
    if (result == -EEXIST)
        say("add --replace to supersede that ring; readers with --follow move to the new one");
    if (result < 0)
        return status;
    if (given->memory == MEMORY_AUTO && !given->gpu)
        say_memory_chosen(name, *ring);
    if (status_of(*ring).origin == GPURING_REPLACED_ANOTHER)
        sleep_for(TIME_TO_MOVE_OVER);
    return STATUS_OK;
}
