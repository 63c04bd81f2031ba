/* Ways to hand frames from one process to others: gpuring's, and its rivals'. */
#ifndef BENCH_METHOD_H
#define BENCH_METHOD_H

#include "runner/worker.h"

/* One worker's end of a trial. Frames are numbered from 0. */
struct link {
    const struct workload *load;
    bool producing;
    unsigned consumer; /* which one, from 0; any stages come after the consumers */
    uint64_t drops;
    char *slots; /* for rivals: frame i lies at link_slot() */
    size_t stride;
    struct gpuring *ring;
};

struct method {
    const char *name;
    bool one_process; /* the producer consumes its own frames */
    bool copies;      /* so large frames need a longer period */
    bool launches;    /* acquire() has queued the consumer's kernel */
    unsigned stages;  /* processes that pass each frame on, and run no kernel */

    /* Optional, in the coordinator, around a comparison. Workers start after one and end before
     * the other. start() gives NULL, or why the method cannot run here. */
    const char *(*start)(const struct workload *load);
    void (*stop)(void);

    /* The producer opens first, and closes last. */
    void (*open)(struct link *link);
    void (*close)(struct link *link);

    /* Each is ordered with the work on self.stream, as its namesake in gpuring.h is. */
    void *(*reserve)(struct link *link, uint64_t frame);
    void (*publish)(struct link *link, uint64_t frame);
    void *(*acquire)(struct link *link, uint64_t frame);
    void (*release)(struct link *link, uint64_t frame);
};

/* ring.c */
extern const struct method gpuring_default, gpuring_early, gpuring_spin, gpuring_stage,
    gpuring_driven;
extern const struct method host_gpuring, host_gpuring_sleep;
/* write_value.c */
extern const struct method value_floor, write_value, write_wake, same_calls, host_copy, one_process;
/* cuda_ipc.c */
extern const struct method ipc_event, stream_sync;
/* host.c */
extern const struct method host_floor, host_socket;
/* iceoryx.c */
extern const struct method host_iceoryx;

/* == Parts that rivals share == */

static inline bool link_is_stage(const struct link *link)
{
    return link->consumer >= link->load->consumers;
}

void *link_slot(struct link *link, uint64_t frame);
void no_step(struct link *link, uint64_t frame);

/* Borrows the memory of a ring, so that only the ordering differs from gpuring's. */
void link_map_slots(struct link *link);
void link_unmap_slots(struct link *link);

/* One turn of a spinning wait. */
void spin_once(unsigned *turns);

/* Spins until a counter reaches a value. */
void spin_for(struct counter *counter, uint64_t value);

/* Spins until every consumer has released the slot of a frame. */
void *reserve_by_counter(struct link *link, uint64_t frame);

void semaphore_wait(sem_t *semaphore);
void wake_consumers(struct link *link);

#endif
