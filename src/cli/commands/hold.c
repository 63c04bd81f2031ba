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
#include <gpuring_set.h>

static uint32_t format;
static struct dimensions size;

static const struct flag flags[] = {
    {"size", "WxH", "create the ring, for frames of this size", parse_dimensions, .target = &size},
    {"format", "FORMAT", "and of this pixel format (default yuv420p)", parse_format,
     .target = &format},
    {0},
};

static enum status create(const char *name, struct gpuring **ring)
{
    struct picture picture = {.desc.image = {.width = size.width, .height = size.height}};

    if (size.width && check(picture_pack(&picture, format ? format : GPURING_YUV420P)))
        return STATUS_ERROR;
    return ring_options_attach(&given_ring_options, name, picture.size, ring);
}

static enum status report(const struct gpuring_event *event)
{
    if (event->kind == GPURING_EVENT_FAILED && event->error != -ETIMEDOUT)
        return check(event->error);
    if (event->kind != GPURING_EVENT_JOINED) {
        say("waiting for ring '%s'", event->name);
        return STATUS_OK;
    }
    struct gpuring_memory memory = memory_of(event->ring);
    say("holding '%s': %s of %s in %s memory", event->name, text_count(memory.slots, "slot").chars,
        text_bytes(memory.slot_size).chars, memory_name(memory.kind));
    return STATUS_OK;
}

/* Only creating needs CUDA. Closing that handle, once the set has its own, gives the context's GPU
 * memory back. */
static enum status hold(const char *name, struct gpuring *created)
{
    struct gpuring_set_options options = {.struct_size = sizeof options,
                                          .flags = GPURING_SET_EVENTS | GPURING_SET_EXACT_NAMES,
                                          .ring_flags = GPURING_NO_CUDA | GPURING_INTERRUPTIBLE,
                                          .linger_ns = GPURING_FOREVER};
    struct gpuring_set *set = NULL;
    enum status status = check(gpuring_set_new(&name, 1, &options, &set));

    while (!status && !stop_requested) {
        struct gpuring_event event = {.struct_size = sizeof event};
        int result = gpuring_set_next(set, GPURING_FOREVER, &event);

        if (result == 0 && event.kind == GPURING_EVENT_JOINED) {
            gpuring_close(created);
            created = NULL;
        }
        if (result != -EINTR)
            status = result < 0 ? check(result) : report(&event);
    }
    gpuring_set_free(set);
    gpuring_close(created);
    return status;
}

static enum status run(char **operands)
{
    const struct ring_options *given = &given_ring_options;
    const char *name = operands[0];
    bool creates = size.width || given->slot_size || given->max_slot_size || given->memory ||
                   given->gpu || given->slots || given->stages || given->unix_group ||
                   given->replace;
    struct gpuring *ring = NULL;

    if (format && !size.width)
        return fail_usage("--format needs --size");

    enum status status = console_never_wait();
    if (!status && creates)
        status = create(name, &ring);
    return status ? status : hold(name, ring);
}

const struct command hold_command = {
    .name = "hold",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "keep a ring and its newest frame alive",
    .details = "Keeps the ring NAME and its newest frame alive until it is stopped, whatever\n"
               "happens to producers and readers. Given a size, --slots or the like, it creates\n"
               "the ring; otherwise it waits. If the ring is replaced, it holds the new one.\n",
    .examples = "  gpuring hold cam0 &\n"
                "  gpuring hold cam0 --size 3840x2160 --format nv12 --unix-group video\n"
                "  gpuring hold cloud --max-slot-size 8G --slots 1 --stages 2\n",
    .flags = {flags, ring_option_flags},
    .run = run,
};
