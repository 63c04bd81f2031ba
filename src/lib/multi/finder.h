/* Finding a set's rings: a joiner for each name that it asks for or matches, and an index for each
 * that has a ring. */
#ifndef GR_FINDER_H
#define GR_FINDER_H

#include "follow/joiner.h"
#include "gpuring_set.h"

struct gr_finder;

/* An index that has news, or is new. New ones come in order. */
struct gr_report {
    uint32_t index;
    struct gr_joiner *joiner; /* it lasts until the index is reused */
    bool is_new;
    bool is_named; /* and not merely matched by a pattern */
};

/* The options have been checked. news_fd, an eventfd, is signalled when there is a report. */
int gr_finder_new(const char *const *names, uint32_t count,
                  const struct gpuring_set_options *options, int news_fd,
                  struct gr_finder **result);

/* Close the rings that were taken from its joiners between these two. */
void gr_finder_stop(struct gr_finder *finder);
void gr_finder_free(struct gr_finder *finder);

/* Whether a reader has just joined a ring, which takes microseconds to report. */
bool gr_finder_is_joining(const struct gr_finder *finder);

/* Gives the next report, if there is one. If not, it costs one load. */
bool gr_finder_collect(struct gr_finder *finder, struct gr_report *report);

/* Gives the next pattern from *position on that no ring of the set matches, or NULL. */
const char *gr_finder_next_unmatched(struct gr_finder *finder, uint32_t *position);

/* Gives the indexes of rings that have gone to those that wait for one, so collect before using any
 * joiner again. Gives -ENOSPC, once, for a ring that must wait on. */
int gr_finder_reuse_indexes(struct gr_finder *finder);

#endif
