/* The log: which slot each sequence number went to. */
#ifndef GR_LOG_H
#define GR_LOG_H

#include "protocol/layout.h"

enum { GR_UNPUBLISHED = -1, GR_FORGOTTEN = -2 };

static inline uint64_t gr_entry(uint64_t sequence, uint32_t slot)
{
    return (sequence + 1) << GR_LOW_BITS | slot;
}

/* The sequence number after an entry's own, so that an unused entry gives 0. */
static inline uint64_t gr_entry_end(uint64_t entry)
{
    return entry >> GR_LOW_BITS;
}

static inline int gr_entry_slot(const struct gr_control *control, uint64_t entry)
{
    uint64_t slot = entry & GR_LOW_MASK;
    return slot < control->shape.slots ? (int)slot : GR_FORGOTTEN;
}

/* A frame's slot, GR_UNPUBLISHED, or GR_FORGOTTEN once the log has lapped it. */
static inline int gr_log_find(const struct gr_control *control, uint64_t sequence)
{
    /* Partner: the CAS in gr_writer_publish(), which makes the frame's record visible. */
    uint64_t entry = atomic_load(&control->log[sequence & control->log_mask]);

    if (gr_entry_end(entry) <= sequence)
        return GR_UNPUBLISHED;
    return gr_entry_end(entry) == sequence + 1 ? gr_entry_slot(control, entry) : GR_FORGOTTEN;
}

/* The next sequence number. It never depends on a publisher living to update the hint. */
static inline uint64_t gr_log_head(const struct gr_control *control)
{
    /* Partner: the release store in gr_writer_announce(); entries below the hint exist. */
    uint64_t head = atomic_load_explicit(&control->header->head, memory_order_acquire);

    for (head &= UINT64_MAX >> GR_LOW_BITS;;) {
        uint64_t end = gr_entry_end(atomic_load(&control->log[head & control->log_mask]));
        if (end <= head)
            return head;
        head = end;
    }
}

/* The oldest sequence number that the log still knows. */
static inline uint64_t gr_log_tail(const struct gr_control *control, uint64_t head)
{
    return head > control->log_mask ? head - control->log_mask - 1 : 0;
}

#endif
