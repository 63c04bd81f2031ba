#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/struct_size.h"
#include "frame/slot_fields.h"
#include "history/label.h"
#include "member/acquire.h"
#include "member/context_check.h"
#include "member/fire_triggers.h"
#include "member/frame_parts.h"
#include "member/hold.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "member/stall_report.h"
#include "protocol/offer.h"
#include "protocol/writer.h"
#include "ring/head_start.h"
#include "ring/mapping.h"

struct gpuring_producer {
    struct gr_member member;
    struct gr_writer writer;
    /* One more than the last frame's number. Any thread may publish; it orders nothing. */
    _Atomic uint64_t after_last;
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

    return !error && gr_is_replaced(member->control) ? gr_result_of(GR_STALE) : error;
}

static int peek(struct gr_member *member)
{
    int result = check_can_wait(member);

    if (!result)
        result = gr_hold_peek(member);
    return result ? result : gr_result_of(gr_writer_peek(writer_of(member)));
}

struct reservation {
    bool has_size;
    uint64_t size;
    struct gpuring_frame *frame;
};

/* Takes a slot that was just claimed, and the producer, to the ring's newest memory. */
static int move_slot(struct gr_member *member, uint32_t slot)
{
    uint32_t left;
    uint32_t generation = gr_growth_move_slot(member->control, slot, 0, &left);

    if (left)
        gr_memory_note_slot_left(member->ring, left);
    if (generation == member->memory.generation)
        return 0;
    int error = gr_member_move(member, generation);
    if (error)
        gr_writer_cancel(writer_of(member), slot);
    return error == -EAGAIN ? gr_fail(EPROTO, "the control block is damaged: its memory is unknown")
                            : error;
}

static int try_reserve(struct gr_member *member, void *request)
{
    struct reservation *reservation = request;
    struct gr_hold *hold = NULL;
    int result = check_can_wait(member);

    if (!result)
        result = gr_hold_find(member, &hold);
    if (!result)
        result = gr_result_of(gr_writer_claim(writer_of(member), &hold->take.slot));
    if (!result && member->control->shape.grows)
        result = move_slot(member, hold->take.slot);
    if (gr_must_wait(result))
        gr_history_note_wait(&member->history);
    if (result)
        return result;
    hold->blank_size = reservation->has_size ? reservation->size : member->memory.extent.slot_size;
    hold->frame = (struct gpuring_frame){
        .used = hold->blank_size, .source_time_ns = GPURING_NO_TIME, .producer = member->id};
    reservation->frame = gr_hold_begin(hold);
    return 0;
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
        error = gr_struct_size_read(&known, sizeof known, options);
    if (!error)
        error = gr_label_check(known.label);
    if (error)
        return error;
    if (known.flags &
        ~(uint64_t)(GPURING_PRODUCER_LIVE | GPURING_PRODUCER_ALONE | GPURING_PRODUCER_PACED))
        return gr_fail(EINVAL, "a producer's flag is set that this library does not know");

    struct gr_join_request request =
        gr_join_request(ring->listener.id, GPURING_PRODUCER, known.max_holds ? known.max_holds : 1);
    gr_label_choose(request.label, known.label);
    request.is_live = known.flags & GPURING_PRODUCER_LIVE;
    request.is_alone = known.flags & GPURING_PRODUCER_ALONE;
    struct gpuring_producer *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    int cancel_state = gr_cancel_disable();
    error = gr_member_join(&made->member, ring, &request, known.spin_ns);
    gr_cancel_restore(cancel_state);
    if (error) {
        free(made);
        return error;
    }
    made->member.peek = peek;
    made->member.history.flags = known.flags & GPURING_PRODUCER_PACED ? GPURING_SPAN_PACED : 0;
    gr_writer_start(&made->writer, made->member.control, made->member.id);
    gr_context_check_add(&made->member);
    atomic_store(&ring->has_waited, false); /* partner: gr_consumer_join() */
    gr_head_start_grant(ring);
    gr_service_announce_producer(ring->service);
    *producer = made;
    return 0;
}

void gpuring_producer_free(struct gpuring_producer *producer)
{
    gr_member_close(member_of(producer));
}

