/* The files that are a ring: its control block, its slot memory, and the eventfd that wakes its
 * pollers. None has a name, so they go when the last descriptor does. */
#ifndef GR_SHARED_FILES_H
#define GR_SHARED_FILES_H

#include "discovery/generations.h"
#include "discovery/handshake.h"
#include "protocol/attachment_id.h"

struct gr_shared_files {
    int control_fd, wake_fd;
    struct gr_generations generations;
    uint64_t locked_as; /* the attachment whose lock control_fd carries, or 0 */
    void *block;
    size_t block_size;
    struct gr_control control;
    struct gr_part_table *_Atomic part_tables;    /* NULL until they are first used */
    void *_Atomic histories[GPURING_MAX_MEMBERS]; /* likewise */
};

#define GR_SHARED_FILES_CLOSED                                                                     \
    ((struct gr_shared_files){.control_fd = -1, .generations.mailbox_fd = -1, .wake_fd = -1})

/* Makes and maps a control block. The attachment's id names it for a moment. With an id of 0 it
 * spares /dev/shm, which is small in a container. No GPU must need to reach such a block. */
int gr_shared_files_create_control(struct gr_shared_files *files, const struct gr_shape *shape,
                                   uint64_t id);

/* Makes the slot memory of a host ring, and gives its descriptor. Sparse memory has no pages yet.
 */
int gr_shared_files_create_host_memory(uint64_t size, bool sparse);

/* Lists the descriptors for a welcome, and gives how many there are, or an error. Close the first.
 */
int gr_shared_files_list(const struct gr_shared_files *files, int fds[GR_MESSAGE_FDS]);

/* Takes over those of a welcome, and leaves -1 in their places. */
void gr_shared_files_take(struct gr_shared_files *files, uint32_t generations,
                          int fds[GR_MESSAGE_FDS]);

/* Maps and checks the control block of descriptors that a member handed over. */
int gr_shared_files_map(struct gr_shared_files *files);

/* Gives the slots' tables of parts, which it maps at first use. A writer also makes them. */
int gr_shared_files_part_tables(struct gr_shared_files *files, bool to_write,
                                struct gr_part_table **tables);

/* Likewise for the history of a member's id. It gives NULL with an error. */
int gr_shared_files_history(struct gr_shared_files *files, uint32_t member, bool to_write,
                            void **history);

/* Takes the lock that shows an attachment alive. Unlike its socket, this cannot be deleted, and
 * a stopped process keeps it. */
int gr_shared_files_lock(struct gr_shared_files *files, uint64_t id);
void gr_shared_files_unlock(struct gr_shared_files *files);
bool gr_shared_files_is_locked(const struct gr_shared_files *files, uint64_t id);

/* Whether any attachment of a kind before this one has its lock. */
bool gr_shared_files_has_lock_before(const struct gr_shared_files *files,
                                     enum gr_attachment_kind kind);

/* Closes every descriptor, and leaves the control block readable. */
void gr_shared_files_keep_only_mapping(struct gr_shared_files *files);

void gr_shared_files_close(struct gr_shared_files *files);

/* Removes the name that a creator leaves if it is killed in gr_shared_files_create_control(). */
void gr_shared_files_remove_name(uint64_t id);

#endif
