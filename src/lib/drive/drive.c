/* A drive's public calls: choosing whether to queue ahead, and running the graph otherwise. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/struct_size.h"
#include "drive/ahead.h"
#include "drive/graph.h"
#include "follow/consumer.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "protocol/offer.h"

#define LONGEST_WAIT (GPURING_DRIVE_WAIT_NS - GR_RUNS_SLACK)
#define LONGEST_REST 1023

struct gpuring_drive {
    struct gpuring_consumer *consumer;
    struct gr_runs runs;
    struct gr_target target;
    struct gr_graph graph;

    /* What the graph is built for, if has_feed is set. */
    struct gr_feed feed;
    bool has_feed;
    uint64_t kind;
    uint32_t generation;

    int64_t last_frame_ns;
    bool frames_flow; /* the last two came near enough together */
    /* The waiting stream may be what keeps a frame from coming, as when another thread waits for
     * the whole context before it publishes. So a wait in vain earns a rest of some frames. */
    uint32_t rest, rest_left;
    uint64_t uses_by_others; /* of its stream, when last looked at */
    int64_t shared_until;
    uint64_t ahead;
};

/* Between these two, calls may allocate and wait without spoiling another thread's capture. */
struct setting_up {
    int entered;
    unsigned mode;
};

static struct setting_up begin_setting_up(const struct gpuring *ring)
{
    return (struct setting_up){.mode = gr_context_relax_capture(),
                               .entered = gr_context_enter(&ring->gpu)};
}

static void end_setting_up(struct setting_up setting_up)
{
    gr_context_restore_capture(setting_up.mode);
    gr_context_leave(setting_up.entered);
}

static int check_reader(const struct gr_member *member, gpuring_stream stream)
{
    if (member->role != GPURING_LOSSLESS && !gr_role_is_nonblocking(member->role))
        return gr_fail(EINVAL, "a drive needs a lossless, lossy or latest reader");
    if (!gr_ring_has_cuda(member->ring))
        return gr_fail(ENODEV, "a drive needs a device ring, or a host ring that is opened with "
                               "GPURING_FOR_GPU (for_gpu=True in Python)");
    if (stream == GPURING_NO_STREAM || stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "a graph runs on one stream");
    return 0;
}

static int start(struct gpuring_drive *drive, const struct gr_member *member,
                 const struct gpuring_drive_options *options)
{
    const struct gr_gpu *gpu = &member->ring->gpu;
    struct setting_up setting_up = begin_setting_up(member->ring);
    int error = setting_up.entered < 0 ? setting_up.entered : gr_runs_move(&drive->runs, member);

    if (!error)
        error = gr_target_start(&drive->target, options, gpu->context);
    if (!error)
        error = gr_graph_start(&drive->graph, gpu, options);
    if (!error)
        error = gr_runs_start(&drive->runs);
    end_setting_up(setting_up);
    return error;
}

int gpuring_drive_new(struct gpuring_consumer *consumer,
                      const struct gpuring_drive_options *options, struct gpuring_drive **drive)
{
    struct gpuring_drive_options known;
    struct gr_follower *follower;

    if (!drive)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *drive = NULL;
    int error = gr_consumer_follower(consumer, &follower);
    if (!error)
        error = gr_struct_size_read(&known, sizeof known, options);
    if (!error && known.reserved)
        error = gr_fail(EINVAL, "a reserved field is set that this library does not know");
    if (error)
        return error;

    struct gpuring_drive *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    made->consumer = consumer;
    made->runs.stream = known.stream;
    made->uses_by_others = gr_stream_uses_by_others(known.stream);
    const struct gr_member *member = gr_follower_use(follower);
    error = check_reader(member, known.stream);
    if (!error)
        error = start(made, member, &known);
    gr_follower_end_use(follower);
    if (error)
        gpuring_drive_free(made);
    else
        *drive = made;
    return error;
}

void gpuring_drive_free(struct gpuring_drive *drive)
{
    struct gpuring *ring = drive ? drive->runs.ring : NULL;
    struct gr_message_copy message;

    if (ring && gr_ring_is_inherited(ring))
        return;
    if (ring) {
        gr_error_save(&message);
        struct setting_up setting_up = begin_setting_up(ring);
        gr_runs_stop(&drive->runs);
        gr_graph_free(&drive->graph);
        gr_target_free(&drive->target);
        end_setting_up(setting_up);
        gpuring_close(ring);
        gr_error_restore(&message);
    }
    free(drive);
}

static bool is_with(const struct gpuring_drive *drive, const struct gr_member *member)
{
    return member->ring == drive->runs.ring && member->id == drive->runs.reader;
}

