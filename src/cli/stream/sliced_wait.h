/* A wait for the ring that says what it waits for, once it drags on in front of a terminal:
 *
 *     struct sliced_wait wait = sliced_wait_begin(stats, timeout_ns);
 *     do
 *         result = gpuring_reserve(producer, wait.slice_ns, &frame);
 *     while (sliced_wait_again(&wait, result));
 */
#ifndef CLI_SLICED_WAIT_H
#define CLI_SLICED_WAIT_H

#include "toolkit/stats.h"

struct sliced_wait {
    int64_t slice_ns;
    int64_t left_ns; /* after this slice; negative for ever */
    const struct stats *stats;
};

struct sliced_wait sliced_wait_begin(const struct stats *stats, int64_t timeout_ns);
bool sliced_wait_again(struct sliced_wait *wait, int result);

#endif
