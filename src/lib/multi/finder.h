/* Finding a set's rings, and giving each an index.
 *
 * The service thread hears of directories and listeners that appear. It then starts a short-lived
 * thread for that one name, so that a ring that is slow to answer delays no other. The set's caller
 * collects the results, and hands back the consumers that it has done with. */
#ifndef GR_FINDER_H
#define GR_FINDER_H

#include "multi/set_join.h"

struct gr_finder;

/* What has changed for one ring. The first report of each index comes in order. */
struct gr_report {
    uint32_t index;
    const char *name;                  /* it lasts as long as the finder */
    bool is_named;                     /* and not merely matched by a pattern */
    struct gpuring_consumer *consumer; /* newly joined, and now the caller's */
    int error;                         /* of the last try; -ENOENT if there is no ring */
    bool someone_left;                 /* since gr_finder_leave() refused */
};

/* news_fd, an eventfd, is signalled whenever there is something to collect. */
int gr_finder_new(const char *const *names, uint32_t count,
                  const struct gpuring_set_options *options, int news_fd,
                  struct gr_finder **result);
void gr_finder_free(struct gr_finder *finder);

const struct gpuring_set_options *gr_finder_options(const struct gr_finder *finder);

/* Gives the next report, if there is one. If not, it costs one load. */
bool gr_finder_collect(struct gr_finder *finder, struct gr_report *report);

/* Gives -ENOSPC, once, after a ring was left out for want of an index. */
int gr_finder_check(struct gr_finder *finder);

/* Takes a consumer back, unless a producer could then come unnoticed. */
bool gr_finder_leave(struct gr_finder *finder, uint32_t index, struct gpuring_consumer *consumer);

/* Takes back a consumer that has failed with this thread's message, and joins afresh. */
void gr_finder_retry(struct gr_finder *finder, uint32_t index, struct gpuring_consumer *consumer,
                     int error);

/* The message of a ring's last failure. */
void gr_finder_reason(struct gr_finder *finder, uint32_t index, char text[GPURING_ERROR_SIZE]);

#endif
