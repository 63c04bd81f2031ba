#include "member/consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/struct_size.h"
#include "base/test_steps.h"
#include "frame/slot_fields.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "member/timeout_message.h"
#include "protocol/fence.h"
#include "protocol/log.h"
#include "protocol/recovery.h"

#define KNOWN_FLAGS (GPURING_START_NEWEST | GPURING_EARLY)
#define DEFAULT_HOLDS 2
#define LONGEST_GROUP_NAME (sizeof((struct gr_member_entry *)0)->group - 1)

struct gpuring_consumer {
    struct gr_member member;
    struct gr_reader reader;
    bool early;
};

struct request {
    bool early;
    struct gr_hold *hold;
};

static struct gr_member *member_of(struct gpuring_consumer *consumer)
{
    return consumer ? &consumer->member : NULL;
}

static struct gpuring_consumer *consumer_of(struct gr_member *member)
{
    return (struct gpuring_consumer *)member;
}

/* The caller reads replaced before it looks for a frame, so that it misses none from before. */
static int result_of(enum gr_outcome outcome, bool replaced)
{
    if (outcome == GR_WAIT_WAKEUP && replaced)
        return gr_fail_quickly(ESTALE, GR_REPLACED);
    return gr_result_of(outcome);
}

static int peek(struct gr_member *member)
{
    struct gpuring_consumer *consumer = consumer_of(member);
    bool replaced = gr_is_replaced(member->control);
    int result = gr_member_check(member);

    if (!result)
        result = gr_hold_peek(member);
    return result ? result
                  : result_of(gr_reader_peek(&consumer->reader, consumer->early), replaced);
}

static int try_acquire(struct gr_member *member, void *argument)
{
    struct gr_reader *reader = &consumer_of(member)->reader;
    struct request *request = argument;
    bool replaced = gr_is_replaced(member->control);
    int result = gr_member_check(member);

    if (!result)
        result = gr_hold_find(member, &request->hold);
    if (!result)
        result = result_of(gr_reader_next(reader, request->early, &request->hold->take), replaced);
    if (!result)
        gr_hold_begin(request->hold);
    return result;
}

static int check_options(const struct gpuring_consumer_options *options, uint32_t stages)
{
    uint32_t role = options->role;

    if (role > GPURING_STAGE)
        return gr_fail(EINVAL, "%u is not a consumer's role", role);
    if (options->flags & ~KNOWN_FLAGS || options->reserved)
        return gr_fail(EINVAL, "a flag or reserved field is set that this library does not know");
    if (options->flags & GPURING_EARLY && (role == GPURING_LATEST || role == GPURING_STAGE))
        return gr_fail(EINVAL, "latest readers and stages need finished frames: not GPURING_EARLY");
    if (role == GPURING_STAGE && options->stage >= stages)
        return gr_fail(EINVAL, "there is no stage %u: the ring was created with %u, counted from 0",
                       options->stage, stages);
    if (role != GPURING_STAGE && options->stage)
        return gr_fail(EINVAL, "a stage number needs the role GPURING_STAGE");
    if (role != GPURING_WORKER && options->group)
        return gr_fail(EINVAL, "a group name needs the role GPURING_WORKER");
    return role == GPURING_WORKER ? gr_name_check("group name", options->group, LONGEST_GROUP_NAME)
                                  : 0;
}

int gpuring_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                         struct gpuring_consumer **consumer)
{
    struct gpuring_consumer_options known;

    if (!consumer)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *consumer = NULL;
    int error = gr_ring_check(ring);
    if (!error)
        error = gr_struct_size_read(&known, sizeof known, options);
    if (!error)
        error = check_options(&known, ring->files.control.shape.stages);
    if (error)
        return error;

    uint32_t usual_holds = ring->files.control.shape.slots == 1 ? 1 : DEFAULT_HOLDS;
    struct gr_join_request request = {
        .role = known.role,
        .max_holds = known.max_holds ? known.max_holds : usual_holds,
        .stage = known.stage,
        .group = known.group,
    };
    struct gpuring_consumer *joiner = calloc(1, sizeof *joiner);
    if (!joiner)
        return gr_fail(ENOMEM, "out of memory");
    error = gr_member_join(&joiner->member, ring, &request, known.spin_ns);
    if (error) {
        free(joiner);
        return error;
    }
    joiner->member.peek = peek;
    joiner->early = known.flags & GPURING_EARLY && ring->fences.host;
    gr_reader_start(&joiner->reader, joiner->member.control, joiner->member.id,
                    known.flags & GPURING_START_NEWEST);
    gr_context_check_add(&joiner->member);
    *consumer = joiner;
    return 0;
}

void gpuring_consumer_free(struct gpuring_consumer *consumer)
{
    gr_member_close(member_of(consumer));
}

static int timed_out(struct gpuring_consumer *consumer, int64_t timeout_ns)
{
    struct gr_member *member = &consumer->member;
    const struct gr_control *control = member->control;
    uint64_t next = gr_position(control, gr_cursor_index(control, member->id));

    if (timeout_ns == 0)
        return gr_fail_quickly(ETIMEDOUT, "no frame is ready");
    struct gr_stall stall = gr_stall_of_frame(control, next, consumer->reader.stages_done);
    if (!stall.stalled && gr_fence_any_pending(control, member->id))
        return gr_fail(ETIMEDOUT, "timed out waiting for this reader's own stream to finish with "
                                  "the frames that it released");
    return gr_fail_timeout(control, "a frame", stall);
}

