/* Streams frames from one process to others, which check every byte. For demo and doctor. The
 * calling process must not have started CUDA, which does not survive fork. */
#ifndef CLI_SELF_TEST_H
#define CLI_SELF_TEST_H

#include "stream/send_frames.h"

#include <sys/types.h>

#define SELF_TEST_MAX_CONSUMERS 2

/* One process of a self-test: what it is told, and what it reports. */
struct self_test_member {
    const struct feed_options *options;
    bool produces;
    pid_t pid;
    struct stats stats;
    struct text frame; /* what a consumer last got */
};

/* Fills members with the producer, and then the writer's number of consumers, whose waits its
 * timeout bounds. STATUS_OK means that each of them got every frame, in order and exact. */
enum status self_test_run(struct feed_options options, struct self_test_member *members);

/* Runs work on each of count tasks of a size, in a child process each. The changes come back. */
enum status run_in_children(enum status (*work)(void *task), void *tasks, size_t size,
                            size_t count);

#endif
