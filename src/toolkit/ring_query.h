/* Asks a ring about itself. */
#ifndef TOOLKIT_RING_QUERY_H
#define TOOLKIT_RING_QUERY_H

#include <gpuring.h>

/* Attaches to a ring that exists, unless Ctrl-C comes first. Gives the library's result. */
int open_now(const char *name, uint32_t flags, struct gpuring **ring);

struct gpuring_memory memory_of(struct gpuring *ring);
struct gpuring_status status_of(struct gpuring *ring);
const char *memory_name(uint32_t kind);
const char *ring_directory(void);

#endif
