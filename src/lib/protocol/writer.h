/* A producer's side of the protocol. Nothing here waits. */
#ifndef GR_WRITER_H
#define GR_WRITER_H

#include "protocol/slot.h"

struct gr_writer {
    const struct gr_control *control;
    uint32_t member;
    bool is_live;
    /* Slots to try, oldest first: every slot is either here or in the log from tail on. The list
     * is private, so a crash cannot damage it, and it holds only the slots being stepped over. */
    uint64_t tail;
    uint16_t resume; /* in a long list, the slot after which the next claim goes on looking */
    struct {
        uint16_t previous, next;
    } list[GPURING_MAX_SLOTS + 1];
};

/* Makes a joining member live, and starts its run. */
void gr_writer_start(struct gr_writer *writer, const struct gr_control *control, uint32_t member);

/* Claims the oldest free slot. One thread at a time. */
enum gr_outcome gr_writer_claim(struct gr_writer *writer, uint32_t *slot);

/* What gr_writer_claim() would give. It claims nothing. */
enum gr_outcome gr_writer_peek(struct gr_writer *writer);

/* Publishes a claimed slot, whose record is written and whose fence (0 for none) is queued. Gives
 * the frame's sequence number. The slot stays pinned until gr_writer_announce(). */
uint64_t gr_writer_publish(const struct gr_writer *writer, uint32_t slot, uint64_t fence);
void gr_writer_announce(const struct gr_writer *writer, uint32_t slot, uint64_t sequence);

/* Gives a claimed slot back, empty. */
void gr_writer_cancel(const struct gr_writer *writer, uint32_t slot);

#endif
