/* Streams frames from one process to others, which check every byte. For demo and doctor. The
 * calling process must not have started CUDA, which does not survive fork. */
#ifndef CLI_SELF_TEST_H
#define CLI_SELF_TEST_H

#include "stream/send_frames.h"

#include <sys/types.h>

#define SELF_TEST_MAX_CONSUMERS 2

struct self_test_member {
    pid_t pid;
    struct stats stats;
    struct text frame; /* what a consumer last got */
};

struct self_test {
    struct self_test_member producer;
    struct self_test_member consumers[SELF_TEST_MAX_CONSUMERS];
};

/* The writer's consumers say how many readers to start, and its timeout bounds their waits.
 * STATUS_OK means that each of them got every frame, in order and exact. */
enum status self_test_run(struct feed_options options, struct self_test *self_test);

/* Runs work in a child process, on a copy of size bytes that comes back afterwards. */
enum status run_in_child(enum status (*work)(void *bytes), void *bytes, size_t size);

#endif
