/* Choosing the frames that `why` shows: a typical one for each path, and the slowest for each
 * cause.
 */
#ifndef CLI_FINDINGS_H
#define CLI_FINDINGS_H

#include "timing/cause.h"

struct finding {
    struct way way;
    size_t frames; /* that took a typical frame's path */
    struct cause cause;
};

struct findings {
    /* The caller sets these, and zeroes the rest. */
    const struct spans *spans;
    char **names; /* or patterns, of which a way must pass through one; none for any */
    int64_t since_ns;
    size_t most; /* of the slowest */

    struct finding *typical, *slowest; /* each with its longest first */
    size_t typical_count, slowest_count;
};

enum status findings_make(struct findings *findings);
void findings_free(struct findings *findings);

#endif