void gpuring_producer_fail(struct gpuring_producer *producer)
{
    if (producer)
        atomic_store(&producer->member.ends_failed, true); /* partner: leave() in lifecycle.c */
}

static struct gpuring_stall stall_of(const struct gr_control *control)
{
    return gr_stall_report(control, "a free slot", gr_stall_of_producers(control));
}

int gpuring_producer_stall(struct gpuring_producer *producer, struct gpuring_stall *stall)
{
    int error = gr_member_check_handle(member_of(producer));

    if (error)
        return error;
    struct gpuring_stall found = stall_of(producer->member.control);
    return gr_struct_size_write(stall, &found, sizeof found);
}

static int reserve(struct gpuring_producer *producer, struct reservation reservation,
                   int64_t timeout_ns, struct gpuring_frame **frame)
{
    struct gr_member *member = member_of(producer);

    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    int error = gr_member_check_handle(member);
    if (!error && reservation.size > member->memory.extent.slot_size) {
        error = check_can_wait(member);
        error = error ? error : gr_memory_grow(member->ring, reservation.size);
    }
    if (!error)
        error = gr_wait_as_caller(member, timeout_ns, try_reserve, &reservation);
    *frame = reservation.frame;
    if (error != -ETIMEDOUT)
        return error;
    if (timeout_ns == 0)
        return gr_fail_quickly(ETIMEDOUT, "no slot is free");
    return gr_fail(ETIMEDOUT, "timed out %s", stall_of(member->control).text);
}

int gpuring_reserve(struct gpuring_producer *producer, int64_t timeout_ns,
                    struct gpuring_frame **frame)
{
    return reserve(producer, (struct reservation){0}, timeout_ns, frame);
}

int gpuring_reserve_size(struct gpuring_producer *producer, uint64_t size, int64_t timeout_ns,
                         struct gpuring_frame **frame)
{
    return reserve(producer, (struct reservation){.has_size = true, .size = size}, timeout_ns,
                   frame);
}

int gpuring_publish(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    if (member->role != GPURING_PRODUCER)
        return gr_fail(EINVAL, "this frame was acquired: give it back with gpuring_release()");
    uint64_t used;
    error = gr_hold_finish(hold, stream, &used);
    if (error == -EINVAL)
        return error;

    if (error) {
        gr_hold_note_end(hold, gr_now(), true);
        gr_writer_cancel(writer_of(member), hold->take.slot);
    } else {
        gr_slot_fields_publish(control, hold->take.slot, frame, used, member->id);
        frame->publish_time_ns = gr_slot_fields_publish_time(control, hold->take.slot);
        uint64_t sequence = gr_writer_publish(writer_of(member), hold->take.slot, hold->fence);
        if (gr_offer_readers(control))
            gr_fire_triggers(hold, sequence, stream);
        gr_writer_announce(writer_of(member), hold->take.slot, sequence);
        frame->id.sequence = sequence;
        atomic_store_explicit(&((struct gpuring_producer *)member)->after_last, sequence + 1,
                              memory_order_relaxed);
        gr_hold_note_end(hold, frame->publish_time_ns, false);
    }
    gr_hold_end(hold);
    return error;
}

int gpuring_producer_last_id(struct gpuring_producer *producer, struct gpuring_frame_id *id)
{
    int error = gr_member_check_handle(member_of(producer));

    if (error)
        return error;
    if (!id)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    uint64_t after_last = atomic_load_explicit(&producer->after_last, memory_order_relaxed);
    *id = (struct gpuring_frame_id){0};
    if (!after_last)
        return gr_fail(ENOENT, "this producer has published no frame");
    *id = (struct gpuring_frame_id){member_of(producer)->control->shape.ring_id, after_last - 1};
    return 0;
}

int gpuring_cancel(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (hold->member->role == GPURING_STAGE)
        return gr_give_back(hold, stream, GR_DROPPED);
    if (hold->member->role == GPURING_WORKER)
        return gr_give_back(hold, stream, GR_LOST);
    if (hold->member->role != GPURING_PRODUCER)
        return gr_fail(EINVAL, "only producers, stages and workers cancel: use gpuring_release()");
    error = gr_hold_order(hold, stream);
    if (error == -EINVAL)
        return error;
    gr_hold_note_end(hold, gr_now(), true);
    gr_writer_cancel(writer_of(hold->member), hold->take.slot);
    gr_hold_end(hold);
    return error;
}

