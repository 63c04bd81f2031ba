/* Streams frames from one process to others, which check every byte. For demo and doctor. The
 * calling process must not have started CUDA, which does not survive fork. */
#ifndef CLI_TRIAL_H
#define CLI_TRIAL_H

#include "sender.h"

#include <sys/types.h>

#define TRIAL_MAX_CONSUMERS 2

struct trial_member {
    pid_t pid;
    struct tally tally;
    struct text frame; /* what a consumer last got */
};

struct trial {
    struct trial_member producer;
    struct trial_member consumers[TRIAL_MAX_CONSUMERS];
};

/* plan.consumers says how many readers to start, and plan.timeout_ns bounds each of their waits.
 * STATUS_OK means that each of them got every frame, in order and exact. */
enum status trial_run(struct send_plan plan, const struct source_spec *spec, struct trial *trial);

/* Runs work in a child process, on a copy of size bytes that comes back afterwards. */
enum status run_in_child(enum status (*work)(void *bytes), void *bytes, size_t size);

#endif