/* Only a graph that reads plain bytes in place takes any number of them. */
static bool size_matters(const struct gpuring_drive *drive)
{
    const struct gpuring_drive_options *options = &drive->target.options;

    return !options->cell || (options->desc && options->desc->content != GPURING_BYTES);
}

static uint64_t kind_of(const struct gpuring_drive *drive, const struct gr_hold *hold)
{
    return gr_offer_kind(hold->member->control, hold->take.slot, size_matters(drive));
}

static int build_for(struct gpuring_drive *drive, const struct gr_hold *hold)
{
    const struct gr_member *member = hold->member;
    struct gr_feed feed;
    bool had_feed = drive->has_feed;
    int error = is_with(drive, member) ? 0 : gr_runs_move(&drive->runs, member);

    drive->has_feed = false;
    memset(&feed, 0, sizeof feed);
    if (!error)
        error = gr_feed_plan(&feed, &drive->target, hold, drive->runs.stream);
    if (error)
        return error;
    gr_runs_describe(&drive->runs, &feed.delivery);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): a false alarm only rebuilds */
    if (!had_feed || memcmp(&feed, &drive->feed, sizeof feed) != 0)
        error = gr_graph_build(&drive->graph, &member->ring->gpu, &feed);
    memcpy(&drive->feed, &feed, sizeof feed);
    drive->has_feed = !error;
    drive->kind = kind_of(drive, hold); /* only now, since the first frame may set the desc */
    drive->generation = hold->memory.generation;
    return error;
}

static int prepare_for(struct gpuring_drive *drive, const struct gr_hold *hold)
{
    const struct gpuring *ring = hold->member->ring;

    if (drive->has_feed && is_with(drive, hold->member) && kind_of(drive, hold) == drive->kind)
        return 0;
    if (ring->gpu.context != drive->runs.ring->gpu.context)
        return gr_fail(EINVAL, "the ring that took the name is not in the graph's CUDA context");
    struct setting_up setting_up = begin_setting_up(ring);
    int error = setting_up.entered < 0 ? setting_up.entered : build_for(drive, hold);
    end_setting_up(setting_up);
    return error;
}

/* Queues whatever has yet to be queued for a frame. */
static int run_on(struct gpuring_drive *drive, struct gr_hold *hold, bool has_run)
{
    int error = has_run ? 0 : prepare_for(drive, hold);

    if (error)
        return error;
    hold->is_driven = true;
    hold->driven_on = drive->runs.stream;
    if (has_run && !drive->graph.separate)
        return 0;
    int entered = gr_context_enter(&hold->member->ring->gpu);
    error = entered < 0 ? entered : 0;
    if (!error && !has_run)
        error = gr_runs_queue(&drive->runs, drive->graph.executable, hold->take.slot);
    if (!error && drive->graph.separate)
        error = GR_CU(cuGraphLaunch, drive->graph.separate, drive->runs.stream);
    gr_context_leave(entered);
    return error ? gr_context_check_after_error(hold->member) : 0;
}

/* For a frame that may have had runs already, of any drive. */
static int rerun_on(struct gpuring_drive *drive, struct gr_hold *hold)
{
    struct gr_gpu *gpu = &drive->runs.ring->gpu;
    int entered = gr_context_enter(gpu);
    int error = entered < 0 ? entered : 0;

    /* The slots no longer bound the number of orders. */
    if (!error && !gr_runs_have_room(&drive->runs))
        error = gr_stream_sync(drive->runs.stream);
    /* A release follows only the last run. */
    if (!error && hold->is_driven && hold->driven_on != drive->runs.stream)
        error = gr_stream_chain(gpu, hold->driven_on, drive->runs.stream);
    gr_context_leave(entered);
    return error ? error : run_on(drive, hold, false);
}

/* Another thread's frames would wait for ours, and ours may be among them. */
static bool is_stream_shared(struct gpuring_drive *drive, int64_t now)
{
    uint64_t uses = gr_stream_uses_by_others(drive->runs.stream);

    if (uses != drive->uses_by_others)
        drive->shared_until = now + LONGEST_WAIT;
    drive->uses_by_others = uses;
    return now < drive->shared_until;
}

/* The poller moves a reader's cursor too, which would leave an offer behind. */
static bool may_queue_ahead(const struct gpuring_drive *drive, const struct gr_member *member)
{
    return drive->has_feed && drive->frames_flow && !drive->rest_left && is_with(drive, member) &&
           member->ring->fences.host && !member->poll_fd && !member->control->shape.stages &&
           gr_runs_have_room(&drive->runs);
}

