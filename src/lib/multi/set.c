/* A set's public calls, and its wait. */
#include "multi/set.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/eventfd.h"
#include "base/struct_size.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "multi/choose.h"
#include "multi/events.h"
#include "multi/lookup.h"

#define SET_FLAGS                                                                                  \
    (GPURING_SET_LOSSLESS | GPURING_SET_EVENTS | GPURING_SET_EXACT_NAMES | GPURING_SET_WARN |      \
     GPURING_SET_FOREVER)
#define RING_FLAGS                                                                                 \
    (GPURING_NO_CUDA | GPURING_SYNC_STREAMS | GPURING_FOR_GPU | GPURING_INTERRUPTIBLE |            \
     GPURING_OBSERVE)
#define DEFAULT_LINGER (10 * GR_SECOND)
/* A frame that is looked for is seldom yet to come, so nothing is armed for it. */
#define FIND_PERIOD (250 * GR_US)

struct gpuring_set {
    unsigned generation;
    bool is_interruptible;
    atomic_bool interrupted;
    pthread_mutex_t lock; /* for the rest; a caller lets go of it to sleep */
    bool is_acquiring;
    struct gr_chooser chooser;  /* for batches */
    struct gr_input_list ready; /* for events */
    struct gr_inputs inputs;
};

static int check_handle(const struct gpuring_set *set)
{
    if (!set)
        return gr_fail(EINVAL, "the set is NULL");
    if (set->generation != gr_process_generation)
        return gr_fail(ECHILD, "this set is from before a fork: make it again here");
    return 0;
}

/* Gives the state for unlock(). */
static int lock(struct gpuring_set *set)
{
    int cancel_state = gr_cancel_disable();

    pthread_mutex_lock(&set->lock);
    return cancel_state;
}

static void unlock(struct gpuring_set *set, int cancel_state)
{
    pthread_mutex_unlock(&set->lock);
    gr_cancel_restore(cancel_state);
}

/* Leaves options->reader pointing to reader, or NULL for a set that only attaches. */
static int read_reader(struct gpuring_set_options *options, struct gpuring_consumer_options *reader)
{
    bool is_lossless = options->flags & GPURING_SET_LOSSLESS;
    bool gives_events = options->flags & GPURING_SET_EVENTS;
    int error = gr_struct_size_read(reader, sizeof *reader, options->reader);

    if (error)
        return error;
    if ((options->reader || gives_events) && (is_lossless || options->max_holds))
        return gr_fail(EINVAL,
                       "a set of events, or any that takes a reader, has no use for max_holds "
                       "and GPURING_SET_LOSSLESS");
    if (!options->reader && gives_events)
        return 0;
    if (!options->reader)
        *reader = (struct gpuring_consumer_options){
            .role = is_lossless ? GPURING_LOSSLESS : GPURING_LATEST,
            .flags = is_lossless ? GPURING_START_OLDEST : GPURING_START_NEWEST,
            .max_holds = options->max_holds,
        };
    else if (!gives_events && !gr_role_shares_cursor(reader->role))
        return gr_fail(EINVAL, "a set of batches takes a reader only for a stage or a worker");
    else if (!gives_events)
        options->flags |= GPURING_SET_LOSSLESS;
    options->reader = reader;
    reader->flags |= GPURING_FOLLOW;
    if (!reader->label)
        reader->label = options->label;
    if (reader->max_holds > GPURING_MAX_SLOTS)
        return gr_fail(EINVAL, "max_holds is more than a ring's %d slots", GPURING_MAX_SLOTS);
    return gr_consumer_check(reader, GPURING_MAX_STAGES);
}

static int start(struct gpuring_set *set, const char *const *names, uint32_t count,
                 const struct gpuring_set_options *given)
{
    struct gr_inputs *inputs = &set->inputs;
    struct gpuring_set_options options;
    struct gpuring_consumer_options reader;
    int error = gr_struct_size_read(&options, sizeof options, given);

    if (!error && options.flags & ~SET_FLAGS)
        error = gr_fail(EINVAL, "the set flags 0x%x are not known", options.flags & ~SET_FLAGS);
    if (!error && options.ring_flags & ~RING_FLAGS)
        error = gr_fail(EINVAL, "the flags 0x%x are not for opening a ring",
                        options.ring_flags & ~RING_FLAGS);
    if (!error)
        error = gr_ring_check_flags(options.ring_flags);
    if (!error)
        error = read_reader(&options, &reader);
    if (error)
        return error;
    if (!options.linger_ns)
        options.linger_ns = DEFAULT_LINGER;
    set->generation = gr_process_generation;
    set->is_interruptible = options.ring_flags & GPURING_INTERRUPTIBLE;
    pthread_mutex_init(&set->lock, NULL);
    TAILQ_INIT(&set->ready);
    TAILQ_INIT(&inputs->changed);
    inputs->is_lossless = options.flags & GPURING_SET_LOSSLESS;
    inputs->gives_events = options.flags & GPURING_SET_EVENTS;
    inputs->shares_frames = options.reader && gr_role_shares_cursor(reader.role);
    set->chooser.never_ends = options.flags & GPURING_SET_FOREVER;
    if (options.flags & GPURING_SET_WARN)
        set->chooser.warnings = gr_warnings_start();
    error = gr_set_wait_open(&inputs->wait);
    if (!error)
        error = gr_finder_new(names, count, &options, inputs->wait.news_fd, &inputs->finder);
    if (error)
        gr_set_wait_close(&inputs->wait);
    return error;
}

