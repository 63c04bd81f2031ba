/* One thread does it all. A GPU's store wakes nobody, so it spins while members use fences. */
#include "timing/tracer.h"

#include "timing/trace_json.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <gpuring_set.h>
#include <sched.h>
#include <stdlib.h>

#define SPIN_AFTER_FENCE (5 * SECOND)
#define LONGEST_START SECOND
#define NAP MILLISECOND
#define RING_PERIOD (5 * MILLISECOND)
#define WRITE_PERIOD (100 * MILLISECOND)
#define WRITE_SIZE 8192
#define SPANS_IN_A_TURN 64
#define SPANS_IN_LAST_TURN (256 * GPURING_MAX_MEMBERS)
#define MOST_FENCES 8192

struct traced_ring {
    struct gpuring *handle; /* NULL while the set is not in it */
    uint64_t id;
    struct gpuring_span_cursor cursor;
    uint64_t members_seen;
    bool has_failed;
    struct trace_ring tracks;
};

struct fence {
    struct traced_ring *ring;
    struct gpuring_span span;
    int64_t pending_ns; /* when it was last seen so */
};

struct tracer {
    struct output *output;
    struct trace_counts *counts;
    enum status status;
    int64_t began_ns, last_fence_ns, written_ns;
    struct gpuring_set *set;
    size_t ring_count, fence_count;
    struct traced_ring *rings[GPURING_SET_MAX_RINGS];
    struct fence fences[MOST_FENCES];

    /* Whole events are collected here, so that a tracer which is killed leaves no part of one. */
    FILE *buffer;
    char *bytes;
    size_t size;
    struct trace_json trace;
};

static void write_out(struct tracer *tracer)
{
    struct output *output = tracer->output;

    if (!tracer->status && (fflush(tracer->buffer) || tracer->trace.is_out_of_memory))
        tracer->status = fail("out of memory");
    if (!tracer->status && tracer->size)
        tracer->status =
            check_media(output->context, output_write_bytes(output, tracer->bytes, tracer->size));
    rewind(tracer->buffer);
    tracer->written_ns = now_ns();
}

/* Gives up on those of a ring that is closing. */
static void look_at_fences(struct tracer *tracer, const struct traced_ring *closing)
{
    size_t kept = 0;

    for (size_t i = 0; i < tracer->fence_count; i++) {
        struct fence *fence = &tracer->fences[i];
        int64_t before_ns = now_ns();
        bool is_pending = gpuring_verify_span(fence->ring->handle, &fence->span) < 0;

        fence->pending_ns = is_pending ? before_ns : fence->pending_ns;
        if (!is_pending || fence->ring == closing)
            trace_json_gpu_work(&tracer->trace, &fence->ring->tracks, &fence->span,
                                fence->pending_ns, is_pending ? 0 : now_ns());
        else if (kept++ != i)
            tracer->fences[kept - 1] = *fence;
    }
    tracer->fence_count = kept;
}

static void add_span(struct tracer *tracer, struct traced_ring *ring,
                     const struct gpuring_span *span)
{
    const char *origin = NULL;

    for (size_t i = 0; span->origin.ring && !origin && i < tracer->ring_count; i++) {
        if (tracer->rings[i] && tracer->rings[i]->id == span->origin.ring)
            origin = tracer->rings[i]->tracks.name;
    }
    tracer->counts->spans++;
    trace_json_span(&tracer->trace, &ring->tracks, span, origin);
    if (!span->fence)
        return;
    tracer->last_fence_ns = span->ended_ns;
    if (tracer->fence_count < MOST_FENCES)
        tracer->fences[tracer->fence_count++] = (struct fence){ring, *span, span->ended_ns};
    else
        trace_json_gpu_work(&tracer->trace, &ring->tracks, span, span->ended_ns, 0);
}

/* Gives whether there may be more. */
static bool read_spans(struct tracer *tracer, struct traced_ring *ring, int most)
{
    struct gpuring_span span;

    span.struct_size = sizeof span;
    for (int i = 0; i < most && !tracer->status; i++) {
        int result = gpuring_next_span(ring->handle, &ring->cursor, &span);

        if (result < 0 && result != -EAGAIN)
            tracer->status = fail("cannot trace ring '%s': %s", ring->tracks.name, gpuring_error());
        if (result < 0)
            return false;
        /* What a member did before the trace was not missed. */
        bool is_new = !(ring->members_seen >> span.member & 1);
        if (ring->cursor.missed && !(is_new && span.joined_ns < tracer->began_ns)) {
            tracer->counts->missed += ring->cursor.missed;
            trace_json_missed(&tracer->trace, &ring->tracks, ring->cursor.missed);
        }
        ring->cursor.missed = 0;
        ring->members_seen |= UINT64_C(1) << span.member;
        if (span.ended_ns >= tracer->began_ns)
            add_span(tracer, ring, &span);
        if (ftell(tracer->buffer) >= WRITE_SIZE)
            write_out(tracer);
    }
    return true;
}

struct closing {
    struct tracer *tracer;
    struct traced_ring *ring;
};

static int add_if_open(const struct gpuring_span *span, void *context)
{
    const struct closing *closing = context;

    if (!span->ended_ns)
        add_span(closing->tracer, closing->ring, span);
    return 0;
}

