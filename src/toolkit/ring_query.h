/* Asks a ring about itself. */
#ifndef TOOLKIT_RING_QUERY_H
#define TOOLKIT_RING_QUERY_H

#include <gpuring.h>

/* Attaches without loading CUDA, until Ctrl-C at the latest. Gives the library's result. */
int open_without_cuda(const char *name, int64_t timeout_ns, struct gpuring **ring);

struct gpuring_memory memory_of(struct gpuring *ring);
struct gpuring_status status_of(struct gpuring *ring);
const char *memory_name(uint32_t kind);
const char *ring_directory(void);

#endif