int gpuring_set_new(const char *const *names, uint32_t count,
                    const struct gpuring_set_options *options, struct gpuring_set **set)
{
    if (!set)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    struct gpuring_set *made = calloc(1, sizeof *made);
    int cancel_state = gr_cancel_disable();
    int error = made ? start(made, names, count, options) : gr_fail(ENOMEM, "out of memory");
    gr_cancel_restore(cancel_state);
    *set = error ? NULL : made;
    if (error)
        free(made);
    return error;
}

void gpuring_set_free(struct gpuring_set *set)
{
    if (!set || set->generation != gr_process_generation)
        return;
    int cancel_state = gr_cancel_disable();
    gr_inputs_close(&set->inputs);
    gr_set_wait_close(&set->inputs.wait);
    gr_cancel_restore(cancel_state);
    pthread_mutex_destroy(&set->lock);
    free(set);
}

static void when_cancelled(void *argument)
{
    struct gpuring_set *set = argument;

    pthread_mutex_lock(&set->lock);
    set->is_acquiring = false;
    gr_set_wait_raise(&set->inputs.wait);
    pthread_mutex_unlock(&set->lock);
}

/* Gives whether a signal handler ended the sleep. */
static bool sleep_unlocked(struct gpuring_set *set, int64_t until, int cancel_state)
{
    bool was_signalled;

    pthread_cleanup_push(when_cancelled, set);
    unlock(set, cancel_state);
    was_signalled = gr_set_wait_sleep(&set->inputs.wait, until);
    lock(set);
    pthread_cleanup_pop(false);
    return was_signalled;
}

/* One call that waits: for a batch, for an origin's frame, or else for an event. */
struct call {
    struct gr_choice *choice;
    struct gr_loan *loan;
    struct gpuring_event *event;
    int64_t due; /* when to try again if nothing signals */
};

static int try_call(struct gpuring_set *set, struct call *call, bool is_last_try, int64_t now)
{
    if (atomic_load(&set->interrupted)) /* partner: gpuring_set_interrupt() */
        return gr_fail_quickly(ECANCELED, "interrupted");
    if (call->loan) {
        call->due = now + FIND_PERIOD;
        return gr_lookup(&set->chooser, &set->inputs, call->loan, now);
    }
    if (!call->choice)
        return gr_events_next(&set->inputs, &set->ready, call->event, now, &call->due);
    call->choice->is_last_try = is_last_try;
    int result = gr_choose(&set->chooser, &set->inputs, call->choice, now);
    call->due = call->choice->due;
    return result;
}

static int keep_trying(struct gpuring_set *set, struct call *call, int64_t timeout_ns,
                       int cancel_state)
{
    struct gr_inputs *inputs = &set->inputs;
    int64_t deadline = gr_time_after(gr_now(), timeout_ns);

    /* A batch looks at every ring, so its first try needs no system call. */
    for (bool drains = call->event;; drains = true) {
        int64_t now = gr_now();
        if (drains)
            gr_set_wait_drain(&inputs->wait, gr_inputs_mark, inputs);
        int result = try_call(set, call, timeout_ns != 0 && now >= deadline, now);
        if (result >= 0 || !inputs->waiting_since)
            inputs->waiting_since = result == -EAGAIN ? now : 0;
        if (result != -EAGAIN)
            return result;
        call->due = gr_earlier(call->due, gr_context_check_poll(inputs->has_cuda, now));
        /* A public descriptor goes quiet only if the last look came after a drain. */
        if (now >= deadline && (drains || !gr_set_wait_is_public(&inputs->wait)))
            return timeout_ns && call->choice
                       ? gr_choice_timed_out(inputs, call->choice)
                       : gr_fail_quickly(ETIMEDOUT,
                                         call->choice ? "no batch is ready" : "no event is ready");
        if (sleep_unlocked(set, gr_earlier(deadline, call->due), cancel_state) &&
            set->is_interruptible)
            return gr_fail_quickly(EINTR, "interrupted by a signal");
    }
}

static int wait_as_caller(struct gpuring_set *set, struct call *call, int64_t timeout_ns)
{
    if (!call->loan && set->inputs.gives_events != !call->choice)
        return gr_fail(EINVAL, "a set gives events with GPURING_SET_EVENTS, and batches without");
    int cancel_state = lock(set);
    if (set->is_acquiring) {
        unlock(set, cancel_state);
        return gr_fail(EBUSY, "another thread is already waiting on this set");
    }
    set->is_acquiring = true;
    int result = keep_trying(set, call, timeout_ns, cancel_state);
    if (result == -ETIMEDOUT && !call->loan)
        gr_set_wait_raise_at(&set->inputs.wait, call->due);
    else
        gr_set_wait_raise(&set->inputs.wait);
    set->is_acquiring = false;
    unlock(set, cancel_state);
    return result;
}

