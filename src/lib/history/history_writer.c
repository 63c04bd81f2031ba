/* Accesses that have no partner are relaxed: a count or a time guards nothing else. */
#include "history/history_writer.h"

#include <string.h>

#include "base/clock.h"
#include "history/history_reader.h"
#include "protocol/membership.h"

#define LOAD(word) atomic_load_explicit(word, memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(word, value, memory_order_relaxed)
#define ADD(word, value) atomic_fetch_add_explicit(word, value, memory_order_relaxed)

/* A frame that is kept for longer is hardly what the thread's results are made from. */
#define LONGEST_GUESS (10 * GR_SECOND)

struct thread {
    uint32_t id;
    struct gpuring_frame_id last_read;
    int64_t last_read_ns;
    bool still_holds;
};

static struct thread *this_thread(void)
{
    static _Atomic uint32_t threads; /* gettid() would be a system call */
    static _Thread_local struct thread thread;

    if (!thread.id)
        thread.id = ADD(&threads, 1) + 1;
    return &thread;
}

static uint64_t shared_time(const struct gr_history_writer *writer, int64_t time)
{
    return time && time != GPURING_NO_TIME
               ? (uint64_t)time - (uint64_t)writer->control->clock_offset
               : 0;
}

static void clear(struct gr_histogram *histogram)
{
    STORE(&histogram->sum, 0);
    STORE(&histogram->max, 0);
    for (int i = 0; i < GPURING_HISTOGRAM_BUCKETS; i++)
        STORE(&histogram->buckets[i], 0);
}

/* An observer comes and goes all the time, and must not push out a member that mattered. */
static void take_over(struct gr_history *history)
{
    uint64_t first = LOAD(&history->first), next = atomic_load(&history->next);

    /* Partner of all: find_author(), which then gives no span the wrong one. */
    if (next > first && !gr_author_observes(&history->author)) {
        atomic_store(&history->former_end, 0);
        history->former = history->author;
        atomic_store(&history->former_first, first);
        atomic_store(&history->former_end, next);
    }
    atomic_store(&history->first, next);
}

/* The present period may have a slow span already, which only a slower one replaces. */
static void resume_ranking(struct gr_history_writer *writer, int64_t now)
{
    int64_t period = now >> GR_PERIOD_BITS;
    const gr_word *words = writer->history->slow[(uint64_t)period % GR_SLOW_SPANS].words;
    uint64_t ended = LOAD(&words[GR_SPAN_ENDED]);

    if (shared_time(writer, now) - ended < UINT64_C(1) << GR_PERIOD_BITS) {
        STORE(&writer->period, period);
        STORE(&writer->slowest, (int64_t)(ended - LOAD(&words[GR_SPAN_TAKEN])));
    }
}

void gr_history_start(struct gr_history_writer *writer, struct gr_history *history,
                      const struct gr_control *control, uint32_t member)
{
    const struct gr_member_entry *entry = &control->header->members[member];
    uint32_t role = gr_role(control, member);

    writer->history = history;
    writer->control = control;
    writer->produces = role == GPURING_PRODUCER;
    writer->joined = gr_now();
    if (!history)
        return;
    take_over(history);
    resume_ranking(writer, writer->joined);
    STORE(&history->waiting_since, 0);
    STORE(&history->cancelled, 0);
    for (int i = 0; i < GR_OPEN_SPANS; i++)
        STORE(&history->open[i].taken, 0);
    clear(&history->waits);
    clear(&history->holds);
    clear(&history->delays);
    history->author = (struct gr_author){
        .owner = gr_owner(control, member),
        .joined = (int64_t)shared_time(writer, writer->joined),
        .pid = entry->pid,
        .role = role,
        .stage = role == GPURING_STAGE ? gr_cursor_index(control, member) - GR_STAGE_CURSORS : 0,
    };
    memcpy(history->author.label, entry->label, sizeof entry->label);
    atomic_fetch_or(&control->header->histories,
                    gr_bit(member)); /* partner: members_with_history() */
}

void gr_history_set_wait(const struct gr_history_writer *writer, int64_t since)
{
    if (writer->history)
        STORE(&writer->history->waiting_since, shared_time(writer, since));
}

void gr_history_note_wait(const struct gr_history_writer *writer)
{
    if (writer->history && !LOAD(&writer->history->waiting_since))
        gr_history_set_wait(writer, gr_now());
}

