/* One slot: who holds it, whose GPU work is outstanding on it, and how far its frame has got. */
#ifndef GR_SLOT_H
#define GR_SLOT_H

#include "protocol/layout.h"

/* What a member should do after trying to get a slot. */
enum gr_outcome {
    GR_READY,
    GR_WAIT_BELL, /* sleep: whoever changes things will ring */
    GR_WAIT_GPU,  /* poll: a GPU's store wakes nobody */
    GR_ENDED,
    GR_CRASHED,
};

enum gr_verdict {
    GR_QUEUED,  /* the frame is finished when the writer's ticket lands */
    GR_OPEN,    /* a stage has the frame, and has not queued its ticket */
    GR_DROPPED, /* by a stage */
    GR_LOST,    /* the writer died first */
};

/* A frame's last writer. It is one word in shared memory. */
struct gr_progress {
    uint64_t ticket; /* 0 when there was no GPU work */
    uint32_t writer;
    uint32_t passes; /* stages that have taken the frame */
    enum gr_verdict verdict;
};

enum gr_frame_state {
    GR_FRAME_FINISHED,
    GR_FRAME_ON_GPU,
    GR_FRAME_IN_STAGE, /* an earlier stage has yet to release it */
    GR_FRAME_TAKEN,    /* by another member of the stage that asks */
    GR_FRAME_DROPPED,
    GR_FRAME_LOST,
    GR_FRAME_OVERWRITTEN,
};

static inline uint64_t gr_progress_pack(struct gr_progress progress)
{
    return progress.ticket << GR_LOW_BITS | progress.writer << 6 | progress.passes << 2 |
           progress.verdict;
}

static inline struct gr_progress gr_progress_unpack(uint64_t word)
{
    return (struct gr_progress){.ticket = word >> GR_LOW_BITS,
                                .writer = (word >> 6 & 63) % GR_MAX_MEMBERS,
                                .passes = word >> 2 & 15,
                                .verdict = (enum gr_verdict)(word & 3)};
}

/* Keeps a slot from being reused, unless it is empty. Check the frame in it afterwards. */
bool gr_slot_pin(const struct gr_control *control, uint32_t slot, uint32_t member);
void gr_slot_unpin(const struct gr_control *control, uint32_t slot, uint32_t member);

/* The holders that count: a vacant place's bit does not. */
uint64_t gr_slot_holders(const struct gr_control *control, uint64_t holders);

/* Takes a member's next ticket on a slot that it has pinned. The slot is not reused until the
 * ticket is paid, by the member's stream or by gr_ticket_pay(). */
uint64_t gr_ticket_take(const struct gr_control *control, uint32_t slot, uint32_t member);
void gr_ticket_pay(const struct gr_control *control, uint32_t slot, uint32_t member,
                   uint64_t ticket);
bool gr_ticket_paid(const struct gr_control *control, uint32_t slot, uint32_t member,
                    uint64_t ticket);

/* The members with an unpaid ticket on a slot. */
uint64_t gr_slot_debtors(const struct gr_control *control, uint32_t slot);

/* Whether a member has an unpaid ticket on any slot. */
bool gr_member_owes(const struct gr_control *control, uint32_t member);

/* How a frame looks to a reader that comes after a number of stages. It needs no pin. */
enum gr_frame_state gr_frame_state(const struct gr_control *control, uint32_t slot,
                                   uint64_t sequence, uint32_t passes,
                                   struct gr_progress *progress);

/* The log entry of the newest finished frame, or 0. Frames before floor may be overlooked.
 * on_gpu says whether a later one will finish without ringing anybody. */
uint64_t gr_newest(const struct gr_control *control, uint64_t floor, bool *on_gpu);

/* Whether a producer may overwrite a slot with this holder word: GR_READY, or how to wait. */
enum gr_outcome gr_slot_reusable(const struct gr_control *control, uint32_t slot, uint64_t holders);

#endif
