/* Putting spans in order, and linking each to the one before it on its frame's way. */
#ifndef CLI_LINKS_H
#define CLI_LINKS_H

#include "timing/spans.h"

/* A frame's way is followed back through this many spans. */
#define LONGEST_WAY 64

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

enum status links_make(struct spans *spans);

/* The place in by_process of a process's first span that ended at or after a time. */
size_t links_find_ending(const struct spans *spans, int32_t pid, int64_t time_ns);

/* Whether a reader's frame did not wait for it: it was found, or was there before it joined. */
bool links_is_old(const struct span *span);

#endif