/* With a take, makes the stream wait for that frame. With none, only checks the stream. */
static int use_stream(struct gr_member *member, gpuring_stream stream, const struct gr_take *take)
{
    struct gpuring *ring = member->ring;
    int entered = gr_context_enter(&ring->gpu);
    int error = entered;

    if (entered >= 0)
        error = take ? gr_stream_wait_fence(&ring->fences, stream, take->slot,
                                            take->progress.writer, take->progress.fence)
                     : gr_stream_check(stream);
    gr_context_leave(entered);
    return error && error != -EINVAL ? gr_context_check_after_error(member) : error;
}

static int describe(struct gr_hold *hold)
{
    const struct gr_control *control = hold->member->control;
    struct gpuring_frame *frame = &hold->frame;

    frame->sequence = hold->take.sequence;
    frame->skipped = hold->take.skipped;
    frame->lost = hold->take.lost;
    frame->dropped = hold->take.dropped;
    return gr_slot_fields_read(frame, &control->slots[hold->take.slot], &control->shape);
}

static int count_as_skipped(struct gr_member *member, void *take)
{
    gr_reader_count_as_skipped(&consumer_of(member)->reader, take);
    return 0;
}

int gpuring_acquire(struct gpuring_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                    struct gpuring_frame **frame)
{
    struct gr_member *member = member_of(consumer);

    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *frame = NULL;
    int error = gr_member_check_handle(member);
    if (!error)
        error = gr_ring_check_stream(member->ring, &stream);
    if (error)
        return error;
    struct request request = {.early = consumer->early && stream != GPURING_NO_STREAM};
    if (request.early && stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "early acquire makes one stream wait: not GPURING_ALL_STREAMS");
    if (request.early)
        error = use_stream(member, stream, NULL);
    if (!error)
        error = gr_wait_as_caller(member, timeout_ns, try_acquire, &request);
    if (error)
        return error == -ETIMEDOUT ? timed_out(consumer, timeout_ns) : error;

    struct gr_hold *hold = request.hold;
    if (member->role == GPURING_STAGE && gr_ring_has_cuda(member->ring))
        gr_context_check_expect_fence(); /* which it issued with the frame */
    error = describe(hold);
    if (!error && hold->take.on_gpu)
        error = use_stream(member, stream, &hold->take);
    if (error == -EINVAL)
        gr_poll_fd_attempt(member, count_as_skipped, &hold->take);
    if (error)
        gr_consumer_give_back(hold, GPURING_NO_STREAM, GR_DROPPED);
    else
        *frame = &hold->frame;
    return error;
}

int gr_consumer_give_back(struct gr_hold *hold, gpuring_stream stream,
                          enum gr_write_state write_state)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    const struct gr_reader *reader = &consumer_of(member)->reader;
    const struct gr_take *take = &hold->take;
    bool is_stage = member->role == GPURING_STAGE;
    bool rewrites = is_stage && write_state == GR_QUEUED;
    int64_t used = rewrites ? gr_slot_fields_check(&hold->frame, &control->shape) : 0;
    int error = used < 0 ? (int)used : gr_hold_order(hold, stream);

    if (error == -EINVAL)
        return error;
    GR_STEP(RELEASE_ORDERED);
    if (is_stage) {
        if (rewrites && !error)
            gr_slot_fields_write(&control->slots[take->slot], &hold->frame, used);
        if (!hold->fence)
            gr_fence_signal(control, take->slot, member->id, take->progress.fence);
        gr_reader_pass_on(reader, take, error ? GR_LOST : write_state);
    }
    gr_reader_release(reader, take->slot);
    /* Only now: gr_recovery_reclaim() counts the frames that are still held. */
    if (error && (is_stage || member->role == GPURING_WORKER))
        atomic_fetch_add(&reader->cursor->lost, 1);
    gr_hold_end(hold);
    return error;
}

int gpuring_release(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (hold->member->role == GPURING_PRODUCER)
        return gr_fail(EINVAL, "this frame was reserved: publish it or cancel it");
    return gr_consumer_give_back(hold, stream, GR_QUEUED);
}

int gpuring_consumer_verify(struct gpuring_consumer *consumer, uint64_t sequence)
{
    int error = gr_member_check_handle(member_of(consumer));

    if (error)
        return error;
    if (sequence >= gr_log_head(consumer->member.control))
        return gr_fail(EINVAL, "frame %" PRIu64 " has not been published", sequence);
    error = gr_recovery_verify(consumer->member.control, sequence);
    if (error == -EINPROGRESS)
        return gr_fail_quickly(EINPROGRESS, "the frame's writes have not finished");
    if (error == -EOWNERDEAD)
        return gr_fail(EOWNERDEAD, "frame %" PRIu64 " was lost: its writer crashed", sequence);
    return error ? gr_fail(ENODATA, "the record of frame %" PRIu64 " is gone", sequence) : 0;
}

void gpuring_consumer_interrupt(struct gpuring_consumer *consumer, int on)
{
    gr_member_interrupt(member_of(consumer), on);
}

int gpuring_consumer_fd(struct gpuring_consumer *consumer)
{
    return gr_poll_fd_get(member_of(consumer));
}

int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info)
{
    return gr_member_info(member_of(consumer), info);
}