/* It was last touched many frames ago, and the end of a hold would wait for it. */
static void prefetch_cell(const struct gr_history *history, uint64_t number)
{
    const struct gr_span_cell *cell = &history->recent[number % GR_RECENT_SPANS];

    __builtin_prefetch(&cell->stamp, 1);
    __builtin_prefetch(&cell->words[GR_SPAN_WORDS - 1], 1);
}

void gr_history_begin(const struct gr_history_writer *writer, struct gr_span_start *start,
                      uint64_t sequence)
{
    struct gr_history *history = writer->history;

    if (!history)
        return;
    struct thread *thread = this_thread();
    bool is_found = start->flags & GPURING_SPAN_FOUND;
    uint64_t since = is_found ? 0 : LOAD(&history->waiting_since);
    start->thread = thread->id;
    start->flags |= writer->flags;
    start->taken = gr_now();
    start->asked = start->taken;
    if (since) {
        start->asked =
            gr_earlier(start->taken, (int64_t)(since + (uint64_t)writer->control->clock_offset));
        STORE(&history->waiting_since, 0);
    }
    if (!writer->produces && !is_found) {
        thread->last_read = (struct gpuring_frame_id){writer->control->shape.ring_id, sequence};
        thread->last_read_ns = start->taken;
        thread->still_holds = true;
    }
    prefetch_cell(history, LOAD(&history->next));
    if (start->index >= GR_OPEN_SPANS)
        return;
    /* Partner of all four: gr_history_read_open(), which reads taken before and after the others.
     */
    struct gr_open_cell *cell = &history->open[start->index];
    atomic_store_explicit(&cell->asked, shared_time(writer, start->asked), memory_order_release);
    atomic_store_explicit(&cell->on_gpu, shared_time(writer, start->on_gpu), memory_order_release);
    atomic_store_explicit(&cell->place, gr_span_place(start->thread, start->slot, start->flags),
                          memory_order_release);
    atomic_store_explicit(&cell->taken, shared_time(writer, start->taken), memory_order_release);
}

void gr_history_forget(const struct gr_history_writer *writer, struct gr_span_start *start)
{
    start->taken = 0;
    start->flags = 0;
    if (writer->history && start->index < GR_OPEN_SPANS)
        STORE(&writer->history->open[start->index].taken, 0);
}

static void count(struct gr_histogram *histogram, int64_t from, int64_t to)
{
    uint64_t ns = to > from ? (uint64_t)to - (uint64_t)from : 0;

    ADD(&histogram->buckets[gr_bucket_of(ns)], 1);
    ADD(&histogram->sum, ns);
    gr_raise(&histogram->max, ns);
}

/* Partner of all: read_cell(). Whoever sees a new word also sees that the stamp has changed. */
static void write_cell(struct gr_span_cell *cell, uint64_t number, const uint64_t *words)
{
    STORE(&cell->stamp, 0);
    for (int i = 0; i < GR_SPAN_WORDS; i++)
        atomic_store_explicit(&cell->words[i], words[i], memory_order_release);
    atomic_store_explicit(&cell->stamp, number + 1, memory_order_release);
}

static bool is_slowest(struct gr_history_writer *writer, int64_t period, int64_t ns)
{
    return period > LOAD(&writer->period) || ns > LOAD(&writer->slowest);
}

/* Of two threads that meet here, one leaves its span to the recent ones. */
static void keep_if_slowest(struct gr_history_writer *writer, uint64_t number,
                            const uint64_t *words, int64_t from, int64_t to)
{
    int64_t period = to >> GR_PERIOD_BITS, ns = (int64_t)((uint64_t)to - (uint64_t)from);

    /* Partner: the store below, by the last thread to rank. */
    if (!is_slowest(writer, period, ns) || atomic_exchange(&writer->is_ranking, true))
        return;
    if (is_slowest(writer, period, ns)) {
        period = gr_later(period, LOAD(&writer->period));
        STORE(&writer->period, period);
        STORE(&writer->slowest, ns);
        write_cell(&writer->history->slow[(uint64_t)period % GR_SLOW_SPANS], number, words);
    }
    atomic_store_explicit(&writer->is_ranking, false, memory_order_release);
}

