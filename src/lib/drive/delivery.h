/* The first step of a drive's graph: learning which frame it runs on, if any, and bringing that to
 * where the caller's graph looks. delivery.cu compiles this for the GPU, and the test driver for
 * the CPU. Run make-ptx after changing it. */
#ifndef GR_DELIVERY_H
#define GR_DELIVERY_H

#include <stdbool.h>
#include <stdint.h>

#include "protocol/trigger.h"

#define GR_DELIVERY_KERNEL "gpuring_deliver"
#define GR_DELIVERY_THREADS 512

/* A run that has yet to start has a slot, or is one of a few that were queued ahead. */
#define GR_ORDERS 8192
#define GR_MOST_RUNS_AHEAD 8

/* In pinned memory. Runs count from 0. */
struct gr_orders {
    /* For each run, its pick and the ticket that it waits for. The CPU replaces GR_UNDECIDED. */
    uint64_t order[GR_ORDERS];
    uint64_t report; /* the last run's pick, below the count of runs that have started */
};

/* In device memory. */
struct gr_delivery_state {
    uint64_t arrivals; /* of blocks, in all runs */
    uint64_t report;
};

/* Rows to copy. Their offsets, pitches and length count units of 1, 4 or 16 bytes. */
struct gr_stretch {
    uint64_t from, from_pitch, to, to_pitch, length, rows, unit;
};

/* The kernel's parameter. Addresses are the GPU's, and 0 where there is none. */
struct gr_delivery {
    uint64_t orders, state, trigger;
    uint64_t slots, slot_stride, slot_count;
    uint64_t cell, buffer;
    uint64_t condition; /* the handle of the rest of the graph */
    uint32_t has_condition, stretch_count;
    struct gr_stretch stretches[8];
};

/* What a run does, from its order and its trigger, read in any order. The CPU's pick wins, and
 * without one a producer has fired. Gives GR_UNDECIDED if they must be read again: the trigger has
 * moved on, so the order has been given meanwhile. */
#ifdef __CUDA__
__attribute__((device))
#endif
static inline uint32_t
gr_delivery_pick(uint64_t order, uint64_t trigger)
{
    bool is_fired =
        GR_TICKET_OF(trigger) == GR_TICKET_OF(order) && GR_PICK_OF(trigger) != GR_NO_FRAME;

    return GR_PICK_OF(GR_PICK_OF(order) == GR_UNDECIDED && is_fired ? trigger : order);
}

#endif
