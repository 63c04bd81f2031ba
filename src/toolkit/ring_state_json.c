/* Scripts rely on these fields: add to them, and never rename one. */
#include "toolkit/ring_state_json.h"

#include "toolkit/ring_query.h"

#define RATE_DECIMALS 3

static void put_optional(struct json *json, const char *key, bool known, uint64_t value)
{
    if (known)
        json_uint(json, key, value);
    else
        json_null(json, key);
}

static uint64_t age_ns(const struct ring_state *state, const struct gpuring_slot_info *slot)
{
    return (uint64_t)state->time_ns - (uint64_t)slot->publish_time_ns;
}

void json_content(struct json *json, const struct gpuring_desc *desc, uint64_t used)
{
    json_uint(json, "bytes", used);
    if (desc->content == GPURING_IMAGE) {
        json_string(json, "content", "image");
        json_string(json, "format", gpuring_format_name(desc->image.format));
        json_uint(json, "width", desc->image.width);
        json_uint(json, "height", desc->image.height);
        json_string(json, "orientation", orientation_name(desc->image.orientation));
    } else if (desc->content == GPURING_TENSOR) {
        json_string(json, "content", "tensor");
        json_string(json, "dtype", text_dtype(&desc->tensor).chars);
        json_begin_array(json, "shape");
        for (uint32_t i = 0; i < desc->tensor.ndim && i < GPURING_MAX_DIMS; i++)
            json_int(json, NULL, desc->tensor.shape[i]);
        json_end_array(json);
    } else {
        json_string(json, "content", "bytes");
    }
}

