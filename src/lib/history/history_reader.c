#include "history/history_reader.h"

#include <string.h>

#include "frame/slot_fields.h"
#include "protocol/membership.h"

#define STORED_FLAGS                                                                               \
    (GPURING_SPAN_CANCELLED | GPURING_SPAN_GUESSED | GPURING_SPAN_FOUND | GPURING_SPAN_DIED |      \
     GPURING_SPAN_PACED)

static int64_t local_time(const struct gr_history_reader *reader, uint64_t time)
{
    return time ? (int64_t)(time + (uint64_t)reader->control->clock_offset) : 0;
}

bool gr_history_is_current(const struct gr_history_reader *reader)
{
    enum gr_member_state state = gr_member_state(reader->control, reader->member);

    return (state == GR_LIVE || state == GR_LEAVING) &&
           gr_owner(reader->control, reader->member) == reader->history->author.owner;
}

static void read_histogram(const struct gr_histogram *shared, struct gpuring_histogram *histogram)
{
    histogram->count = 0;
    for (int i = 0; i < GPURING_HISTOGRAM_BUCKETS; i++)
        histogram->count += histogram->buckets[i] = atomic_load(&shared->buckets[i]);
    histogram->sum_ns = atomic_load(&shared->sum);
    histogram->max_ns = atomic_load(&shared->max);
}

void gr_history_read_activity(const struct gr_history_reader *reader,
                              struct gpuring_activity *activity)
{
    const struct gr_history *history = reader->history;
    bool is_current = gr_history_is_current(reader);

    *activity = (struct gpuring_activity){
        .joined_ns = local_time(reader, (uint64_t)history->author.joined),
        .waiting_since_ns =
            is_current ? local_time(reader, atomic_load(&history->waiting_since)) : 0,
        .cancelled = atomic_load(&history->cancelled),
    };
    for (int i = 0; is_current && i < GR_OPEN_SPANS; i++) {
        int64_t taken = local_time(reader, atomic_load(&history->open[i].taken));
        if (taken && (!activity->holding_since_ns || taken < activity->holding_since_ns))
            activity->holding_since_ns = taken;
    }
    /* In the reverse of the writer's order, so that no wait is taken for one of no time. */
    read_histogram(&history->delays, &activity->delays);
    read_histogram(&history->holds, &activity->holds);
    read_histogram(&history->waits, &activity->waits);
    if (activity->holds.count > activity->waits.count) {
        activity->waits.buckets[0] += activity->holds.count - activity->waits.count;
        activity->waits.count = activity->holds.count;
    }
}

int64_t gpuring_bucket_end(uint32_t bucket)
{
    if (bucket >= GPURING_HISTOGRAM_BUCKETS - 1)
        return INT64_MAX;
    uint32_t next = bucket + 1;
    int64_t units = next < 4 ? next : (int64_t)(4 + next % 4) << (next / 4 - 1);
    return units << GR_BUCKET_UNIT_BITS;
}

/* A span with only its author and place. */
static void start_span(const struct gr_history_reader *reader, struct gr_author author,
                       uint64_t place, struct gpuring_span *span)
{
    *span = (struct gpuring_span){
        .struct_size = sizeof *span,
        .flags = ((uint32_t)place >> GR_LOW_BITS & STORED_FLAGS) |
                 (gr_author_observes(&author) ? GPURING_SPAN_OBSERVER : 0),
        .member = reader->member,
        .role = author.role % (GPURING_PRODUCER + 1),
        .stage = author.stage % GPURING_MAX_STAGES,
        .pid = author.pid,
        .thread = (uint32_t)(place >> 32),
        .slot = (uint32_t)(place & GR_LOW_MASK) % reader->control->shape.slots,
        .joined_ns = local_time(reader, (uint64_t)author.joined),
        .frame.ring = reader->control->shape.ring_id,
    };
    memcpy(span->label, author.label, sizeof span->label - 1);
}

/* Gives the cell's stamp, or 0 if it is being written. Partner of all: write_cell(). */
static uint64_t read_cell(const struct gr_span_cell *cell, uint64_t *words)
{
    uint64_t stamp = atomic_load(&cell->stamp);

    for (int i = 0; i < GR_SPAN_WORDS; i++)
        words[i] = atomic_load(&cell->words[i]);
    return atomic_load(&cell->stamp) == stamp ? stamp : 0;
}

/* Each is copied before its range is checked. Partner of all: take_over(). */
static bool find_author(const struct gr_history *history, uint64_t stamp, struct gr_author *author)
{
    *author = history->author;
    if (stamp > atomic_load(&history->first))
        return true;
    uint64_t end = atomic_load(&history->former_end);
    *author = history->former;
    return stamp > atomic_load(&history->former_first) && stamp <= end &&
           atomic_load(&history->former_end) == end;
}

