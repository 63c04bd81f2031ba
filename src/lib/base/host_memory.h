#ifndef GR_HOST_MEMORY_H
#define GR_HOST_MEMORY_H

#include <stdint.h>

/* Gives -ENOMEM for slots that the machine, or the caller's cgroup, has no room for. Nothing else
 * limits a memfd, short of the out-of-memory killer. */
int gr_host_memory_check(uint64_t size);

#endif
