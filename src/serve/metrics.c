/* Dashboards rely on these names: add to them, and never rename one. No label has a pid, or any
 * text of another process's but the ring's name, so the number of series is bounded. */
#include "serve/metrics.h"

#include "media/clock.h"
#include "toolkit/ring_query.h"

#include <string.h>

/* One family's turn at one ring. */
struct scope {
    FILE *out;
    const char *name;
    const struct ring_state *ring;
};

/* A name is valid UTF-8 with no control character, so only these two need an escape. */
static void print_ring_name(FILE *out, const char *name)
{
    for (; *name; name++) {
        if (*name == '"' || *name == '\\')
            fputc('\\', out);
        fputc(*name, out);
    }
}

static void put_labelled(const struct scope *scope, struct text labels, double value)
{
    fprintf(scope->out, "gpuring_%s{ring=\"", scope->name);
    print_ring_name(scope->out, scope->ring->name);
    fprintf(scope->out, "\"%s%s} %.16g\n", labels.chars[0] ? "," : "", labels.chars, value);
}

static void put(const struct scope *scope, double value)
{
    put_labelled(scope, (struct text){""}, value);
}

static double seconds(int64_t ns)
{
    return (double)ns / SECOND;
}

static void up(const struct scope *scope)
{
    put(scope, scope->ring->result == 0);
}

static void memory(const struct scope *scope)
{
    put_labelled(scope, text_format("memory=\"%s\"", memory_name(scope->ring->memory.kind)),
                 (double)scope->ring->memory.size);
}

static void slots(const struct scope *scope)
{
    for (uint32_t state = GPURING_SLOT_EMPTY; state <= GPURING_SLOT_FREE; state++) {
        uint32_t count = 0;

        for (uint32_t i = 0; i < scope->ring->memory.slots; i++)
            count += scope->ring->slots[i].state == state;
        put_labelled(scope, text_format("state=\"%s\"", slot_state_name(state)), count);
    }
}

static void producers(const struct scope *scope)
{
    put(scope, scope->ring->status.producers);
}

static void readers(const struct scope *scope)
{
    put(scope, scope->ring->status.consumers);
}

static void published(const struct scope *scope)
{
    put(scope, (double)scope->ring->status.published);
}

static void dropped(const struct scope *scope)
{
    put(scope, (double)scope->ring->status.dropped);
}

static void rate(const struct scope *scope)
{
    put(scope, scope->ring->rate);
}

static void newest_age(const struct scope *scope)
{
    const struct ring_state *ring = scope->ring;

    if (ring->newest)
        put(scope, seconds(ring->time_ns) - seconds(ring->newest->publish_time_ns));
}

static void held_up(const struct scope *scope)
{
    put(scope, ring_is_held_up(scope->ring));
}

static void put_reader(const struct scope *scope, const struct gpuring_member_info *reader,
                       double value)
{
    put_labelled(scope,
                 text_format("member=\"%u\",role=\"%s\"", reader->id, role_name(reader->role)),
                 value);
}

static void received(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, (double)reader->received);
}

static void skipped(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, (double)reader->skipped);
}

static void lost(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, (double)reader->lost);
}

static void lag(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, (double)member_lag(scope->ring, reader));
}

static void delay(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, seconds(member_delay_ns(scope->ring, reader)));
}

static void blocking(const struct scope *scope, const struct gpuring_member_info *reader)
{
    put_reader(scope, reader, ring_is_held_up(scope->ring) && reader->blocking);
}

static void source_state(const struct scope *scope, const struct member_state *producer)
{
    for (uint32_t state = GPURING_SOURCE_CONNECTING; state <= GPURING_SOURCE_RETRYING; state++)
        put_labelled(
            scope,
            text_format("member=\"%u\",state=\"%s\"", producer->info.id, source_state_name(state)),
            producer->source.state == state);
}

static void reconnections(const struct scope *scope, const struct member_state *producer)
{
    put_labelled(scope, text_format("member=\"%u\"", producer->info.id),
                 producer->source.reconnections);
}

/* A name that ends in _total is a counter's. Each family has one of the three functions. */
static const struct family {
    const char *name, *help;
    void (*of_ring)(const struct scope *);
    void (*of_reader)(const struct scope *, const struct gpuring_member_info *);
    void (*of_source)(const struct scope *, const struct member_state *);
} families[] = {
    {"up", "1 if the ring answered. Otherwise it has no other metric.", .of_ring = up},
    {"memory_bytes", "The size of all the slots.", .of_ring = memory},
    {"slots", "Slots in each state.", .of_ring = slots},
    {"producers", "Producers in the ring.", .of_ring = producers},
    {"readers", "Readers, workers and stages in the ring.", .of_ring = readers},
    {"published_frames_total", "Frames published.", .of_ring = published},
    {"dropped_frames_total", "Frames that producers dropped unpublished.", .of_ring = dropped},
    {"frame_rate_hertz", "Frames published each second, lately.", .of_ring = rate},
    {"newest_frame_age_seconds", "Time since a frame was published.", .of_ring = newest_age},
    {"held_up", "1 if a producer would have to wait for a slot.", .of_ring = held_up},
    {"reader_received_frames_total", "Frames taken.", .of_reader = received},
    {"reader_skipped_frames_total", "Frames passed over or overwritten.", .of_reader = skipped},
    {"reader_lost_frames_total", "Frames that a crash spoilt.", .of_reader = lost},
    {"reader_lag_frames", "Frames that it has yet to take or pass over.", .of_reader = lag},
    {"reader_delay_seconds", "The age of the oldest frame that waits for it.", .of_reader = delay},
    {"reader_blocking", "1 if it holds the ring up.", .of_reader = blocking},
    {"source_state", "1 for the state that a camera is in.", .of_source = source_state},
    {"source_reconnections_total", "Times that a camera came back.", .of_source = reconnections},
};

static void print_samples(FILE *out, const struct family *family, const struct ring_state *ring)
{
    const struct scope scope = {out, family->name, ring};

    if (ring->result < 0 && family->of_ring != up)
        return;
    if (family->of_ring)
        family->of_ring(&scope);
    for (uint32_t i = 0; i < ring->member_count; i++) {
        const struct member_state *member = &ring->members[i];

        if (family->of_reader && member->info.role != GPURING_PRODUCER)
            family->of_reader(&scope, &member->info);
        if (family->of_source && member->source.state)
            family->of_source(&scope, member);
    }
}

static void print_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP gpuring_%s %s\n# TYPE gpuring_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

void metrics_print(FILE *out, const struct ring_list *list)
{
    print_heading(out, "rings", "Rings that are reported.");
    fprintf(out, "gpuring_rings %zu\n", list->count);
    print_heading(out, "omitted_rings", "Rings that are beyond the server's limit.");
    fprintf(out, "gpuring_omitted_rings %zu\n", list->omitted);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        print_heading(out, families[i].name, families[i].help);
        for (size_t ring = 0; ring < list->count; ring++)
            print_samples(out, &families[i], list->rings[ring].state);
    }
}
