/* Slot memory on a GPU. The caller has entered the GPU's context. */
#ifndef GR_DEVICE_MEMORY_H
#define GR_DEVICE_MEMORY_H

#include "cuda/context.h"

/* Allocates at least *size bytes, and says how many. From then on the descriptor, which is the
 * result, is all that keeps them. */
int gr_device_memory_create(const struct gr_gpu *gpu, uint64_t *size);

/* Maps the whole of an allocation. */
int gr_device_memory_map(const struct gr_gpu *gpu, int fd, size_t size, bool writable,
                         void **address);

void gr_device_memory_unmap(void *address, size_t size);

#endif