int gpuring_producer_drop_many(struct gpuring_producer *producer, uint64_t count)
{
    int error = gr_member_check_handle(member_of(producer));

    if (error)
        return error;
    if (count > UINT64_C(1) << 48)
        return gr_fail(EINVAL, "one call counts up to 2^48 dropped frames");
    struct gr_header *header = producer->member.control->header;
    gr_history_set_wait(&producer->member.history, 0); /* the next frame has not waited */
    atomic_fetch_add(&header->dropped, count);
    atomic_fetch_add(&header->members[producer->member.id].dropped, count);
    return 0;
}

int gpuring_producer_drop(struct gpuring_producer *producer)
{
    return gpuring_producer_drop_many(producer, 1);
}

static int have_consumers(struct gr_member *member, void *request)
{
    const uint32_t *wanted = request;
    int error = check_can_wait(member);

    if (error)
        return error;
    return gr_membership_consumers(member->control) >= *wanted ? 0 : GR_AFTER_WAKEUP;
}

int gpuring_producer_wait_consumers(struct gpuring_producer *producer, uint32_t count,
                                    int64_t timeout_ns)
{
    struct gr_member *member = member_of(producer);
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (count >= GPURING_MAX_MEMBERS)
        return gr_fail(EINVAL, "cannot wait for %u consumers: a ring has room for %d", count,
                       GPURING_MAX_MEMBERS - 1);
    error = gr_wait_as_caller(member, timeout_ns, have_consumers, &count);
    if (error != -ETIMEDOUT)
        return error;
    return gr_fail(ETIMEDOUT, "timed out waiting for %u consumers: %u have joined", count,
                   gr_membership_consumers(member->control));
}

void gpuring_producer_interrupt(struct gpuring_producer *producer, int on)
{
    gr_member_interrupt(member_of(producer), on);
}

int gpuring_producer_fd(struct gpuring_producer *producer)
{
    return gr_poll_fd_get(member_of(producer));
}

int gpuring_producer_info(struct gpuring_producer *producer, struct gpuring_member_info *info)
{
    return gr_member_info(member_of(producer), info);
}

int gpuring_producer_start_cuda(struct gpuring_producer *producer)
{
    struct gr_member *member = member_of(producer);
    struct gr_memory read_only;
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    struct gpuring *ring = member->ring;
    if (!(ring->flags & GPURING_NO_CONTEXT) || member->memory.base)
        return 0;
    if (atomic_load(&ring->references) > 2 || ring->buffers || atomic_load(&member->references) > 1)
        return gr_fail(EBUSY,
                       "CUDA can start only for a handle's one member, while it holds nothing");
    int cancel_state = gr_cancel_disable();
    if (!gr_ring_has_cuda(ring) && !(error = gr_mapping_start_late(ring)))
        gr_context_check_add(member);
    gr_cancel_restore(cancel_state);
    if (!error)
        error = gr_memory_use(ring, GR_USUAL_GENERATION, false, &read_only);
    return error ? error : gr_memory_use(ring, GR_USUAL_GENERATION, true, &member->memory);
}

int gpuring_producer_set_source(struct gpuring_producer *producer,
                                const struct gpuring_source_info *info)
{
    struct gpuring_source_info known;
    int error = gr_member_check_handle(member_of(producer));

    if (!error)
        error = gr_struct_size_read(&known, sizeof known, info);
    if (error)
        return error;
    if (!(known.rate >= 0))
        return gr_fail(EINVAL, "the source's rate is negative, or not a number");
    struct gr_source *source =
        &producer->member.control->header->members[producer->member.id].source;
    atomic_store(&source->decoder, known.decoder);
    atomic_store(&source->decoder_api, known.decoder_api);
    atomic_store(&source->width, known.width);
    atomic_store(&source->height, known.height);
    atomic_store(&source->reconnections, known.reconnections);
    atomic_store(&source->millihertz,
                 known.rate < UINT32_MAX / 1000 ? (uint32_t)(known.rate * 1e3 + 0.5) : UINT32_MAX);
    atomic_store(&source->state, known.state); /* partner: gpuring_get_source() */
    return 0;
}
