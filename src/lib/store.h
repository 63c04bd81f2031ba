/* The two files that are a ring: its control block and its slot memory. Neither has a name, so
 * they go when the last descriptor does. */
#ifndef GR_STORE_H
#define GR_STORE_H

#include "protocol/layout.h"

struct gr_store {
    int control_fd, memory_fd;
    int lock_fd; /* carries the lock that shows this attachment alive */
    void *block;
    size_t block_size;
    struct gr_control control;
};

#define GR_STORE_CLOSED ((struct gr_store){.control_fd = -1, .memory_fd = -1, .lock_fd = -1})

/* Makes and maps a control block. The attachment's id names it for a moment. */
int gr_store_create_control(struct gr_store *store, const struct gr_shape *shape, uint64_t id);

/* Makes the slot memory of a host ring. */
int gr_store_create_host_memory(struct gr_store *store, uint64_t size);

/* Maps and checks the control block of descriptors that a member handed over. */
int gr_store_map(struct gr_store *store);

/* Takes the lock that shows an attachment alive. Unlike its socket, this cannot be deleted, and
 * a stopped process keeps it. */
int gr_store_sign_in(struct gr_store *store, uint64_t id);
void gr_store_sign_out(struct gr_store *store);
bool gr_store_is_signed_in(const struct gr_store *store, uint64_t id);

void gr_store_close(struct gr_store *store);

/* Removes the name that a creator leaves if it is killed in gr_store_create_control(). */
void gr_store_sweep(uint64_t id);

#endif