static void close_ring(struct tracer *tracer, struct traced_ring *ring)
{
    if (!ring || !ring->handle)
        return;
    read_spans(tracer, ring, SPANS_IN_LAST_TURN);
    gpuring_list_spans(ring->handle, add_if_open, &(struct closing){tracer, ring});
    look_at_fences(tracer, ring);
    gpuring_close(ring->handle);
    ring->handle = NULL;
}

static void open_ring(struct tracer *tracer, struct traced_ring *ring,
                      const struct gpuring_event *event)
{
    if (gpuring_set_ring(tracer->set, event->index, &ring->handle) < 0)
        return;
    struct gpuring_status status = status_of(ring->handle);
    output_file_note_ring(&tracer->output->file, ring->handle);
    if (ring->id == status.id)
        return;
    trace_ring_free(&ring->tracks);
    *ring = (struct traced_ring){.handle = ring->handle, .id = status.id};
    ring->tracks.stages = status.stages;
    snprintf(ring->tracks.name, sizeof ring->tracks.name, "%s", event->name);
    tracer->counts->rings++;
}

static void take_event(struct tracer *tracer, const struct gpuring_event *event)
{
    struct traced_ring **ring = &tracer->rings[event->index];

    if (!*ring && !(*ring = calloc(1, sizeof **ring))) {
        tracer->status = fail("out of memory");
        return;
    }
    if (tracer->ring_count <= event->index)
        tracer->ring_count = event->index + 1;
    if (event->kind == GPURING_EVENT_FAILED) {
        if (!(*ring)->has_failed)
            say("ring '%s' is left out for now: %s", event->name, gpuring_error());
        (*ring)->has_failed = true;
        return;
    }
    close_ring(tracer, *ring);
    if (event->kind == GPURING_EVENT_JOINED)
        open_ring(tracer, *ring, event);
}

static void keep_up_with_rings(struct tracer *tracer)
{
    struct gpuring_event event = {.struct_size = sizeof event};
    int result = 0;

    while (!tracer->status && (result = gpuring_set_next(tracer->set, 0, &event)) == 0)
        take_event(tracer, &event);
    if (result < 0 && result != -ETIMEDOUT)
        say("%s", gpuring_error());
}

/* So that the tracks start together, and an origin's ring is known by name. */
static void wait_for_rings(struct tracer *tracer)
{
    struct gpuring_set_info info = {.struct_size = sizeof info};
    int64_t deadline_ns = now_ns() + LONGEST_START;

    for (uint32_t index = 0; !tracer->status && now_ns() < deadline_ns &&
                             gpuring_set_describe(tracer->set, index, &info) == 0;) {
        keep_up_with_rings(tracer);
        if (tracer->rings[index])
            index++;
        else if (sleep_for(NAP))
            return;
    }
}

static void follow(struct tracer *tracer, int64_t duration_ns)
{
    int64_t looked_ns = 0;

    for (int64_t now = tracer->began_ns; !tracer->status && !stop_requested &&
                                         (duration_ns < 0 || now - tracer->began_ns < duration_ns);
         now = now_ns()) {
        bool is_behind = false;

        if (now - looked_ns >= RING_PERIOD) {
            looked_ns = now;
            keep_up_with_rings(tracer);
        }
        for (size_t i = 0; i < tracer->ring_count; i++) {
            if (tracer->rings[i] && tracer->rings[i]->handle)
                is_behind |= read_spans(tracer, tracer->rings[i], SPANS_IN_A_TURN);
        }
        look_at_fences(tracer, NULL);
        if (now - tracer->written_ns >= WRITE_PERIOD)
            write_out(tracer);
        if (!is_behind &&
            (!tracer->last_fence_ns || now - tracer->last_fence_ns > SPIN_AFTER_FENCE))
            sleep_for(NAP);
        else if (!tracer->fence_count)
            sched_yield(); /* to any member that shares this CPU */
    }
}

enum status tracer_run(const char *const *names, uint32_t count, int64_t duration_ns,
                       struct output *output, struct trace_counts *counts)
{
    struct gpuring_set_options options = {.struct_size = sizeof options,
                                          .flags = GPURING_SET_EVENTS,
                                          .ring_flags = GPURING_OBSERVE | GPURING_NO_CUDA};
    struct tracer *tracer = calloc(1, sizeof *tracer);

    if (!tracer || !(tracer->buffer = open_memstream(&tracer->bytes, &tracer->size))) {
        free(tracer);
        return fail("out of memory");
    }
    tracer->output = output;
    tracer->counts = counts;
    tracer->status = check(gpuring_set_new(names, count, &options, &tracer->set));
    trace_json_begin(&tracer->trace, tracer->buffer);
    tracer->began_ns = INT64_MAX; /* for a ring that closes meanwhile */
    wait_for_rings(tracer);
    tracer->began_ns = tracer->written_ns = now_ns();
    follow(tracer, duration_ns);
    for (size_t i = 0; i < tracer->ring_count; i++)
        close_ring(tracer, tracer->rings[i]);
    trace_json_end(&tracer->trace);
    write_out(tracer);

    enum status status = tracer->status;
    gpuring_set_free(tracer->set);
    for (size_t i = 0; i < tracer->ring_count; i++) {
        if (tracer->rings[i])
            trace_ring_free(&tracer->rings[i]->tracks);
        free(tracer->rings[i]);
    }
    fclose(tracer->buffer);
    free(tracer->bytes);
    free(tracer);
    return status;
}