/* Gives -ETIMEDOUT if the plain way should go on from here. */
static int acquire_ahead(struct gpuring_drive *drive, struct gr_follower *follower,
                         int64_t deadline, struct gr_ahead *ahead, struct gpuring_frame **frame)
{
    struct gr_consumer *consumer = gr_follower_consumer(follower);
    int64_t now = gr_now(), until = drive->last_frame_ns + LONGEST_WAIT;
    int64_t timeout_ns = gr_earlier(until, deadline) - now;

    if (is_stream_shared(drive, now) || timeout_ns <= 0 ||
        !may_queue_ahead(drive, &consumer->member))
        return -ETIMEDOUT;
    *ahead = (struct gr_ahead){.runs = &drive->runs,
                               .graph = drive->graph.executable,
                               .kind = drive->kind,
                               .generation = drive->generation,
                               .kind_has_size = size_matters(drive),
                               .until = until};
    int error = gr_acquire_ahead(ahead, consumer, timeout_ns, frame);
    gr_follower_after_acquire(follower, error ? NULL : *frame);
    if (ahead->is_queued && gr_now() >= until)
        drive->rest = drive->rest_left = (uint32_t)gr_earlier(2 * drive->rest + 1, LONGEST_REST);
    else if (ahead->has_run)
        drive->rest = 0;
    drive->ahead += !error && ahead->has_run && ahead->was_offered;
    return error == -ESTALE && consumer->is_at_replacement ? -ETIMEDOUT : error;
}

static int check_stream(const struct gpuring_drive *drive, const struct gr_member *member)
{
    int entered = gr_context_enter(&drive->runs.ring->gpu);
    int error = entered < 0 ? entered : gr_stream_check(drive->runs.stream);

    gr_context_leave(entered);
    return error && error != -EINVAL && gr_ring_has_cuda(member->ring)
               ? gr_context_check_after_error(member)
               : error;
}

/* The next frame tells of this one, and of all that this one would have told. */
static void skip(struct gr_follower *follower, struct gr_hold *hold)
{
    follower->untold.skipped += hold->frame.skipped - hold->take.skipped;
    follower->untold.lost += hold->frame.lost - hold->take.lost;
    follower->untold.dropped += hold->frame.dropped - hold->take.dropped;
    gr_give_back_unseen(hold);
}

int gpuring_drive_next(struct gpuring_drive *drive, int64_t timeout_ns,
                       struct gpuring_frame **frame)
{
    struct gr_follower *follower;
    struct gr_ahead ahead = {.has_run = false};

    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *frame = NULL;
    if (!drive)
        return gr_fail(EINVAL, "the drive is NULL");
    int error = gr_consumer_follower(drive->consumer, &follower);
    if (!error)
        error = check_stream(drive, &gr_follower_consumer(follower)->member);
    if (error)
        return error;

    int64_t deadline = gr_time_after(gr_now(), timeout_ns);
    error = acquire_ahead(drive, follower, deadline, &ahead, frame);
    if (error == -ETIMEDOUT)
        error =
            gpuring_acquire(drive->consumer, GPURING_NO_STREAM,
                            timeout_ns > 0 ? gr_later(deadline - gr_now(), 1) : timeout_ns, frame);
    if (error)
        return error;

    struct gr_hold *hold = (struct gr_hold *)*frame;
    int64_t now = gr_now();
    drive->frames_flow = !drive->last_frame_ns || now - drive->last_frame_ns < LONGEST_WAIT;
    drive->last_frame_ns = now;
    drive->rest_left -= drive->rest_left > 0;
    error = run_on(drive, hold, ahead.has_run);
    if (error) {
        *frame = NULL;
        skip(follower, hold);
    }
    return error;
}

int gpuring_drive_run(struct gpuring_drive *drive, struct gpuring_frame *frame)
{
    struct gr_hold *hold;

    if (!drive)
        return gr_fail(EINVAL, "the drive is NULL");
    int error = gr_hold_of(frame, &hold);
    if (error)
        return error;
    if (hold->take.on_gpu)
        return gr_fail(EINVAL, "a frame that was acquired early may be unfinished");
    error = check_reader(hold->member, drive->runs.stream);
    if (!error)
        error = check_stream(drive, hold->member);
    return error ? error : rerun_on(drive, hold);
}

const struct gpuring_batch_row *gpuring_drive_row(const struct gpuring_drive *drive)
{
    return drive && drive->has_feed && drive->target.options.converter ? &drive->target.row : NULL;
}

uint64_t gpuring_drive_ahead(const struct gpuring_drive *drive)
{
    return drive ? drive->ahead : 0;
}
