/* One slot: who holds it, whose GPU work is outstanding on it, and how far its frame has got. */
#ifndef GR_SLOT_H
#define GR_SLOT_H

#include "protocol/layout.h"

/* What a member should do after trying to get a slot. */
enum gr_outcome {
    GR_READY,
    GR_WAIT_WAKEUP, /* sleep: whoever changes things will wake it */
    GR_WAIT_GPU,    /* poll: a GPU's store wakes nobody */
    GR_ENDED,
    GR_CRASHED,
    GR_STALE,        /* the ring was replaced, and has nothing more to give */
    GR_OTHER_MEMORY, /* the next frame is not in the reader's generation */
    GR_OWN_SLOT,     /* the reader has found that frame, and still uses it */
};

enum gr_write_state {
    GR_QUEUED,  /* the frame is finished when the writer's fence is signalled */
    GR_OPEN,    /* a stage has the frame, and has not queued its fence */
    GR_DROPPED, /* by a stage */
    GR_LOST,    /* the writer died first */
};

/* A frame's last writer. It is one word in shared memory. */
struct gr_progress {
    uint64_t fence; /* 0 when there was no GPU work */
    uint32_t writer;
    uint32_t stages_done; /* stages that have taken the frame */
    enum gr_write_state write_state;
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
    return progress.fence << GR_LOW_BITS | progress.writer << 6 | progress.stages_done << 2 |
           progress.write_state;
}

static inline struct gr_progress gr_progress_unpack(uint64_t word)
{
    return (struct gr_progress){.fence = word >> GR_LOW_BITS,
                                .writer = (word >> 6 & 63) % GPURING_MAX_MEMBERS,
                                .stages_done = word >> 2 & 15,
                                .write_state = (enum gr_write_state)(word & 3)};
}

/* Keeps a slot from being reused, unless it is empty. Check the frame in it afterwards. */
bool gr_slot_pin(const struct gr_control *control, uint32_t slot, uint32_t member);
void gr_slot_unpin(const struct gr_control *control, uint32_t slot, uint32_t member);

/* The holders that count: a vacant entry's bit does not. */
uint64_t gr_slot_holders(const struct gr_control *control, uint64_t holders);

/* How a frame looks to a reader that comes after a number of stages. It needs no pin. */
enum gr_frame_state gr_frame_state(const struct gr_control *control, uint32_t slot,
                                   uint64_t sequence, uint32_t stages_done,
                                   struct gr_progress *progress);

/* The log entry of the newest finished frame, or 0. Frames before floor may be overlooked.
 * on_gpu says whether a later one will finish without waking anybody. */
uint64_t gr_newest(const struct gr_control *control, uint64_t floor, bool *on_gpu);

/* Whether a producer may overwrite a slot with this holder word: GR_READY, or how to wait. */
enum gr_outcome gr_slot_reusable(const struct gr_control *control, uint32_t slot, uint64_t holders,
                                 bool is_live);

#endif
