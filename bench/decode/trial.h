/* One measurement of many cameras that play the same clip. The cameras share one process, their
 * readers another, and a neighbour has a third. */
#ifndef BENCH_DECODE_TRIAL_H
#define BENCH_DECODE_TRIAL_H

#include "media/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct trial {
    const char *clip;
    unsigned cameras;
    bool host;       /* the rings' memory */
    bool cpu;        /* the decoder */
    bool flat_out;   /* not 30 frames a second */
    bool no_ring;    /* decode, and pass over each frame */
    bool neighbour;  /* another process keeps the GPU full */
    int64_t tick_ns; /* as in source_spec */
    int64_t duration_ns;
};

/* NAN where nothing was measured. */
struct figures {
    double frames_per_s, drops, cpus, mib_per_camera, loss_percent;
};

/* Exits if anything fails. */
struct figures trial_run(const struct trial *trial);

/* == Between the processes of a trial == */

/* All operations on these are sequentially consistent. */
struct tally {
    pid_t owner;              /* tells this trial's rings from others */
    _Atomic unsigned started; /* cameras that have given a frame */
    _Atomic unsigned reading; /* readers that have had one */
    _Atomic uint64_t frames;  /* that readers have had, or with no ring, that were decoded */
    _Atomic uint64_t drops;
    _Atomic uint64_t kernels;   /* that the neighbour has finished */
    _Atomic uint64_t gpu_bytes; /* in use on the whole GPU, once the cameras run */
};

/* Each of these runs until its process is killed. */
void run_cameras(const struct trial *trial, struct tally *tally);
void run_readers(const struct trial *trial, struct tally *tally);
void run_neighbour(const struct trial *trial, struct tally *tally);

static inline void sleep_ns(int64_t ns)
{
    nanosleep(&(struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND}, NULL);
}

#endif
