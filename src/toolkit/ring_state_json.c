/* Scripts rely on these fields: add to them, and never rename one. */
#include "toolkit/ring_state.h"

#include "toolkit/ring_query.h"

#include <inttypes.h>

static void put_string(FILE *out, const char *key, const char *value)
{
    fprintf(out, ", \"%s\": ", key);
    if (value)
        print_json_string(out, value);
    else
        fputs("null", out);
}

static void put_optional(FILE *out, const char *key, bool known, uint64_t value)
{
    if (known)
        fprintf(out, ", \"%s\": %" PRIu64, key, value);
    else
        put_string(out, key, NULL);
}

static void put_number(FILE *out, const char *key, uint64_t value)
{
    put_optional(out, key, true, value);
}

static void put_bool(FILE *out, const char *key, bool value)
{
    fprintf(out, ", \"%s\": %s", key, value ? "true" : "false");
}

static void put_ids(FILE *out, const char *key, uint64_t bits)
{
    fprintf(out, ", \"%s\": [", key);
    for (unsigned id = 0; bits; id++, bits >>= 1) {
        if (bits & 1)
            fprintf(out, "%u%s", id, bits > 1 ? ", " : "");
    }
    fputc(']', out);
}

static uint64_t age_ns(const struct ring_state *state, const struct gpuring_slot_info *slot)
{
    return (uint64_t)state->time_ns - (uint64_t)slot->publish_time_ns;
}

static void put_content(FILE *out, const struct gpuring_desc *desc, uint64_t used)
{
    put_number(out, "bytes", used);
    if (desc->content == GPURING_IMAGE) {
        put_string(out, "content", "image");
        put_string(out, "format", gpuring_format_name(desc->image.format));
        put_number(out, "width", desc->image.width);
        put_number(out, "height", desc->image.height);
        put_string(out, "orientation", orientation_name(desc->image.orientation));
    } else if (desc->content == GPURING_TENSOR) {
        put_string(out, "content", "tensor");
        put_string(out, "dtype", text_dtype(&desc->tensor).chars);
        fputs(", \"shape\": [", out);
        for (uint32_t i = 0; i < desc->tensor.ndim && i < GPURING_MAX_DIMS; i++)
            fprintf(out, "%s%" PRId64, i ? ", " : "", desc->tensor.shape[i]);
        fputc(']', out);
    } else {
        put_string(out, "content", "bytes");
    }
}

static void put_newest(FILE *out, const struct ring_state *state)
{
    const struct gpuring_slot_info *slot = state->newest;

    if (!slot) {
        put_string(out, "newest", NULL);
        return;
    }
    fprintf(out, ", \"newest\": {\"sequence\": %" PRIu64, slot->sequence);
    put_number(out, "age_ns", age_ns(state, slot));
    put_content(out, &slot->desc, slot->used);
    fputs(", \"parts\": [", out);
    for (uint32_t i = 0; i < state->part_count; i++) {
        const struct gpuring_part *part = &state->parts[i];

        fprintf(out, "%s{\"offset\": %" PRIu64, i ? ", " : "", part->offset);
        put_string(out, "name", part->name);
        put_content(out, &part->desc, part->used);
        fputc('}', out);
    }
    fputs("]}", out);
}

static void put_absent_groups(FILE *out, const struct ring_state *state)
{
    const char *separator = "";

    fputs(", \"absent_groups\": [", out);
    for (uint32_t i = 0; ring_state_stalled(state) && i < state->member_count; i++) {
        const struct gpuring_member_info *info = &state->members[i].info;

        if (info->absent && info->blocking) {
            fputs(separator, out);
            print_json_string(out, info->group);
            separator = ", ";
        }
    }
    fputc(']', out);
}

static void put_stall(FILE *out, const struct ring_state *state)
{
    bool stalled = ring_state_stalled(state);
    uint64_t blocking = 0;

    for (uint32_t i = 0; stalled && i < state->member_count; i++) {
        const struct gpuring_member_info *info = &state->members[i].info;
        blocking |= (uint64_t)(info->blocking != 0) << info->id % RING_STATE_MAX_MEMBERS;
    }
    put_bool(out, "held_up", stalled);
    put_ids(out, "held_up_by", blocking);
    put_optional(out, "absent_stage", stalled && state->status.absent_stage >= 0,
                 (uint64_t)state->status.absent_stage);
    put_absent_groups(out, state);
}