/* Gives the span's number + 1, or 0 if the cell has none whose author is known. */
static uint64_t read_span(const struct gr_history_reader *reader, const struct gr_span_cell *cell,
                          struct gpuring_span *span)
{
    uint64_t words[GR_SPAN_WORDS];
    uint64_t stamp = read_cell(cell, words);
    struct gr_author author;

    if (!find_author(reader->history, stamp, &author))
        return 0;
    start_span(reader, author, words[GR_SPAN_PLACE], span);
    span->frame.sequence = words[GR_SPAN_SEQUENCE];
    span->fence = words[GR_SPAN_FENCE];
    span->asked_ns = local_time(reader, words[GR_SPAN_ASKED]);
    span->taken_ns = local_time(reader, words[GR_SPAN_TAKEN]);
    span->ended_ns = local_time(reader, words[GR_SPAN_ENDED]);
    span->published_ns = local_time(reader, words[GR_SPAN_PUBLISHED]);
    span->on_gpu_ns = local_time(reader, words[GR_SPAN_ON_GPU]);
    span->capture_time_ns = (int64_t)words[GR_SPAN_CAPTURED];
    span->parent =
        (struct gpuring_frame_id){words[GR_SPAN_PARENT_RING], words[GR_SPAN_PARENT_SEQUENCE]};
    span->origin =
        (struct gpuring_frame_id){words[GR_SPAN_ORIGIN_RING], words[GR_SPAN_ORIGIN_SEQUENCE]};
    span->origin_published_ns = local_time(reader, words[GR_SPAN_ORIGIN_PUBLISHED]);
    if (!span->published_ns)
        span->frame.ring = 0;
    return stamp;
}

bool gr_history_read_next(const struct gr_history_reader *reader, uint64_t *next, uint64_t *missed,
                          struct gpuring_span *span)
{
    const struct gr_history *history = reader->history;
    uint64_t end = atomic_load(&history->next);

    if (*next >= end)
        return false;
    uint64_t oldest = atomic_load(&history->first);
    if (end > GR_RECENT_SPANS && end - GR_RECENT_SPANS > oldest)
        oldest = end - GR_RECENT_SPANS;
    for (; *next < end; oldest = *next + 1) {
        if (*next < oldest) {
            *missed += oldest - *next;
            *next = oldest;
        }
        if (read_span(reader, &history->recent[*next % GR_RECENT_SPANS], span) == *next + 1) {
            ++*next;
            return true;
        }
        /* It is yet to be written, unless a later one has taken its cell. */
        if (atomic_load(&history->next) - *next <= GR_RECENT_SPANS)
            break;
    }
    return false;
}

bool gr_history_read_open(const struct gr_history_reader *reader, int index,
                          struct gpuring_span *span)
{
    const struct gr_open_cell *cell = &reader->history->open[index];
    const struct gr_control *control = reader->control;
    struct gpuring_frame frame = {0};
    uint64_t taken = atomic_load(&cell->taken); /* partner of all: gr_history_begin() */

    if (!taken)
        return false;
    start_span(reader, reader->history->author, atomic_load(&cell->place), span);
    span->asked_ns = local_time(reader, atomic_load(&cell->asked));
    span->on_gpu_ns = local_time(reader, atomic_load(&cell->on_gpu));
    span->taken_ns = local_time(reader, taken);
    if (span->role == GPURING_PRODUCER) {
        span->frame.ring = 0;
    } else {
        span->frame.sequence = atomic_load(&control->slots[span->slot].sequence);
        gr_slot_fields_read(&frame, control, span->slot, control->shape.max_slot_size);
        gr_span_describe_frame(span, &frame);
    }
    return atomic_load(&cell->taken) == taken;
}

int gr_history_list(const struct gr_history_reader *reader,
                    int (*visit)(const struct gpuring_span *span, void *context), void *context)
{
    const struct gr_history *history = reader->history;
    uint64_t end = atomic_load(&history->next), oldest = end;
    struct gpuring_span span;
    int result = 0;

    /* Newest first, so that a writer which overtakes us leaves no gap. */
    for (; !result && oldest > 0 && end - oldest < GR_RECENT_SPANS; oldest--) {
        uint64_t stamp = read_span(reader, &history->recent[(oldest - 1) % GR_RECENT_SPANS], &span);
        if (stamp > oldest)
            break;
        if (stamp == oldest)
            result = visit(&span, context);
    }
    for (int i = 0; !result && i < GR_SLOW_SPANS; i++) {
        uint64_t stamp = read_span(reader, &history->slow[i], &span);
        if (stamp && (stamp <= oldest || stamp > end))
            result = visit(&span, context);
    }
    for (int i = 0; !result && i < GR_OPEN_SPANS && gr_history_is_current(reader); i++)
        if (gr_history_read_open(reader, i, &span))
            result = visit(&span, context);
    return result;
}
