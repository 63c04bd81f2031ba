/* Finding an origin's frame among a set's rings. Nothing here waits. */
#ifndef GR_LOOKUP_H
#define GR_LOOKUP_H

#include "follow/find.h"
#include "multi/choose.h"

/* As gr_lend(), but it gives -EAGAIN for any frame that is yet to come. */
int gr_lookup(const struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_loan *loan,
              int64_t now);

#endif
