/* What is behind a slow step. A frame that queued may have waited for its reader to finish with
 * another, and a hold may have been spent waiting for a slot or a reply. */
#ifndef CLI_CAUSE_H
#define CLI_CAUSE_H

#include "timing/way.h"

struct cause {
    struct step step;
    /* For back-pressure: the reader that kept the slot, or NULL. */
    const struct span *blocker;
    bool blocker_was_on_gpu;
};

struct cause cause_of(const struct spans *spans, const struct step *slow);

/* Whether two are of one kind, and name the same process. */
bool cause_is_same(const struct cause *a, const struct cause *b);

#endif
