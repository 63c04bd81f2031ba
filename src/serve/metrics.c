/* Dashboards rely on these names: add to them, and never rename one. No label has a pid or a
 * process's name, so restarts add no series. */
#include "serve/metrics.h"

#include "media/clock.h"
#include "toolkit/ring_query.h"

#include <string.h>

/* A histogram's buckets end at 16 us, 66 us and so on, up to 17 s. */
#define FIRST_END_NS (INT64_C(1) << 14)
#define LAST_END_NS (INT64_C(1) << 34)
#define END_FACTOR 4

/* Prometheus wants all samples of a metric together. So each pass over the rings prints one metric,
 * and finds the next in order of name. */
struct scrape {
    FILE *out;
    const char *metric, *next, *next_help, *next_type;
    const char *ring; /* this and the labels are those of the samples to come */
    struct text labels;
    const char *member_label; /* or NULL */
};

static bool is_wanted(struct scrape *scrape, const char *name, const char *help, const char *type)
{
    int order = strcmp(name, scrape->metric);

    if (order > 0 && (!scrape->next || strcmp(name, scrape->next) < 0)) {
        scrape->next = name;
        scrape->next_help = help;
        scrape->next_type = type;
    }
    return order == 0;
}

/* A name or a label is valid UTF-8 with no control character, so only these two need an escape. */
static void put_text(FILE *out, const char *before, const char *text)
{
    fprintf(out, "%s=\"", before);
    for (; *text; text++)
        fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    fputc('"', out);
}

/* end is a bucket's, or NULL. */
static void put_sample(const struct scrape *scrape, const char *suffix, const char *end,
                       double value)
{
    FILE *out = scrape->out;

    fprintf(out, "gpuring_%s%s", scrape->metric, suffix);
    if (scrape->ring) {
        put_text(out, "{ring", scrape->ring);
        fputs(scrape->labels.chars, out);
        if (scrape->member_label)
            put_text(out, ",label", scrape->member_label);
        if (end)
            put_text(out, ",le", end);
        fputc('}', out);
    }
    fprintf(out, " %.16g\n", value);
}

static void put(struct scrape *scrape, const char *name, const char *help, double value)
{
    if (is_wanted(scrape, name, help, strstr(name, "_total") ? "counter" : "gauge"))
        put_sample(scrape, "", NULL, value);
}

static void put_histogram(struct scrape *scrape, const char *name, const char *help,
                          const struct gpuring_histogram *histogram)
{
    int64_t end_ns = FIRST_END_NS;
    double count = 0; /* of the buckets, which were not read at the same instant as their total */

    if (!is_wanted(scrape, name, help, "histogram"))
        return;
    for (uint32_t bucket = 0; bucket < GPURING_HISTOGRAM_BUCKETS; bucket++) {
        count += (double)histogram->buckets[bucket];
        if (end_ns <= LAST_END_NS && gpuring_bucket_end(bucket) == end_ns) {
            put_sample(scrape, "_bucket", text_format("%.11g", (double)end_ns / SECOND).chars,
                       count);
            end_ns *= END_FACTOR;
        }
    }
    put_sample(scrape, "_bucket", "+Inf", count);
    put_sample(scrape, "_sum", NULL, (double)histogram->sum_ns / SECOND);
    put_sample(scrape, "_count", NULL, count);
}

static void put_activity(struct scrape *scrape, const struct ring_state *ring,
                         const struct member_state *member)
{
    const struct gpuring_activity *activity = member->activity;

    put(scrape, "member_frames_total", "Its own frames, once given back.",
        (double)activity->holds.count);
    put(scrape, "member_cancelled_frames_total", "Those of them that it cancelled or failed.",
        (double)activity->cancelled);
    put(scrape, "member_waiting_seconds", "How long it has now waited for a slot or a frame.",
        (double)time_since(ring, activity->waiting_since_ns) / SECOND);
    put(scrape, "member_holding_seconds", "How long it has now had its oldest frame.",
        (double)time_since(ring, activity->holding_since_ns) / SECOND);
    put_histogram(scrape, "member_wait_seconds", "Its waits for a slot or a frame.",
                  &activity->waits);
    put_histogram(scrape, "member_hold_seconds", "From getting a frame to giving it back.",
                  &activity->holds);
    if (member->info.role != GPURING_PRODUCER)
        put_histogram(scrape, "member_queue_seconds",
                      "From a frame's publishing to its getting it.", &activity->delays);
}

static void put_member(struct scrape *scrape, const struct ring_state *ring,
                       const struct member_state *member)
{
    scrape->member_label = member->info.label;
    put(scrape, "member_info", "1, with the member's label.", 1);
    if (member->activity)
        put_activity(scrape, ring, member);
    scrape->member_label = NULL;
}

static void put_reader(struct scrape *scrape, const struct ring_state *ring,
                       const struct gpuring_member_info *reader)
{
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
        if (member->info.observer)
            continue;
        scrape->labels = text_format(",member=\"%u\",role=\"%s\"", member->info.id,
                                     role_name(member->info.role));
        if (member->info.role != GPURING_PRODUCER)
            put_reader(scrape, ring, &member->info);
        if (!member->info.absent)
            put_member(scrape, ring, member);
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
                    metric, scrape.next_type);
    }
}