static void put_newest(struct json *json, const struct ring_state *state)
{
    json_begin_object(json, "newest");
    json_uint(json, "sequence", state->newest->sequence);
    json_uint(json, "age_ns", age_ns(state, state->newest));
    json_content(json, &state->newest->desc, state->newest->used);
    json_begin_array(json, "parts");
    for (uint32_t i = 0; i < state->part_count; i++) {
        const struct gpuring_part *part = &state->parts[i];

        json_begin_object(json, NULL);
        json_uint(json, "offset", part->offset);
        json_string(json, "name", part->name);
        json_content(json, &part->desc, part->used);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_stall(struct json *json, const struct ring_state *state)
{
    bool held_up = ring_is_held_up(state);

    json_bool(json, "held_up", held_up);
    json_begin_array(json, "held_up_by");
    for (uint32_t i = 0; held_up && i < state->member_count; i++) {
        if (state->members[i].info.blocking)
            json_uint(json, NULL, state->members[i].info.id);
    }
    json_end_array(json);
    put_optional(json, "absent_stage", held_up && state->status.absent_stage >= 0,
                 (uint64_t)state->status.absent_stage);
    json_begin_array(json, "absent_groups");
    for (uint32_t i = 0; held_up && i < state->member_count; i++) {
        if (state->members[i].info.blocking && state->members[i].info.absent)
            json_string(json, NULL, state->members[i].info.group);
    }
    json_end_array(json);
}

static void put_source(struct json *json, const struct member_state *member)
{
    const struct gpuring_source_info *source = &member->source;

    json_begin_object(json, NULL);
    json_uint(json, "producer", member->info.id);
    json_string(json, "state", source_state_name(source->state));
    json_string(json, "decoder", decoder_name(source->decoder));
    json_string(json, "decoder_api", decoder_api_name(source->decoder_api));
    put_optional(json, "width", source->width, source->width);
    put_optional(json, "height", source->height, source->height);
    json_double(json, "rate", source->rate, RATE_DECIMALS);
    json_uint(json, "dropped", member->info.dropped);
    json_uint(json, "reconnections", source->reconnections);
    json_end_object(json);
}

static void put_summary(struct json *json, const struct ring_state *state)
{
    bool device = state->memory.kind == GPURING_MEMORY_DEVICE;

    json_string(json, "ring_id", text_ring_id(state->status.id).chars);
    json_string(json, "memory", memory_name(state->memory.kind));
    json_string(json, "gpu_name", device ? state->status.gpu_name : NULL);
    json_string(json, "gpu_uuid", device ? text_uuid(state->memory.gpu_uuid).chars : NULL);
    json_uint(json, "size", state->memory.size);
    json_uint(json, "slot_count", state->memory.slots);
    json_uint(json, "slot_size", state->memory.slot_size);
    json_bool(json, "grows", state->memory.grows);
    json_uint(json, "max_slot_size", state->memory.max_slot_size);
    json_uint(json, "generation", state->memory.generation);
    json_uint(json, "stages", state->status.stages);
    json_uint(json, "producers", state->status.producers);
    json_uint(json, "consumers", state->status.consumers);
    json_uint(json, "published", state->status.published);
    json_uint(json, "dropped", state->status.dropped);
    json_double(json, "rate", state->rate, RATE_DECIMALS);
    json_string(json, "state", ring_state_name(state));
    put_stall(json, state);
    if (state->newest)
        put_newest(json, state);
    else
        json_null(json, "newest");
    json_begin_array(json, "sources");
    for (uint32_t i = 0; i < state->member_count; i++) {
        if (state->members[i].source.state)
            put_source(json, &state->members[i]);
    }
    json_end_array(json);
}

static void put_histogram(struct json *json, const char *key,
                          const struct gpuring_histogram *histogram)
{
    json_begin_object(json, key);
    json_uint(json, "count", histogram->count);
    json_uint(json, "sum_ns", histogram->sum_ns);
    json_int(json, "p50_ns", histogram_quantile(histogram, 0.5));
    json_int(json, "p99_ns", histogram_quantile(histogram, 0.99));
    json_uint(json, "max_ns", histogram->max_ns);
    json_begin_array(json, "buckets");
    for (uint32_t i = 0; i < GPURING_HISTOGRAM_BUCKETS; i++) {
        if (!histogram->buckets[i])
            continue;
        json_begin_array(json, NULL);
        put_optional(json, NULL, i + 1 < GPURING_HISTOGRAM_BUCKETS,
                     (uint64_t)gpuring_bucket_end(i));
        json_uint(json, NULL, histogram->buckets[i]);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_activity(struct json *json, const struct ring_state *state,
                         const struct member_state *member)
{
    const struct gpuring_activity *activity = member->activity;

    json_begin_object(json, "activity");
    json_uint(json, "frames", activity->holds.count);
    json_uint(json, "cancelled", activity->cancelled);
    json_int(json, "waiting_ns", time_since(state, activity->waiting_since_ns));
    json_int(json, "holding_ns", time_since(state, activity->holding_since_ns));
    put_histogram(json, "waits", &activity->waits);
    put_histogram(json, "holds", &activity->holds);
    if (member->info.role != GPURING_PRODUCER)
        put_histogram(json, "delays", &activity->delays);
    json_end_object(json);
}

static void put_member(struct json *json, const struct ring_state *state, uint32_t index)
{
    const struct gpuring_member_info *info = &state->members[index].info;

    json_uint(json, "id", info->id);
    json_string(json, "kind", role_name(info->role));
    json_string(json, "group", info->role == GPURING_WORKER ? info->group : NULL);
    put_optional(json, "stage", info->role == GPURING_STAGE, info->stage);
    json_bool(json, "durable", info->durable);
    json_bool(json, "absent", info->absent);
    json_string(json, "process", info->absent ? NULL : info->process);
    json_string(json, "label", info->absent ? NULL : info->label);
    put_optional(json, "pid", !info->absent, (uint32_t)info->pid);
    json_bool(json, "stopped", state->members[index].stopped);
    json_bool(json, "leaving", info->leaving);
    json_bool(json, "observer", info->observer);
    json_uint(json, "holds", info->holds);
    json_uint(json, "max_holds", info->max_holds);
    if (info->role == GPURING_PRODUCER) {
        json_uint(json, "published", info->published);
        json_uint(json, "dropped", info->dropped);
    } else {
        json_uint(json, "lag", member_lag(state, info));
        json_int(json, "delay_ns", member_delay_ns(state, info));
        json_uint(json, "received", info->received);
        json_uint(json, "skipped", info->skipped);
        json_uint(json, "lost", info->lost);
    }
    if (state->members[index].activity)
        put_activity(json, state, &state->members[index]);
    else
        json_null(json, "activity");
}

static void put_slot(struct json *json, const struct ring_state *state, uint32_t index)
{
    const struct gpuring_slot_info *slot = &state->slots[index];

    json_string(json, "state", slot_state_name(slot->state));
    put_optional(json, "sequence", slot_has_frame(slot), slot->sequence);
    put_optional(json, "age_ns", slot_has_frame(slot), age_ns(state, slot));
    json_begin_array(json, "holders");
    for (uint64_t ids = slot->holders; ids; ids &= ids - 1)
        json_int(json, NULL, __builtin_ctzll(ids));
    json_end_array(json);
}

/* An array with one object on each line. */
static void put_rows(struct json *json, const char *key, const struct ring_state *state,
                     uint32_t count,
                     void (*put)(struct json *, const struct ring_state *, uint32_t))
{
    json_new_line(json);
    json_begin_array(json, key);
    for (uint32_t i = 0; i < count; i++) {
        json_new_line(json);
        json_begin_object(json, NULL);
        put(json, state, i);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_ring_state(struct json *json, const struct ring_state *state, enum ring_detail detail)
{
    json_begin_object(json, NULL);
    json_string(json, "name", state->name);
    if (detail == RING_FOR_PAGE)
        json_uint(json, "id", state->id);
    if (state->result < 0)
        json_string(json, "error", state->error);
    else
        put_summary(json, state);
    if (state->result == 0 && detail != RING_FOR_LS)
        put_rows(json, "members", state, state->member_count, put_member);
    if (state->result == 0 && detail == RING_FOR_STAT)
        put_rows(json, "slots", state, state->memory.slots, put_slot);
    json_end_object(json);
}

void json_ring_states(struct json *json, const char *key, const struct ring_states *states,
                      enum ring_detail detail)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < states->count; i++) {
        if (i)
            json_new_line(json);
        json_ring_state(json, &states->rings[i], detail);
    }
    json_end_array(json);
}
