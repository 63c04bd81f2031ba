/* Being attached is all it takes to keep a ring alive. So hold is not a reader: it takes no slot,
 * slows nobody and does not count for --wait-consumers. */
#include "commands/commands.h"
#include "media/picture.h"
#include "toolkit/console.h"
#include "toolkit/ring_options.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"
#include "toolkit/text.h"

#include <errno.h>

#define REPLACEMENT_CHECK_PERIOD (100 * MILLISECOND)

static const struct gpuring_options without_cuda = {
    .struct_size = sizeof without_cuda, .flags = GPURING_NO_CUDA, .interrupt = STOP_FLAG};
static uint32_t format;
static struct dimensions size;

static const struct flag flags[] = {
    {"size", "WxH", "create the ring, for frames of this size", parse_dimensions, .target = &size},
    {"format", "FORMAT", "and of this pixel format (default yuv420p)", parse_format,
     .target = &format},
    {0},
};

/* Only creating needs CUDA. Swapping handles gives the context's GPU memory back. */
static enum status create(const char *name, struct gpuring **ring)
{
    struct picture picture = {.desc.image = {.width = size.width, .height = size.height}};
    struct gpuring *creator = NULL;
    enum status status = STATUS_OK;

    if (size.width)
        status = check(picture_pack(&picture, format ? format : GPURING_YUV420P));
    if (!status)
        status = ring_options_attach(&given_ring_options, name, picture.size, &creator);
    if (!status)
        status = check(gpuring_open(name, &without_cuda, GPURING_FOREVER, ring));
    gpuring_close(creator);
    return status;
}

static enum status wait_for_ring(const char *name, struct gpuring **ring)
{
    int result = gpuring_open(name, &without_cuda, 0, ring);

    if (result == -ENOENT || result == -ETIMEDOUT) {
        say("waiting for ring '%s'", name);
        result = gpuring_open(name, &without_cuda, GPURING_FOREVER, ring);
    }
    return check(result);
}

static enum status hold_until_replaced(const char *name, struct gpuring *ring)
{
    struct gpuring_memory memory = memory_of(ring);
    enum status status = STATUS_OK;

    say("holding '%s': %s of %s in %s memory", name, text_count(memory.slots, "slot").chars,
        text_bytes(memory.slot_size).chars, memory_name(memory.kind));
    while (!status && !status_of(ring).replaced)
        status = sleep_for(REPLACEMENT_CHECK_PERIOD);
    gpuring_close(ring);
    return status;
}

static enum status run(char **operands)
{
    const struct ring_options *given = &given_ring_options;
    const char *name = operands[0];
    bool creates = size.width || given->slot_size;
    struct gpuring *ring = NULL;

    if (format && !size.width)
        return fail_usage("--format needs --size");
    if (!creates && (given->memory || given->gpu || given->slots || given->stages ||
                     given->unix_group || given->replace))
        return fail_usage("to create the ring, give --size or --slot-size too");

    enum status status = console_never_wait();
    if (!status)
        status = creates ? create(name, &ring) : wait_for_ring(name, &ring);
    while (!status) {
        status = hold_until_replaced(name, ring);
        if (!status)
            status = wait_for_ring(name, &ring);
    }
    return status;
}

const struct command hold_command = {
    .name = "hold",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "keep a ring and its newest frame alive",
    .details = "Keeps the ring NAME and its newest frame alive until it is stopped, whatever\n"
               "happens to producers and readers. With --size or --slot-size it creates the\n"
               "ring; otherwise it waits for it. If the ring is replaced, it holds the new one.\n",
    .examples = "  gpuring hold cam0 &\n"
                "  gpuring hold cam0 --size 3840x2160 --format nv12 --unix-group video\n"
                "  gpuring hold cloud --slot-size 8G --slots 1 --stages 2\n",
    .flags = {flags, ring_option_flags},
    .run = run,
};
