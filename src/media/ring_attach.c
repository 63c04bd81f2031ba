#include "media/ring_attach.h"

#include "media/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

enum media_result ring_options_check(struct media_context *context,
                                     const struct ring_options *given)
{
    if (given->gpu && given->memory == MEMORY_HOST)
        return media_fail_usage(context, "--gpu does not go with --memory host");
    if (given->max_slot_size && given->slot_size > given->max_slot_size)
        return media_fail_usage(context, "--slot-size is more than --max-slot-size");
    return MEDIA_OK;
}

enum media_result ring_check_frame_size(struct media_context *context,
                                        const struct ring_options *given, uint64_t size)
{
    if (given->max_slot_size && size > given->max_slot_size)
        return media_fail(context, "a frame takes %s, more than --max-slot-size",
                          text_count(size, "byte").chars);
    return MEDIA_OK;
}

enum media_result ring_check(struct media_context *context, int result)
{
    if (result == -ECANCELED)
        return MEDIA_END;

    enum media_result status = media_check(context, result);
    return result == -ETIMEDOUT ? MEDIA_TIMEOUT : status;
}

static void say_why_host(struct media_context *context)
{
    struct gpuring_gpu_info gpu = {.struct_size = sizeof gpu};
    char reason[GPURING_ERROR_SIZE];

    snprintf(reason, sizeof reason, "%s", gpuring_error());
    gpuring_probe(NULL, &gpu);
    media_say(context, MEDIA_MEMORY, "using host memory: %s%s", reason,
              gpu.memory_total && !gpu.stream_ops ? " (the tool's option is --sync-streams)" : "");
}

static void say_memory_chosen(struct media_context *context, const char *name, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    gpuring_get_status(ring, &status);
    gpuring_describe_memory(ring, &memory);
    bool on_device = memory.kind == GPURING_MEMORY_DEVICE;
    if (status.origin != GPURING_CREATED)
        media_say(context, MEDIA_EVENT, "using %s memory, as the existing ring '%s' does",
                  on_device ? "device" : "host", name);
    else if (on_device)
        media_say(context, MEDIA_MEMORY, "using device memory: %s can share it", status.gpu_name);
    else
        say_why_host(context);
}

static void say_who_shares(struct media_context *context, const char *name, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status, .unix_group = UINT32_MAX};

    gpuring_get_status(ring, &status);
    if (status.unix_group != UINT32_MAX)
        media_say(context, MEDIA_EVENT, "the existing ring '%s' is shared with Unix group %u", name,
                  status.unix_group);
}

enum media_result ring_attach(struct media_context *context, struct ring_request *request,
                              struct gpuring **ring)
{
    const struct ring_options *given = &request->given;
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = GPURING_GROW | GPURING_INHERIT | (given->sync_streams ? GPURING_SYNC_STREAMS : 0) |
                 (given->replace ? GPURING_REPLACE : 0) |
                 (request->needs_no_context ? GPURING_NO_CONTEXT : 0) |
                 (given->slot_size ? 0 : GPURING_PAD_SLOTS) |
                 (given->memory == MEMORY_AUTO ? GPURING_AUTO_MEMORY : 0),
        .interrupt = request->interrupt,
        .slot_size = MAX(given->slot_size, request->frame_size),
        .max_slot_size = given->max_slot_size,
        .slots = (uint32_t)given->slots,
        .stages = (uint32_t)given->stages,
        .metadata_size = request->metadata_size,
        .memory = given->memory == MEMORY_HOST ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE,
        .gpu = given->gpu,
        .unix_group = given->unix_group,
    };

    request->error = -EINVAL;
    if (ring_options_check(context, given))
        return MEDIA_USAGE;
    if (ring_check_frame_size(context, given, request->frame_size))
        return MEDIA_ERROR;

    request->error = gpuring_create(request->name, &options, ring);
    if (request->error == -EEXIST)
        return media_fail(context,
                          "%s; add --replace to supersede that ring, and readers with --follow "
                          "move to the new one",
                          gpuring_error());
    if (!request->error && given->memory == MEMORY_AUTO && !given->gpu && !request->quiet)
        say_memory_chosen(context, request->name, *ring);
    if (!request->error && !given->unix_group)
        say_who_shares(context, request->name, *ring);
    return ring_check(context, request->error);
}
