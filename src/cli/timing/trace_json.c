#include "timing/trace_json.h"

#include "media/clock.h"
#include "timing/spans.h"

#include <stdlib.h>

/* Above every pid, since viewers take a track for a thread. */
#define FIRST_TRACK (1U << 23)
/* Viewers round times, so slices stay this far apart, and arrows this far inside them. */
#define MARGIN_NS INT64_C(4)
/* Sets a result's arrow from its parent apart from those between a ring's members. */
#define PARENT_STEP (UINT64_C(1) << 32)

static void put_time(struct json *json, const char *key, int64_t ns)
{
    json_double(json, key, (double)ns / 1e3, 3);
}

static void begin_event(struct json *json, const char *phase, const char *name, int32_t pid,
                        uint32_t track)
{
    json_new_line(json);
    json_begin_object(json, NULL);
    json_string(json, "ph", phase);
    json_string(json, "name", name);
    json_int(json, "pid", pid);
    json_uint(json, "tid", track);
}

static void end_with_args(struct json *json)
{
    json_end_object(json);
    json_end_object(json);
}

static void put_name(struct json *json, const char *what, int32_t pid, uint32_t track,
                     const char *name)
{
    begin_event(json, "M", what, pid, track);
    json_begin_object(json, "args");
    json_string(json, "name", name);
    end_with_args(json);
}

static void put_arrow_end(struct trace_json *trace, const struct arrow_end *end, const char *name)
{
    struct json *json = &trace->json;

    begin_event(json, end->is_head ? "f" : "s", name, end->pid, end->track);
    json_string(json, "cat", "gpuring");
    json_uint(json, "id", trace->arrow_count);
    put_time(json, "ts", end->time_ns);
    if (end->is_head)
        json_string(json, "bp", "e"); /* the slice around it, and not the next */
    json_end_object(json);
}

static void draw_arrow(const struct arrow_end *tail, const struct arrow_end *head, void *context)
{
    struct trace_json *trace = context;

    if (tail->time_ns >= head->time_ns)
        return;
    trace->arrow_count++;
    put_arrow_end(trace, tail, head->name);
    put_arrow_end(trace, head, head->name);
}

void trace_json_begin(struct trace_json *trace, FILE *out)
{
    trace->json.out = out;
    trace->arrows.draw = draw_arrow;
    trace->arrows.context = trace;
    json_begin_array(&trace->json, NULL);
}

void trace_json_end(struct trace_json *trace)
{
    json_end_array(&trace->json);
}

static struct member_tracks *tracks_of(struct trace_json *trace, struct trace_ring *ring,
                                       const struct gpuring_span *span)
{
    struct member_tracks *tracks = &ring->members[span->member];

    if (tracks->joined_ns != span->joined_ns) {
        tracks->joined_ns = span->joined_ns;
        tracks->cpu.count = tracks->gpu.count = 0;
        put_name(&trace->json, "process_name", span->pid, 0, span->label);
    }
    return tracks;
}

static struct lane *add_lane(struct trace_json *trace, const struct trace_ring *ring,
                             const struct gpuring_span *span, struct lanes *lanes, bool on_gpu)
{
    struct lane *more = realloc(lanes->lane, (lanes->count + 1) * sizeof *more);
    char name[RING_NAME_SIZE + sizeof(struct text) + sizeof span->label];

    trace->is_out_of_memory |= !more;
    if (!more)
        return NULL;
    lanes->lane = more;
    struct lane *lane = &more[lanes->count++];
    lane->track = FIRST_TRACK + trace->tracks++;
    struct text role = span->role == GPURING_STAGE ? text_format("stage %u", span->stage)
                                                   : text_format("%s", role_name(span->role));
    snprintf(name, sizeof name, "%s: %s (%.20s)%s", ring->name, span->label, role.chars,
             on_gpu ? " GPU" : "");
    put_name(&trace->json, "thread_name", span->pid, lane->track, name);
    return lane;
}

/* Slices come in order of ending, so the lane that was freed last wastes the least. */
static uint32_t take_track(struct trace_json *trace, struct trace_ring *ring,
                           const struct gpuring_span *span, bool on_gpu, int64_t from_ns,
                           int64_t to_ns)
{
    struct member_tracks *tracks = tracks_of(trace, ring, span);
    struct lanes *lanes = on_gpu ? &tracks->gpu : &tracks->cpu;
    struct lane *best = NULL;

    for (size_t i = 0; i < lanes->count; i++) {
        struct lane *lane = &lanes->lane[i];

        if (lane->free_ns <= from_ns && (!best || lane->free_ns > best->free_ns))
            best = lane;
    }
    best = best ? best : add_lane(trace, ring, span, lanes, on_gpu);
    if (!best)
        return 0;
    best->free_ns = to_ns + MARGIN_NS;
    return best->track;
}

