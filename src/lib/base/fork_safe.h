/* Living in someone else's process: descriptors, mappings and threads that stay out of its way.
 * A forked child keeps none of them, since it would hide its parent's death. */
#ifndef GR_FORK_SAFE_H
#define GR_FORK_SAFE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Changes in a forked child. A handle made under another value is the parent's. */
extern unsigned gr_process_generation;

/* Put the call that opens a descriptor between these two, so that no fork comes in between:
 *
 *     gr_fd_begin();
 *     int fd = gr_fd_end(socket(...));
 *
 * The result is close-on-exec and above stderr, or -1 with errno set. */
void gr_fd_begin(void);
int gr_fd_end(int fd);

/* Takes on one more descriptor before gr_fd_end(). */
int gr_fd_adopt(int fd);

/* Doubles the soft limit on descriptors, as far as the hard one allows, and gives whether it is now
 * above limit. From then on ours lie beyond those that select() can take. */
bool gr_fd_raise_limit(int limit);

/* Gives a new descriptor the lowest number, because the program may put it in select(). */
void gr_fd_make_selectable(int *fd);

/* Closes *fd unless it is -1, and sets it to -1. errno survives. */
void gr_fd_close(int *fd);

/* A path by which an open descriptor, or a name in an open directory, can be reached. It is short
 * enough for a socket address, however long the real path is. */
struct gr_fd_path {
    char text[64];
};
struct gr_fd_path gr_fd_path(int fd, const char *name);

/* A shared mapping of part of a file, or NULL with errno set. In a forked child its addresses
 * fault.
 */
void *gr_map(int fd, off_t offset, size_t size, int protection, int flags);

/* address may be NULL. */
void gr_unmap(void *address, size_t size);

/* Starts a thread that takes no signals. Gives 0, or an error with a message. */
int gr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