static void put_sources(FILE *out, const struct ring_state *state)
{
    const char *separator = "";

    fputs(", \"sources\": [", out);
    for (uint32_t i = 0; i < state->member_count; i++) {
        const struct member_state *member = &state->members[i];
        const struct gpuring_source_info *source = &member->source;

        if (!source->state)
            continue;
        fprintf(out, "%s{\"producer\": %u", separator, member->info.id);
        put_string(out, "state", source_state_name(source->state));
        put_string(out, "decoder", decoder_name(source->decoder));
        put_optional(out, "width", source->width, source->width);
        put_optional(out, "height", source->height, source->height);
        fprintf(out, ", \"rate\": %.3f", source->rate);
        put_number(out, "dropped", member->info.dropped);
        put_number(out, "reconnections", source->reconnections);
        fputc('}', out);
        separator = ", ";
    }
    fputc(']', out);
}

static void put_member(FILE *out, const struct ring_state *state, const struct member_state *member)
{
    const struct gpuring_member_info *info = &member->info;

    fprintf(out, "{\"id\": %u", info->id);
    put_string(out, "kind", role_name(info->role));
    put_string(out, "group", info->role == GPURING_WORKER ? info->group : NULL);
    put_optional(out, "stage", info->role == GPURING_STAGE, info->stage);
    put_bool(out, "durable", info->durable);
    put_bool(out, "absent", info->absent);
    put_string(out, "process", info->absent ? NULL : info->process);
    put_optional(out, "pid", !info->absent, (uint32_t)info->pid);
    put_bool(out, "stopped", member->stopped);
    put_bool(out, "leaving", info->leaving);
    put_number(out, "holds", info->holds);
    put_number(out, "max_holds", info->max_holds);
    if (info->role == GPURING_PRODUCER) {
        put_number(out, "published", info->published);
        put_number(out, "dropped", info->dropped);
    } else {
        put_number(out, "lag", member_lag(state, info));
        put_number(out, "delay_ns", (uint64_t)member_delay_ns(state, info));
        put_number(out, "received", info->received);
        put_number(out, "skipped", info->skipped);
        put_number(out, "lost", info->lost);
    }
    fputc('}', out);
}

static void put_members(FILE *out, const struct ring_state *state)
{
    fputs(",\n \"members\": [", out);
    for (uint32_t i = 0; i < state->member_count; i++) {
        fputs(i ? ",\n  " : "\n  ", out);
        put_member(out, state, &state->members[i]);
    }
    fputc(']', out);
}

static void put_slots(FILE *out, const struct ring_state *state)
{
    fputs(",\n \"slots\": [", out);
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &state->slots[i];

        fprintf(out, "%s\n  {\"state\": \"%s\"", i ? "," : "", slot_state_name(slot->state));
        put_optional(out, "sequence", slot_has_frame(slot), slot->sequence);
        put_optional(out, "age_ns", slot_has_frame(slot), age_ns(state, slot));
        put_ids(out, "holders", slot->holders);
        fputc('}', out);
    }
    fputc(']', out);
}

static void put_summary(FILE *out, const struct ring_state *state)
{
    bool device = state->memory.kind == GPURING_MEMORY_DEVICE;

    put_string(out, "memory", memory_name(state->memory.kind));
    put_string(out, "gpu_name", device ? state->status.gpu_name : NULL);
    put_string(out, "gpu_uuid", device ? text_uuid(state->memory.gpu_uuid).chars : NULL);
    put_number(out, "size", state->memory.size);
    put_number(out, "slot_count", state->memory.slots);
    put_number(out, "slot_size", state->memory.slot_size);
    put_number(out, "stages", state->status.stages);
    put_number(out, "producers", state->status.producers);
    put_number(out, "consumers", state->status.consumers);
    put_number(out, "published", state->status.published);
    put_number(out, "dropped", state->status.dropped);
    fprintf(out, ", \"rate\": %.3f", state->rate);
    put_string(out, "state", ring_state_name(state));
    put_stall(out, state);
    put_newest(out, state);
    put_sources(out, state);
}

static void put_ring(FILE *out, const struct ring_state *state, bool members)
{
    fputs("\"name\": ", out);
    print_json_string(out, state->name);
    if (state->result < 0)
        put_string(out, "error", state->error);
    else
        put_summary(out, state);
    if (state->result == 0 && members)
        put_members(out, state);
}

void ring_state_print_json_fields(FILE *out, const struct ring_state *state)
{
    put_ring(out, state, true);
}

void ring_state_print_json(FILE *out, const struct ring_state *state, bool detail)
{
    fputc('{', out);
    put_ring(out, state, detail);
    if (state->result == 0 && detail)
        put_slots(out, state);
    fputc('}', out);
}