/* Leaves its args open. */
static void begin_slice(struct json *json, const char *name, const struct gpuring_span *span,
                        uint32_t track, int64_t from_ns, int64_t to_ns)
{
    begin_event(json, "X", name, span->pid, track);
    put_time(json, "ts", from_ns);
    put_time(json, "dur", to_ns - from_ns);
    json_begin_object(json, "args");
    if (span->frame.ring)
        json_uint(json, "sequence", span->frame.sequence);
}

static void add_arrows(struct trace_json *trace, const struct trace_ring *ring,
                       const struct gpuring_span *span, uint32_t track, int64_t to_ns)
{
    uint32_t writers = writers_before(span, ring->stages);
    uint64_t parent_step = PARENT_STEP | (uint32_t)span->pid;
    int64_t start_ns = span->taken_ns + MARGIN_NS, end_ns = to_ns - MARGIN_NS;
    const char *link = span->flags & GPURING_SPAN_GUESSED ? "guess" : "origin";
    struct arrows *arrows = &trace->arrows;
    int32_t pid = span->pid;

    if (writers) {
        arrows_add(arrows, &(struct arrow_end){span->frame, writers, true, "hand-off", pid, track,
                                               start_ns});
        arrows_add(arrows, &(struct arrow_end){span->frame, parent_step, false, NULL, pid, track,
                                               start_ns});
    } else if (span->parent.ring) {
        arrows_add(arrows,
                   &(struct arrow_end){span->parent, parent_step, true, link, pid, track, end_ns});
    }
    if (writers <= ring->stages)
        arrows_add(arrows,
                   &(struct arrow_end){span->frame, writers + 1, false, NULL, pid, track, end_ns});
}

static const char *deed_of(const struct gpuring_span *span, bool on_gpu)
{
    if (span->role == GPURING_PRODUCER)
        return on_gpu ? "GPU write" : "write";
    if (span->role == GPURING_STAGE)
        return on_gpu ? "GPU change" : "change";
    return on_gpu ? "GPU read" : "read";
}

void trace_json_span(struct trace_json *trace, struct trace_ring *ring,
                     const struct gpuring_span *span, const char *origin)
{
    struct json *json = &trace->json;
    bool produces = span->role == GPURING_PRODUCER;
    bool has_waited = produces && span->asked_ns < span->taken_ns - MARGIN_NS;
    int64_t to_ns = span->ended_ns ? span->ended_ns : now_ns();

    if (to_ns < span->taken_ns + 2 * MARGIN_NS)
        to_ns = span->taken_ns + 2 * MARGIN_NS;
    uint32_t track =
        take_track(trace, ring, span, false, has_waited ? span->asked_ns : span->taken_ns, to_ns);
    if (has_waited) {
        begin_slice(json, "back-pressure", span, track, span->asked_ns, span->taken_ns - MARGIN_NS);
        end_with_args(json);
    }
    begin_slice(json, deed_of(span, false), span, track, span->taken_ns, to_ns);
    if (!produces)
        put_time(json, "age_us", span->taken_ns - span->published_ns);
    if (span->origin.ring) {
        json_string(json, "origin_ring", origin ? origin : text_ring_id(span->origin.ring).chars);
        json_uint(json, "origin_sequence", span->origin.sequence);
    }
    if (span->flags & GPURING_SPAN_CANCELLED)
        json_bool(json, "cancelled", true);
    if (span->flags & GPURING_SPAN_DIED)
        json_bool(json, "died", true);
    if (!span->ended_ns)
        json_bool(json, "unfinished", true);
    end_with_args(json);
    if (span->frame.ring)
        add_arrows(trace, ring, span, track, to_ns);
}

void trace_json_gpu_work(struct trace_json *trace, struct trace_ring *ring,
                         const struct gpuring_span *span, int64_t pending_ns, int64_t finished_ns)
{
    uint32_t track = take_track(trace, ring, span, true, span->ended_ns, pending_ns);

    begin_slice(&trace->json, deed_of(span, true), span, track, span->ended_ns, pending_ns);
    if (finished_ns)
        put_time(&trace->json, "finished_within_us", finished_ns - pending_ns);
    else
        json_bool(&trace->json, "unfinished", true);
    end_with_args(&trace->json);
}

void trace_json_missed(struct trace_json *trace, const struct trace_ring *ring, uint64_t count)
{
    struct json *json = &trace->json;

    begin_event(json, "i", "missed", 0, 0);
    json_string(json, "s", "g"); /* across all tracks */
    put_time(json, "ts", now_ns());
    json_begin_object(json, "args");
    json_string(json, "ring", ring->name);
    json_uint(json, "holds", count);
    end_with_args(json);
}

void trace_ring_free(struct trace_ring *ring)
{
    for (int i = 0; i < GPURING_MAX_MEMBERS; i++) {
        free(ring->members[i].cpu.lane);
        free(ring->members[i].gpu.lane);
    }
}
