/* Dashboards rely on these names: add to them, and never rename one. No label has a pid, or any
 * text of another process's but the ring's name, so the number of series is bounded. */
#include "serve/metrics.h"

#include "media/clock.h"
#include "toolkit/ring_query.h"

#include <string.h>

/* Prometheus wants all samples of a metric together. So each pass over the rings prints one metric,
 * and finds the next in order of name. */
struct scrape {
    FILE *out;
    const char *metric, *next, *next_help;
    const char *ring; /* this and the labels are those of the samples to come */
    struct text labels;
};

static void put(struct scrape *scrape, const char *name, const char *help, double value)
{
    FILE *out = scrape->out;
    int order = strcmp(name, scrape->metric);

    if (order > 0 && (!scrape->next || strcmp(name, scrape->next) < 0)) {
        scrape->next = name;
        scrape->next_help = help;
    }
    if (order != 0)
        return;
    fprintf(out, "gpuring_%s", name);
    if (scrape->ring) {
        fputs("{ring=\"", out);
        /* A name is valid UTF-8 with no control character, so only these two need an escape. */
        for (const char *at = scrape->ring; *at; at++)
            fprintf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        fprintf(out, "\"%s}", scrape->labels.chars);
    }
    fprintf(out, " %.16g\n", value);
}

static void put_reader(struct scrape *scrape, const struct ring_state *ring,
                       const struct gpuring_member_info *reader)
{
    scrape->labels = text_format(",member=\"%u\",role=\"%s\"", reader->id, role_name(reader->role));
    put(scrape, "reader_received_frames_total", "Frames taken.", (double)reader->received);
    put(scrape, "reader_skipped_frames_total", "Frames passed over or overwritten.",
        (double)reader->skipped);
    put(scrape, "reader_lost_frames_total", "Frames that a crash spoilt.", (double)reader->lost);
    put(scrape, "reader_lag_frames", "Frames that it has yet to take or pass over.",
        (double)member_lag(ring, reader));
    put(scrape, "reader_delay_seconds", "The age of the oldest frame that waits for it.",
        (double)member_delay_ns(ring, reader) / SECOND);
    put(scrape, "reader_blocking", "1 if it holds the ring up.",
        ring_is_held_up(ring) && reader->blocking);
}

static void put_source(struct scrape *scrape, const struct member_state *producer)
{
    for (uint32_t state = GPURING_SOURCE_CONNECTING; state <= GPURING_SOURCE_RETRYING; state++) {
        scrape->labels =
            text_format(",member=\"%u\",state=\"%s\"", producer->info.id, source_state_name(state));
        put(scrape, "source_state", "1 for the state that a camera is in.",
            producer->source.state == state);
    }
    scrape->labels = text_format(",member=\"%u\"", producer->info.id);
    put(scrape, "source_reconnections_total", "Times that a camera came back.",
        producer->source.reconnections);
}

static void put_memory(struct scrape *scrape, const struct ring_state *ring)
{
    scrape->labels = text_format(",memory=\"%s\"", memory_name(ring->memory.kind));
    put(scrape, "memory_bytes", "The size of all the slots.", (double)ring->memory.size);
    for (uint32_t state = GPURING_SLOT_EMPTY; state <= GPURING_SLOT_FREE; state++) {
        uint32_t count = 0;

        for (uint32_t i = 0; i < ring->memory.slots; i++)
            count += ring->slots[i].state == state;
        scrape->labels = text_format(",state=\"%s\"", slot_state_name(state));
        put(scrape, "slots", "Slots in each state.", count);
    }
}

static void put_ring(struct scrape *scrape, const struct ring_state *ring)
{
    const struct gpuring_status *status = &ring->status;

    scrape->ring = ring->name;
    scrape->labels = (struct text){""};
    put(scrape, "up", "1 if the ring answered. Otherwise it has no other metric.",
        ring->result == 0);
    if (ring->result < 0)
        return;
    put(scrape, "producers", "Producers in the ring.", status->producers);
    put(scrape, "readers", "Readers, workers and stages in the ring.", status->consumers);
    put(scrape, "published_frames_total", "Frames published.", (double)status->published);
    put(scrape, "dropped_frames_total", "Frames that producers dropped unpublished.",
        (double)status->dropped);
    put(scrape, "frame_rate_hertz", "Frames published each second, lately.", ring->rate);
    put(scrape, "held_up", "1 if a producer would have to wait for a slot.", ring_is_held_up(ring));
    if (ring->newest)
        put(scrape, "newest_frame_age_seconds", "Time since a frame was published.",
            ((double)ring->time_ns - (double)ring->newest->publish_time_ns) / SECOND);
    put_memory(scrape, ring);
    for (uint32_t i = 0; i < ring->member_count; i++) {
        const struct member_state *member = &ring->members[i];

        /* A preview's reader comes and goes with each picture. */
        if (member->info.role != GPURING_PRODUCER && !member->info.observer)
            put_reader(scrape, ring, &member->info);
        if (member->source.state)
            put_source(scrape, member);
    }
}

void metrics_print(FILE *out, const struct ring_states *states)
{
    for (const char *metric = ""; metric;) {
        struct scrape scrape = {.out = out, .metric = metric};

        put(&scrape, "rings", "Rings that are reported.", (double)states->count);
        put(&scrape, "omitted_rings", "Rings that are beyond the server's limit.",
            (double)states->omitted);
        for (size_t i = 0; i < states->count; i++)
            put_ring(&scrape, &states->rings[i]);
        metric = scrape.next;
        if (metric)
            fprintf(out, "# HELP gpuring_%s %s\n# TYPE gpuring_%s %s\n", metric, scrape.next_help,
                    metric, strstr(metric, "_total") ? "counter" : "gauge");
    }
}
