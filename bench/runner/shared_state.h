/* The memory that the coordinator shares with its workers. They are its forks, so pointers to
 * functions and constants mean the same in all of them. */
#ifndef BENCH_SHARED_STATE_H
#define BENCH_SHARED_STATE_H

#include "kit/kit.h"
#include "media/clock.h"
#include "private/cuda_api.h"
#include "runner/kernels.h"

#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>

#define MICROSECOND INT64_C(1000)

enum {
    MAX_CONSUMERS = 8,
    MAX_SLOTS = 10,     /* in a comparison */
    MAX_FRAMES = 22000, /* in one trial, with its warm-up */
    PAGE_ALIGN = 65536, /* the largest page size in use */
};

/* Workers. The consumers follow the first one, and the bystander is outside the stream. */
enum { PRODUCER, FIRST_CONSUMER, BYSTANDER = FIRST_CONSUMER + MAX_CONSUMERS, WORKERS };

#define CAMERA_FRAME_SIZE (1920 * 1080 * 3 / 2)
#define MAX_FRAME_SIZE ((size_t)256 << 20)
#define STAGING_SIZE (3 * MAX_FRAME_SIZE)

struct workload {
    const char *case_name; /* NULL unless the scenario has several */
    size_t size;
    unsigned slots, consumers, stages;
    uint64_t period_ns;   /* 0 is flat out */
    uint64_t lateness_ns; /* each frame is due up to this much later, at random */
    uint64_t kernel_ns;   /* the producer's kernel lasts at least this long */
    uint64_t jitter_ns;   /* and up to this much longer, at random */
    bool upload;          /* the producer copies from pinned memory, and runs no kernel */
    bool busy;            /* the bystander fills the GPU */
    unsigned warm_up, frames;
    unsigned count; /* of whatever a scale case varies */
};

/* Alone on its pair of cache lines, which some CPUs fetch together. */
struct counter {
    alignas(128) _Atomic uint64_t value;
};

/* What the GPU can reach. All but the last count frames. */
struct counters {
    struct counter published;
    struct counter released[MAX_CONSUMERS];
    struct counter checked[MAX_CONSUMERS];
    struct counter switches;
};

/* What one worker measured. */
struct measurements {
    alignas(128) uint64_t cpu_ns;
    uint64_t wall_ns, drops;
    int64_t growth;
    uint64_t threads, descriptors, wakeups;
    uint64_t call_ns[MAX_FRAMES], launch_ns[MAX_FRAMES];
    struct stamp stamps[MAX_FRAMES];
};

/* The coordinator clears this between trials. */
struct trial {
    alignas(PAGE_ALIGN) struct counters counters;
    alignas(PAGE_ALIGN) char ring_name[64];
    const struct method *method;
    struct workload load;
    uint64_t start_ns; /* when frame 0 is due */
    uint64_t control_size, switches;
    sem_t filled[MAX_CONSUMERS], emptied[MAX_CONSUMERS];
    struct cu_ipc_memory memory;
    struct cu_ipc_event events[1 + MAX_CONSUMERS][MAX_SLOTS];
    /* Default ordering on these three hands over the plain fields. */
    _Atomic unsigned arrivals;
    _Atomic bool begun, over;
};

struct shared_state {
    struct trial trial;
    uint32_t memory; /* enum gpuring_memory_kind */
    struct gpuring_gpu_info gpu;
    _Atomic bool stopping;
    struct measurements measured[WORKERS];
    alignas(PAGE_ALIGN) char staging[STAGING_SIZE]; /* takes memory only while in use */
};

extern struct shared_state *shared;

/* Zeroed memory that later forks share, aligned to PAGE_ALIGN. A failure ends the program. */
void *map_shared(size_t size);

/* Clears the trial and gives it a new ring name. method may be NULL. */
void trial_prepare(const struct method *method, const struct workload *load);

bool on_device(void);

#endif
