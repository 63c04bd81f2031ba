/* The descriptors of a ring's slot memory, and how a new generation's reaches every attachment.
 *
 * A ring that grows has a mailbox: a socket that all its attachments share. A grower posts the new
 * memory there, with the mailbox for the growth after that. Everyone only peeks, so the first
 * message wins for all, a stopped process finds it when it wakes, and the kernel frees it with the
 * last descriptor. Once an attachment's service runs, all of this needs the service thread's lock.
 */
#ifndef GR_GENERATIONS_H
#define GR_GENERATIONS_H

#include "protocol/growth.h"

struct gr_generations {
    uint32_t held;  /* one bit for each that has its descriptor here; the highest always has */
    int mailbox_fd; /* for the one after the highest, or -1 on a ring that does not grow */
    int fds[GR_MAX_GENERATIONS];
    struct gr_extent extents[GR_MAX_GENERATIONS];
};

int gr_mailbox_open(int *fd);

/* Takes over a descriptor. */
void gr_generations_add(struct gr_generations *generations, uint32_t generation, int fd);

/* Reads and checks the extents of those that a member handed over. */
int gr_generations_check(struct gr_generations *generations, const struct gr_control *control);

/* Takes on every generation that has been posted, and completes its growth. */
int gr_generations_catch_up(struct gr_generations *generations, const struct gr_control *control);

/* Offers memory as the next generation. Catch up to learn whose was first. */
int gr_generations_post(const struct gr_generations *generations, int fd, struct gr_extent extent);

/* Closes the descriptors of some. */
void gr_generations_drop(struct gr_generations *generations, uint32_t which);

#endif