/* It ranks among the slow ones by the time from from_ns to its end. */
static void keep(struct gr_history_writer *writer, const struct gpuring_span *span, int64_t from_ns)
{
    const uint64_t words[GR_SPAN_WORDS] = {
        [GR_SPAN_PLACE] = gr_span_place(span->thread, span->slot, span->flags),
        [GR_SPAN_SEQUENCE] = span->frame.sequence,
        [GR_SPAN_FENCE] = span->fence,
        [GR_SPAN_ASKED] = shared_time(writer, span->asked_ns),
        [GR_SPAN_TAKEN] = shared_time(writer, span->taken_ns),
        [GR_SPAN_ENDED] = shared_time(writer, span->ended_ns),
        [GR_SPAN_PUBLISHED] = shared_time(writer, span->published_ns),
        [GR_SPAN_ON_GPU] = shared_time(writer, span->on_gpu_ns),
        [GR_SPAN_CAPTURED] = (uint64_t)span->capture_time_ns,
        [GR_SPAN_PARENT_RING] = span->parent.ring,
        [GR_SPAN_PARENT_SEQUENCE] = span->parent.sequence,
        [GR_SPAN_ORIGIN_RING] = span->origin.ring,
        [GR_SPAN_ORIGIN_SEQUENCE] = span->origin.sequence,
        [GR_SPAN_ORIGIN_PUBLISHED] = shared_time(writer, span->origin_published_ns),
    };
    uint64_t number = ADD(&writer->history->next, 1);

    write_cell(&writer->history->recent[number % GR_RECENT_SPANS], number, words);
    keep_if_slowest(writer, number, words, from_ns, span->ended_ns);
}

/* The frame that this thread read last, if it is new since the producer's last or is still held.
 * One of the producer's own ring is a reply, and not what the next request is made from. */
static struct gpuring_frame_id guess_parent(struct gr_history_writer *writer,
                                            const struct thread *thread, int64_t now)
{
    bool is_likely = thread->still_holds || thread->last_read_ns > LOAD(&writer->last_published);

    STORE(&writer->last_published, now);
    return is_likely && now - thread->last_read_ns < LONGEST_GUESS &&
                   thread->last_read.ring != writer->control->shape.ring_id
               ? thread->last_read
               : (struct gpuring_frame_id){0};
}

void gr_history_end(struct gr_history_writer *writer, struct gr_span_start *start,
                    const struct gr_span_end *end)
{
    struct gr_history *history = writer->history;

    if (!history || !start->taken)
        return;
    const struct gpuring_frame *frame = end->frame;
    struct thread *thread = this_thread();
    struct gpuring_span facts;
    gr_span_describe_frame(&facts, frame);
    uint32_t flags = start->flags | (end->is_cancelled ? GPURING_SPAN_CANCELLED : 0);
    if (!writer->produces) {
        thread->still_holds &= thread->last_read.ring != frame->id.ring ||
                               thread->last_read.sequence != frame->id.sequence;
    } else if (end->is_cancelled) {
        facts.published_ns = 0;
    } else if (!facts.origin.ring) {
        facts.parent = guess_parent(writer, thread, end->time);
        flags |= facts.parent.ring ? GPURING_SPAN_GUESSED : 0;
    }
    /* A frame that is older than the reader did not wait for it all that time. */
    bool has_queued = !writer->produces && !(flags & GPURING_SPAN_FOUND);
    int64_t from = has_queued ? gr_later(facts.published_ns, writer->joined) : start->asked;
    if (start->asked < start->taken)
        count(&history->waits, start->asked, start->taken);
    count(&history->holds, start->taken, end->time);
    if (has_queued)
        count(&history->delays, from, start->taken);
    if (end->is_cancelled)
        ADD(&history->cancelled, 1);

    facts.flags = flags;
    facts.thread = start->thread;
    facts.slot = start->slot;
    facts.frame = frame->id;
    facts.fence = end->fence;
    facts.asked_ns = start->asked;
    facts.on_gpu_ns = start->on_gpu;
    facts.taken_ns = start->taken;
    facts.ended_ns = end->time;
    gr_history_forget(writer, start);
    keep(writer, &facts, from);
}

void gr_history_end_for_dead(struct gr_history *history, const struct gr_control *control,
                             uint32_t member, uint64_t owner)
{
    const struct gr_history_reader reader = {control, history, member};
    struct gr_history_writer writer = {.history = history, .control = control};
    struct gpuring_span span;
    int64_t now = gr_now();

    resume_ranking(&writer, now);
    for (int i = 0; i < GR_OPEN_SPANS; i++) {
        if (!gr_history_read_open(&reader, i, &span) || history->author.owner != owner)
            continue;
        uint64_t taken = shared_time(&writer, span.taken_ns);
        span.flags |= GPURING_SPAN_CANCELLED | GPURING_SPAN_DIED;
        span.ended_ns = now;
        /* Partner: the same exchange in other survivors. The winner read a slot that none had
         * freed. */
        if (atomic_compare_exchange_strong(&history->open[i].taken, &taken, 0))
            keep(&writer, &span, span.taken_ns);
    }
}
