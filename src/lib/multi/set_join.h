/* How a set enters and leaves one ring. */
#ifndef GR_SET_JOIN_H
#define GR_SET_JOIN_H

#include "gpuring_set.h"
#include "member/consumer.h"

/* What is the same for every ring of a set. */
struct gr_set_terms {
    struct gpuring_set_options options;
    cu_context context; /* the creator's, or NULL */
    int giving_up;      /* ends every open that is under way */
};

/* Where a set had got to in the ring that it last left. */
struct gr_bookmark {
    uint64_t ring_id, next;
};

/* Checks the options, and notes the calling thread's context. */
int gr_set_terms_init(struct gr_set_terms *terms, const struct gpuring_set_options *options);

/* These two may take seconds, so they are for a thread of the library's own. */
int gr_set_join(const struct gr_set_terms *terms, const char *name, struct gr_bookmark bookmark,
                struct gpuring_consumer **consumer);
void gr_set_leave(struct gpuring_consumer *consumer);

struct gr_bookmark gr_set_bookmark(struct gpuring_consumer *consumer);

/* Whether a producer can come to the consumer's name only by attaching,  which shows in the
 * directory. That is so when every attachment is a following reader's, as a set's is. It needs the
 * service thread's lock. */
bool gr_set_can_leave(struct gpuring_consumer *consumer);

#endif
