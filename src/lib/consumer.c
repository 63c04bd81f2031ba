#include "consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "blame.h"
#include "health.h"
#include "loan.h"
#include "protocol/death.h"
#include "protocol/log.h"
#include "record.h"
#include "sized.h"
#include "steps.h"
#include "text.h"
#include "wait.h"
#include "watcher.h"

#define KNOWN_FLAGS (GPURING_START_NEWEST | GPURING_EARLY)
#define DEFAULT_HOLDS 2
#define LONGEST_GROUP_NAME (sizeof((struct gr_place *)0)->group - 1)

struct gpuring_consumer {
    struct gr_member member;
    struct gr_reader reader;
    bool early;
};

struct request {
    bool early;
    struct gr_loan *loan;
};

static struct gr_member *member_of(struct gpuring_consumer *consumer)
{
    return consumer ? &consumer->member : NULL;
}

static struct gpuring_consumer *consumer_of(struct gr_member *member)
{
    return (struct gpuring_consumer *)member;
}

static int try_acquire(struct gr_member *member, void *argument)
{
    struct gpuring_consumer *consumer = consumer_of(member);
    struct request *request = argument;
    struct gr_loan *loan = NULL;
    int outcome = gr_member_check(member);

    if (!outcome)
        outcome = gr_loan_find(member, !request, &loan);
    if (outcome)
        return outcome;
    /* Read first, so that every frame from before the replacement is delivered. */
    bool replaced = gr_superseded(member->control);
    outcome = request ? gr_reader_next(&consumer->reader, request->early, &loan->take)
                      : gr_reader_next(&consumer->reader, consumer->early, NULL);
    if (outcome == GR_READY && request) {
        gr_loan_lend(loan);
        request->loan = loan;
    }
    if (outcome == GR_ENDED)
        return gr_fail_quickly(EPIPE, "end of stream");
    if (outcome == GR_CRASHED)
        return gr_fail_quickly(EOWNERDEAD, "the producer crashed");
    return outcome == GR_WAIT_BELL && replaced ? gr_fail_quickly(ESTALE, GR_REPLACED) : outcome;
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
    return role == GPURING_WORKER
               ? gr_text_check_name("group name", options->group, LONGEST_GROUP_NAME)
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
        error = gr_sized_read(&known, sizeof known, options);
    if (!error)
        error = check_options(&known, ring->store.control.shape.stages);
    if (error)
        return error;

    uint32_t usual_holds = ring->store.control.shape.slots == 1 ? 1 : DEFAULT_HOLDS;
    struct gr_application application = {
        .role = known.role,
        .max_holds = known.max_holds ? known.max_holds : usual_holds,
        .stage = known.stage,
        .group = known.group,
    };
    struct gpuring_consumer *joiner = calloc(1, sizeof *joiner);
    if (!joiner)
        return gr_fail(ENOMEM, "out of memory");
    error = gr_member_join(&joiner->member, ring, &application, known.spin_ns);
    if (error) {
        free(joiner);
        return error;
    }
    joiner->member.get_frame = try_acquire;
    joiner->early = known.flags & GPURING_EARLY && ring->order.host;
    gr_reader_start(&joiner->reader, joiner->member.control, joiner->member.id,
                    known.flags & GPURING_START_NEWEST);
    gr_health_enrol(&joiner->member);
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
    struct gr_stall stall = gr_stall_of_frame(control, next, consumer->reader.passes);
    if (!stall.stalled && gr_member_owes(control, member->id))
        return gr_fail(ETIMEDOUT, "timed out waiting for this reader's own stream to finish with "
                                  "the frames that it released");
    return gr_blame(control, "a frame", stall);
}

/* With a take, makes the stream wait for that frame. With none, only checks the stream. */
static int use_stream(struct gr_member *member, gpuring_stream stream, const struct gr_take *take)
{
    struct gpuring *ring = member->ring;
    int entered = gr_gpu_enter(&ring->gpu);
    int error = entered;

    if (entered >= 0)
        error = take ? gr_order_await(&ring->order, stream, take->slot, take->progress.writer,
                                      take->progress.ticket)
                     : gr_order_check_stream(stream);
    gr_gpu_leave(entered);
    return error && error != -EINVAL ? gr_health_sort_out(member) : error;
}

static int describe(struct gr_loan *loan)
{
    const struct gr_control *control = loan->member->control;
    struct gpuring_frame *frame = &loan->frame;

    frame->sequence = loan->take.sequence;
    frame->skipped = loan->take.skipped;
    frame->lost = loan->take.lost;
    frame->dropped = loan->take.dropped;
    return gr_record_read(frame, &control->slots[loan->take.slot], &control->shape);
}

static int disown(struct gr_member *member, void *take)
{
    gr_reader_disown(&consumer_of(member)->reader, take);
    return GR_READY;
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

    struct gr_loan *loan = request.loan;
    if (member->role == GPURING_STAGE && gr_ring_has_cuda(member->ring))
        gr_health_expect_ticket(); /* which it took with the frame */
    error = describe(loan);
    if (!error && loan->take.on_gpu)
        error = use_stream(member, stream, &loan->take);
    if (error == -EINVAL && member->watcher)
        gr_watcher_attempt(member->watcher, disown, &loan->take);
    else if (error == -EINVAL)
        disown(member, &loan->take);
    if (error)
        gr_consumer_give_back(loan, GPURING_NO_STREAM, GR_DROPPED);
    else
        *frame = &loan->frame;
    return error;
}

int gr_consumer_give_back(struct gr_loan *loan, gpuring_stream stream, enum gr_verdict verdict)
{
    struct gr_member *member = loan->member;
    const struct gr_control *control = member->control;
    const struct gr_reader *reader = &consumer_of(member)->reader;
    const struct gr_take *take = &loan->take;
    bool is_stage = member->role == GPURING_STAGE;
    bool rewrites = is_stage && verdict == GR_QUEUED;
    int64_t used = rewrites ? gr_record_check(&loan->frame, &control->shape) : 0;
    int error = used < 0 ? (int)used : gr_loan_order(loan, stream);

    if (error == -EINVAL)
        return error;
    GR_STEP(RELEASE_ORDERED);
    if (is_stage) {
        if (rewrites && !error)
            gr_record_write(&control->slots[take->slot], &loan->frame, used);
        if (!loan->ticket)
            gr_ticket_pay(control, take->slot, member->id, take->progress.ticket);
        gr_reader_pass_on(reader, take, error ? GR_LOST : verdict);
    }
    gr_reader_release(reader, take->slot);
    /* Only now: gr_death_bury() counts the frames that are still held. */
    if (error && (is_stage || member->role == GPURING_WORKER))
        atomic_fetch_add(&reader->cursor->lost, 1);
    gr_loan_end(loan);
    return error;
}

int gpuring_release(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_loan *loan;
    int error = gr_loan_of(frame, &loan);

    if (error)
        return error;
    if (loan->member->role == GPURING_PRODUCER)
        return gr_fail(EINVAL, "this frame was reserved: publish it or cancel it");
    return gr_consumer_give_back(loan, stream, GR_QUEUED);
}

int gpuring_consumer_verify(struct gpuring_consumer *consumer, uint64_t sequence)
{
    int error = gr_member_check_handle(member_of(consumer));

    if (error)
        return error;
    if (sequence >= gr_log_head(consumer->member.control))
        return gr_fail(EINVAL, "frame %" PRIu64 " has not been published", sequence);
    error = gr_death_verify(consumer->member.control, sequence);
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
    return gr_watcher_fd(member_of(consumer));
}

int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info)
{
    return gr_member_info(member_of(consumer), info);
}
