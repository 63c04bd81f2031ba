#include "drive/runs.h"

#include <string.h>

#include "base/clock.h"
#include "discovery/service_thread.h"
#include "protocol/offer.h"

_Static_assert(GR_ORDERS > GPURING_MAX_SLOTS + GR_MOST_RUNS_AHEAD, "no order is overwritten");

static gr_word *order_of(const struct gr_runs *runs, uint64_t run)
{
    return (gr_word *)&runs->orders->order[run % GR_ORDERS];
}

static uint64_t report_of(const struct gr_runs *runs)
{
    return atomic_load((gr_word *)&runs->orders->report); /* partner: the kernel */
}

/* Gives whether the pick was the first, and what the trigger held. It makes no CUDA call.
 *
 * The order is written before the trigger is read, and the kernel reads the order after the trigger
 * has fired. So unless a producer had fired by then, the kernel follows the order. */
static bool give_order(const struct gr_runs *runs, uint64_t run, uint32_t pick, bool *was_fired)
{
    gr_word *order = order_of(runs, run);
    uint64_t ticket = GR_TICKET_OF(atomic_load(order)),
             undecided = GR_TRIGGER(ticket, GR_UNDECIDED);
    /* Partners: the same CAS on the other thread, and gr_delivery_pick(). */
    bool is_first = atomic_compare_exchange_strong(order, &undecided, GR_TRIGGER(ticket, pick));
    uint64_t trigger = gr_raise(gr_trigger(&runs->ring->files.control, runs->reader),
                                GR_TRIGGER(ticket, GR_NO_FRAME));

    *was_fired = GR_TICKET_OF(trigger) == ticket && GR_PICK_OF(trigger) != GR_NO_FRAME;
    return is_first;
}

/* Any CUDA call of the caller's may be stuck behind another thread's, which the waiting stream
 * holds up. While frames flow, this runs only once in each GPURING_DRIVE_WAIT_NS. */
static void watch(void *context)
{
    struct gr_runs *runs = context;
    bool was_fired;

    /* Partner: gr_runs_queue_ahead(). Either it sets the timer, or we see its time. */
    atomic_store(&runs->is_watched, false);
    int64_t due = atomic_load(&runs->waits_until) + GR_RUNS_SLACK;
    if (gr_now() < due) {
        atomic_store(&runs->is_watched, true);
        gr_loop_set_timer(&gr_service_thread, &runs->watch, due);
    } else {
        give_order(runs, atomic_load(&runs->last_to_wait), GR_NO_FRAME, &was_fired);
    }
}

static void set_watch(struct gr_runs *runs, int64_t due)
{
    gr_loop_lock(&gr_service_thread);
    atomic_store(&runs->is_watched, due != GR_NEVER);
    gr_loop_set_timer(&gr_service_thread, &runs->watch, due);
    gr_loop_unlock(&gr_service_thread);
}

int gr_runs_move(struct gr_runs *runs, const struct gr_member *reader)
{
    struct gpuring *old = runs->ring;
    int error = old ? gr_stream_sync(runs->stream) : 0;

    if (error)
        return error;
    set_watch(runs, GR_NEVER);
    gr_ring_retain(reader->ring);
    runs->ring = reader->ring;
    runs->reader = reader->id;
    gpuring_close(old);
    return 0;
}

int gr_runs_start(struct gr_runs *runs)
{
    cu_stream own = runs->ring->gpu.stream;
    int error = GR_CU(cuMemHostAlloc, (void **)&runs->orders, sizeof *runs->orders,
                      CU_ALLOC_PORTABLE | CU_ALLOC_DEVICE_MAP);

    runs->watch.handler = (struct gr_handler){watch, runs};
    if (error)
        return error;
    memset(runs->orders, 0, sizeof *runs->orders);
    error = GR_CU(cuMemAlloc, &runs->state, sizeof(struct gr_delivery_state));
    if (!error)
        error = GR_CU(cuMemcpyAsync, runs->state, (uintptr_t)runs->orders,
                      sizeof(struct gr_delivery_state), own);
    return error ? error : gr_stream_sync(own);
}

void gr_runs_stop(struct gr_runs *runs)
{
    set_watch(runs, GR_NEVER);
    if (runs->count)
        gr_stream_sync(runs->stream);
    if (runs->state)
        gr_cu.cuMemFree(runs->state);
    if (runs->orders)
        gr_cu.cuMemFreeHost(runs->orders);
}

void gr_runs_describe(const struct gr_runs *runs, struct gr_delivery *delivery)
{
    const struct gpuring *ring = runs->ring;

    delivery->orders = (uintptr_t)runs->orders;
    delivery->state = runs->state;
    if (ring->fences.host)
        delivery->trigger =
            gr_fence_address(&ring->fences, gr_trigger_row(&ring->files.control), runs->reader);
}

static int launch(struct gr_runs *runs, cu_executable graph)
{
    int error = GR_CU(cuGraphLaunch, graph, runs->stream);

    runs->count += !error;
    return error;
}

int gr_runs_queue(struct gr_runs *runs, cu_executable graph, uint32_t slot)
{
    atomic_store(order_of(runs, runs->count), GR_TRIGGER(0, slot + 1)); /* partner: the kernel */
    return launch(runs, graph);
}

bool gr_runs_have_room(const struct gr_runs *runs)
{
    return runs->count - GR_TICKET_OF(report_of(runs)) < GR_MOST_RUNS_AHEAD;
}

int gr_runs_queue_ahead(struct gr_runs *runs, cu_executable graph, int64_t until)
{
    const struct gr_control *control = &runs->ring->files.control;
    uint64_t run = runs->count, ticket = gr_trigger_new_ticket(control, runs->reader);
    bool was_fired;

    /* Partner of all four: watch(). */
    atomic_store(&runs->waits_until, until);
    atomic_store(order_of(runs, run), GR_TRIGGER(ticket, GR_UNDECIDED));
    atomic_store(&runs->last_to_wait, run);
    if (!atomic_load(&runs->is_watched))
        set_watch(runs, until + GR_RUNS_SLACK);

    int error = gr_stream_wait_fence(&runs->ring->fences, runs->stream, gr_trigger_row(control),
                                     runs->reader, GR_TRIGGER(ticket, GR_NO_FRAME));
    if (!error)
        error = launch(runs, graph);
    if (error)
        give_order(runs, run, GR_NO_FRAME, &was_fired);
    return error;
}

bool gr_runs_decide(struct gr_runs *runs, uint32_t pick)
{
    bool was_fired;

    if (give_order(runs, runs->count - 1, pick, &was_fired) && pick != GR_NO_FRAME)
        return true;
    if (!was_fired)
        return false;
    /* The frame finished at about the time when we gave up on it, and only the kernel knows. */
    int entered = gr_context_enter(&runs->ring->gpu);
    if (entered >= 0)
        gr_stream_sync(runs->stream);
    gr_context_leave(entered);
    uint64_t report = report_of(runs);
    return GR_TICKET_OF(report) == runs->count && GR_PICK_OF(report) != GR_NO_FRAME;
}