int gpuring_set_acquire(struct gpuring_set *set, const struct gpuring_set_request *request,
                        int64_t timeout_ns, struct gpuring_frame **frames, uint32_t *indexes,
                        uint32_t max_frames)
{
    struct gr_choice choice = {.frames = frames, .max_frames = max_frames, .began_ns = gr_now()};
    int error = check_handle(set);

    choice.indexes = indexes;
    if (!error)
        error = gr_struct_size_read(&choice.request, sizeof choice.request, request);
    if (!error)
        error = gr_choice_check(&choice, &set->inputs);
    return error ? error : wait_as_caller(set, &(struct call){.choice = &choice}, timeout_ns);
}

int gpuring_set_next(struct gpuring_set *set, int64_t timeout_ns, struct gpuring_event *event)
{
    struct gpuring_event found = {0};
    int error = check_handle(set);

    if (!error) /* first, so that no event is taken and then lost */
        error = gr_struct_size_write(event, &found, sizeof found);
    if (!error)
        error = wait_as_caller(set, &(struct call){.event = &found}, timeout_ns);
    return error ? error : gr_struct_size_write(event, &found, sizeof found);
}

int gpuring_set_find(struct gpuring_set *set, const struct gpuring_frame_origin *origin,
                     int64_t timeout_ns, struct gpuring_frame **frame, uint64_t *slots_needed)
{
    struct gr_loan loan;
    int error = gr_find_begin(&loan, set && set->inputs.shares_frames ? GPURING_WORKER : 0, origin,
                              frame, slots_needed);

    if (!error)
        error = check_handle(set);
    if (error)
        return error;
    error = wait_as_caller(set, &(struct call){.loan = &loan}, timeout_ns);
    return gr_find_end(&loan, error, frame, slots_needed);
}

int gpuring_frame_ring(const struct gpuring_frame *frame, struct gpuring **ring)
{
    struct gr_hold *hold;

    if (!ring)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    int error = gr_hold_of(frame, &hold);
    *ring = error ? NULL : hold->member->ring;
    if (!error) {
        gr_ring_retain(*ring);
        gr_memory_prefer(*ring, hold->memory.generation);
    }
    return error;
}

const char *gpuring_frame_ring_name(const struct gpuring_frame *frame)
{
    struct gr_hold *hold;

    return gr_hold_of(frame, &hold) ? NULL : hold->member->ring->dir.name;
}

void gpuring_set_interrupt(struct gpuring_set *set, int on)
{
    int saved = errno;

    if (!set || set->generation != gr_process_generation)
        return;
    atomic_store(&set->interrupted, on != 0); /* partner: try_call() */
    if (on)
        gr_eventfd_signal(set->inputs.wait.news_fd);
    errno = saved;
}

int gpuring_set_fd(struct gpuring_set *set)
{
    int result = check_handle(set);

    if (result)
        return result;
    int cancel_state = lock(set);
    result = gr_set_wait_publish(&set->inputs.wait);
    unlock(set, cancel_state);
    return result;
}

/* Brings an input up to date, unless that would take its events. The lock is held. */
static int find_input(struct gpuring_set *set, uint32_t index, struct gr_input **input)
{
    gr_inputs_collect(&set->inputs);
    if (index >= set->inputs.count)
        return gr_fail(ENOENT, "the set has no ring with the index %u", index);
    *input = &set->inputs.input[index];
    if (!set->inputs.gives_events)
        gr_input_look(*input);
    return 0;
}

int gpuring_set_describe(struct gpuring_set *set, uint32_t index, struct gpuring_set_info *info)
{
    struct gpuring_set_info found;
    struct gr_input *input;
    int error = check_handle(set);

    if (error)
        return error;
    int cancel_state = lock(set);
    error = find_input(set, index, &input);
    if (!error)
        gr_input_describe(input, &found);
    unlock(set, cancel_state);
    return error ? error : gr_struct_size_write(info, &found, sizeof found);
}

int gpuring_set_ring(struct gpuring_set *set, uint32_t index, struct gpuring **ring)
{
    struct gr_input *input;
    int error = ring ? check_handle(set) : gr_fail(EINVAL, "the pointer for the result is NULL");

    if (error)
        return error;
    int cancel_state = lock(set);
    error = find_input(set, index, &input);
    *ring = error ? NULL : gr_input_ring(input);
    if (*ring)
        gr_ring_retain(*ring);
    else if (!error)
        error = gr_fail(ENOENT, "the set is not in ring '%s'", gr_input_name(input));
    unlock(set, cancel_state);
    return error;
}

int gr_set_mark_outdated(struct gpuring_set *set, uint32_t *rows)
{
    int error = check_handle(set);

    if (error)
        return error;
    int cancel_state = lock(set);
    int64_t now = gr_now();
    for (uint32_t index = 0; index < set->inputs.count; index++)
        if (gr_chooser_is_outdated(&set->chooser, &set->inputs.input[index], now))
            rows[index / 32] |= 1U << index % 32;
    unlock(set, cancel_state);
    return 0;
}
