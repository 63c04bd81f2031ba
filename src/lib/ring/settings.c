#include "ring/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cuda/probe.h"

static int check_limit(const char *what, uint64_t value, uint64_t limit)
{
    if (value > limit)
        return gr_fail(EINVAL, "%s is %" PRIu64 ", and the limit is %" PRIu64, what, value, limit);
    return 0;
}

static bool needs_cuda(const struct gr_settings *settings)
{
    return settings->memory == GPURING_MEMORY_DEVICE && !(settings->given.flags & GPURING_NO_CUDA);
}

static bool leaves_memory_open(const struct gpuring_options *options)
{
    return options->flags & GPURING_AUTO_MEMORY && !options->gpu;
}

static uint32_t or_else(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

static uint64_t growth_limit(const struct gpuring_options *options)
{
    return options->max_slot_size ? options->max_slot_size : GPURING_MAX_SLOT_SIZE;
}

int gr_settings_init(struct gr_settings *settings, const struct gpuring_options *options,
                     struct gpuring *ring)
{
    *settings = (struct gr_settings){
        .given = *options,
        .memory_is_chosen = !leaves_memory_open(options),
        .memory = options->flags & GPURING_AUTO_MEMORY ? GPURING_MEMORY_DEVICE : options->memory,
        .slots = or_else(options->slots, GPURING_DEFAULT_SLOTS),
        .stages = options->stages,
        .metadata_size = or_else(options->metadata_size, GPURING_DEFAULT_METADATA),
    };
    if (options->flags & GPURING_OBSERVE)
        return gr_fail(EINVAL, "an observer only opens a ring: not GPURING_OBSERVE");
    if (options->max_slot_size && options->slot_size && !(options->flags & GPURING_GROW))
        return gr_fail(EINVAL, "max_slot_size is for a ring that grows: add GPURING_GROW");
    if (check_limit("max_slot_size", options->max_slot_size, GPURING_MAX_SLOT_SIZE) ||
        check_limit("slot_size", options->slot_size, growth_limit(options)) ||
        check_limit("the number of slots", options->slots, GPURING_MAX_SLOTS) ||
        check_limit("the number of stages", options->stages, GPURING_MAX_STAGES) ||
        check_limit("metadata_size", options->metadata_size, GPURING_MAX_METADATA) ||
        check_limit("the memory kind", options->memory, GPURING_MEMORY_HOST))
        return -EINVAL;

    int error = gr_ring_dir_find_group(options->unix_group, &settings->given_group);
    settings->group = settings->given_group;
    if (error || !settings->memory_is_chosen || !needs_cuda(settings))
        return error;
    return gr_gpu_find(&ring->gpu, options->gpu);
}

/* The context that the probe makes is kept for the ring, since each costs half a second. */
static int try_gpu(struct gpuring *ring)
{
    struct gpuring_gpu_info info = {0};

    if (ring->flags & GPURING_NO_CUDA)
        return gr_fail(ENODEV, "GPURING_NO_CUDA is set");
    if (ring->flags & GPURING_NO_CONTEXT)
        return gr_probe_without_context(&ring->gpu, NULL, &info);
    int error = gr_probe(&ring->gpu, NULL, &info);
    bool only_lacks_stream_ops = info.memory_total && !info.stream_ops;
    return only_lacks_stream_ops && ring->flags & GPURING_SYNC_STREAMS ? 0 : error;
}

void gr_settings_choose_memory(struct gr_settings *settings, struct gpuring *ring)
{
    settings->memory_is_chosen = true;
    if (try_gpu(ring) == 0)
        return;
    gr_error_save(&settings->why_host);
    gr_context_unbind(&ring->gpu);
    settings->memory = GPURING_MEMORY_HOST;
}

uint64_t gr_settings_slot_size(const struct gr_settings *settings)
{
    const struct gpuring_options *given = &settings->given;
    uint64_t size = given->slot_size ? given->slot_size : GR_SLOT_ALIGN;

    if (settings->memory == GPURING_MEMORY_DEVICE && given->flags & GPURING_PAD_SLOTS &&
        size < GPURING_SMALLEST_UPLOAD)
        size = GPURING_SMALLEST_UPLOAD;
    return size < growth_limit(given) ? size : growth_limit(given);
}

struct gr_shape gr_settings_shape(const struct gr_settings *settings, const struct gr_gpu *gpu)
{
    bool grows = !settings->given.slot_size || settings->given.flags & GPURING_GROW;
    struct gr_shape shape = {
        .max_slot_size = grows ? growth_limit(&settings->given) : gr_settings_slot_size(settings),
        .grows = grows,
        .slots = settings->slots,
        .stages = settings->stages,
        .metadata_size = settings->metadata_size,
        .memory_kind = settings->memory,
    };

    if (settings->memory == GPURING_MEMORY_DEVICE) {
        memcpy(shape.gpu_uuid, &gpu->uuid, sizeof shape.gpu_uuid);
        memcpy(shape.gpu_name, gpu->name, sizeof shape.gpu_name);
    }
    return shape;
}

struct shape_text {
    char text[220];
};

static struct shape_text describe(const struct gr_shape *shape, const char *gpu, gid_t group)
{
    bool on_host = shape->memory_kind == GPURING_MEMORY_HOST;
    struct shape_text result;
    char access[24] = "private";

    if (group != GR_NO_GROUP)
        (void)snprintf(access, sizeof access, "Unix group %u", group);
    (void)snprintf(result.text, sizeof result.text,
                   "%u slots of %s%" PRIu64 " bytes in %s memory%s%s, %u stages, %u bytes of "
                   "metadata, %s",
                   shape->slots, shape->grows ? "up to " : "", shape->max_slot_size,
                   on_host ? "host" : "device", on_host || !*gpu ? "" : " on ", on_host ? "" : gpu,
                   shape->stages, shape->metadata_size, access);
    return result;
}

/* Frames must not slip past a ring's stages because a newcomer did not mention them. Nor must a
 * replacement lock its readers out, or move to a GPU that they may not see. */
static void inherit(struct gr_settings *settings, const struct gr_shape *existing, gid_t group)
{
    const struct gpuring_options *given = &settings->given;

    settings->slots = or_else(given->slots, existing->slots);
    settings->stages = or_else(given->stages, existing->stages);
    settings->metadata_size = or_else(given->metadata_size, existing->metadata_size);
    settings->group = given->unix_group ? settings->given_group : group;
    if (!given->gpu && existing->memory_kind == GPURING_MEMORY_DEVICE)
        settings->inherited_gpu = gr_uuid_text(existing->gpu_uuid);
}

int gr_settings_match(struct gr_settings *settings, const struct gpuring *ring,
                      const struct gr_shape *existing)
{
    const struct gpuring_options *given = &settings->given;

    if (leaves_memory_open(given)) {
        settings->memory = existing->memory_kind;
        settings->memory_is_chosen = true;
        settings->why_host.text[0] = '\0';
    }
    if (given->flags & GPURING_INHERIT)
        inherit(settings, existing, ring->dir.group);

    struct gr_shape wanted = gr_settings_shape(settings, &ring->gpu);
    if (existing->memory_kind == wanted.memory_kind && existing->stages == wanted.stages &&
        ring->dir.group == settings->group && existing->max_slot_size >= given->slot_size &&
        existing->metadata_size >= given->metadata_size &&
        (!given->slots || existing->slots == given->slots) &&
        (!given->gpu || !needs_cuda(settings) ||
         memcmp(existing->gpu_uuid, wanted.gpu_uuid, sizeof wanted.gpu_uuid) == 0))
        return 0;

    if (existing->grows && existing->max_slot_size < given->slot_size)
        return gr_fail(EEXIST,
                       "ring '%s' grows only to slots of %" PRIu64 " bytes, and %" PRIu64
                       " are needed: replace it, or use another name",
                       ring->dir.name, existing->max_slot_size, given->slot_size);
    struct gr_uuid_text gpu = settings->inherited_gpu;
    if (!*gpu.text && *ring->gpu.name)
        gpu = gr_uuid_text(wanted.gpu_uuid);
    return gr_fail(EEXIST,
                   "ring '%s' exists with %s; asked for %s: replace it, or use another name",
                   ring->dir.name,
                   describe(existing, gr_uuid_text(existing->gpu_uuid).text, ring->dir.group).text,
                   describe(&wanted, gpu.text, settings->group).text);
}
