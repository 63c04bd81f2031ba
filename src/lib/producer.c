#include <stdlib.h>

#include "blame.h"
#include "clock.h"
#include "consumer.h"
#include "health.h"
#include "loan.h"
#include "protocol/writer.h"
#include "record.h"
#include "sized.h"
#include "wait.h"
#include "watcher.h"

struct gpuring_producer {
    struct gr_member member;
    struct gr_writer writer;
};

static struct gr_member *member_of(struct gpuring_producer *producer)
{
    return producer ? &producer->member : NULL;
}

static struct gr_writer *writer_of(struct gr_member *member)
{
    return &((struct gpuring_producer *)member)->writer;
}

static int check_can_wait(const struct gr_member *member)
{
    int error = gr_member_check(member);

    return !error && gr_superseded(member->control) ? gr_fail_quickly(ESTALE, GR_REPLACED) : error;
}

static int try_reserve(struct gr_member *member, void *request)
{
    struct gpuring_frame **result = request;
    struct gr_loan *loan = NULL;
    int outcome = check_can_wait(member);

    if (!outcome)
        outcome = gr_loan_find(member, !result, &loan);
    if (!outcome)
        outcome = gr_writer_claim(writer_of(member), result ? &loan->take.slot : NULL);
    if (outcome || !result)
        return outcome;
    loan->frame = (struct gpuring_frame){.used = member->control->shape.slot_size,
                                         .source_time_ns = GPURING_NO_TIME,
                                         .producer = member->id};
    *result = gr_loan_lend(loan);
    return GR_READY;
}

int gpuring_producer_new(struct gpuring *ring, const struct gpuring_producer_options *options,
                         struct gpuring_producer **producer)
{
    struct gpuring_producer_options known;

    if (!producer)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *producer = NULL;
    int error = gr_ring_check(ring);
    if (!error)
        error = gr_sized_read(&known, sizeof known, options);
    if (error)
        return error;

    struct gr_application application = {.role = GPURING_PRODUCER,
                                         .max_holds = known.max_holds ? known.max_holds : 1};
    struct gpuring_producer *joiner = calloc(1, sizeof *joiner);
    if (!joiner)
        return gr_fail(ENOMEM, "out of memory");
    error = gr_member_join(&joiner->member, ring, &application, known.spin_ns);
    if (error) {
        free(joiner);
        return error;
    }
    joiner->member.get_frame = try_reserve;
    gr_writer_start(&joiner->writer, joiner->member.control, joiner->member.id);
    gr_health_enrol(&joiner->member);
    *producer = joiner;
    return 0;
}

void gpuring_producer_free(struct gpuring_producer *producer)
{
    gr_member_close(member_of(producer));
}

int gpuring_reserve(struct gpuring_producer *producer, int64_t timeout_ns,
                    struct gpuring_frame **frame)
{
    struct gr_member *member = member_of(producer);

    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *frame = NULL;
    int error = gr_member_check_handle(member);
    if (!error)
        error = gr_wait_as_caller(member, timeout_ns, try_reserve, frame);
    if (error != -ETIMEDOUT)
        return error;
    if (timeout_ns == 0)
        return gr_fail_quickly(ETIMEDOUT, "no slot is free");
    return gr_blame(member->control, "a free slot", gr_stall_of_producers(member->control));
}

int gpuring_publish(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_loan *loan;
    int error = gr_loan_of(frame, &loan);

    if (error)
        return error;
    struct gr_member *member = loan->member;
    const struct gr_control *control = member->control;
    if (member->role != GPURING_PRODUCER)
        return gr_fail(EINVAL, "this frame was acquired: give it back with gpuring_release()");
    int64_t used = gr_record_check(frame, &control->shape);
    error = used < 0 ? (int)used : gr_loan_order(loan, stream);
    if (error == -EINVAL)
        return error;

    if (error) {
        gr_writer_cancel(writer_of(member), loan->take.slot);
    } else {
        struct gr_slot *slot = &control->slots[loan->take.slot];
        gr_record_write(slot, frame, used);
        if (slot->producer != member->id)
            slot->producer = member->id;
        slot->dropped = atomic_load(&control->header->dropped);
        slot->publish_time_ns = gr_now();
        gr_writer_publish(writer_of(member), loan->take.slot, loan->ticket);
    }
    gr_loan_end(loan);
    return error;
}

int gpuring_cancel(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_loan *loan;
    int error = gr_loan_of(frame, &loan);

    if (error)
        return error;
    if (loan->member->role == GPURING_STAGE)
        return gr_consumer_give_back(loan, stream, GR_DROPPED);
    if (loan->member->role != GPURING_PRODUCER)
        return gr_fail(EINVAL, "only producers and stages cancel: use gpuring_release()");
    error = gr_loan_order(loan, stream);
    if (error == -EINVAL)
        return error;
    gr_writer_cancel(writer_of(loan->member), loan->take.slot);
    gr_loan_end(loan);
    return error;
}

int gpuring_producer_drop(struct gpuring_producer *producer)
{
    int error = gr_member_check_handle(member_of(producer));

    if (error)
        return error;
    struct gr_header *header = producer->member.control->header;
    atomic_fetch_add(&header->dropped, 1);
    atomic_fetch_add(&header->places[producer->member.id].dropped, 1);
    return 0;
}

static uint32_t count_consumers(const struct gr_member *member)
{
    return __builtin_popcountll(gr_roster_live(member->control, GR_CONSUMERS));
}

static int have_consumers(struct gr_member *member, void *request)
{
    const uint32_t *wanted = request;
    int error = check_can_wait(member);

    if (error)
        return error;
    return count_consumers(member) >= *wanted ? GR_READY : GR_WAIT_BELL;
}

int gpuring_producer_wait_consumers(struct gpuring_producer *producer, uint32_t count,
                                    int64_t timeout_ns)
{
    struct gr_member *member = member_of(producer);
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (count >= GR_MAX_MEMBERS)
        return gr_fail(EINVAL, "cannot wait for %u consumers: a ring has room for %d", count,
                       GR_MAX_MEMBERS - 1);
    error = gr_wait_as_caller(member, timeout_ns, have_consumers, &count);
    if (error != -ETIMEDOUT)
        return error;
    return gr_fail(ETIMEDOUT, "timed out waiting for %u consumers: %u have joined", count,
                   count_consumers(member));
}

void gpuring_producer_interrupt(struct gpuring_producer *producer, int on)
{
    gr_member_interrupt(member_of(producer), on);
}

int gpuring_producer_fd(struct gpuring_producer *producer)
{
    return gr_watcher_fd(member_of(producer));
}

int gpuring_producer_info(struct gpuring_producer *producer, struct gpuring_member_info *info)
{
    return gr_member_info(member_of(producer), info);
}
