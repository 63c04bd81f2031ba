#include "discovery/generations.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/fork_safe.h"
#include "base/test_steps.h"
#include "discovery/handshake.h"

/* A socket that is its own peer takes one descriptor, and no message from any other. */
int gr_mailbox_open(int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;

    gr_fd_begin();
    *fd = gr_fd_end(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (*fd < 0 || bind(*fd, name, sizeof address.sun_family) < 0 ||
        getsockname(*fd, name, &size) < 0 || connect(*fd, name, size) < 0) {
        gr_fd_close(fd);
        return gr_fail_errno(errno, "cannot open the socket that lets the ring grow");
    }
    while (recv(*fd, NULL, 0, 0) >= 0) { /* whatever a stranger sent before it was connected */
    }
    return 0;
}

void gr_generations_add(struct gr_generations *generations, uint32_t generation, int fd)
{
    generations->fds[generation] = fd;
    generations->held |= UINT32_C(1) << generation;
}

static int check(const struct gr_control *control, int fd, struct gr_extent extent)
{
    struct stat status;
    int error = gr_extent_check(&control->shape, extent);

    if (!error && control->shape.memory_kind == GPURING_MEMORY_HOST &&
        (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
         (uint64_t)status.st_size < extent.size))
        return gr_fail(EPROTO, "the slots' memory is smaller than the control block says");
    return error;
}

int gr_generations_check(struct gr_generations *generations, const struct gr_control *control)
{
    int error = 0;

    if (control->shape.grows && generations->mailbox_fd < 0)
        return gr_fail(EPROTO, "a member's handshake lacks the ring's descriptors");
    for (uint64_t held = generations->held; held && !error;) {
        uint32_t generation = gr_pop_member(&held);
        generations->extents[generation] = gr_growth_extent(control, generation);
        error = check(control, generations->fds[generation], generations->extents[generation]);
    }
    return error;
}

/* Gives -EAGAIN if the mailbox is empty. */
static int take_next(struct gr_generations *generations, const struct gr_control *control)
{
    uint32_t next = gr_last_generation(generations->held) + 1;
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(generations->mailbox_fd, MSG_PEEK, &message, fds);

    if (error)
        return error == -EPIPE ? gr_fail(EPROTO, "the ring's mailbox is broken") : error;
    struct gr_extent extent = gr_extent_of(&control->shape, message.slot_size);
    extent.size = message.memory_size;
    error = message.kind != GR_GROWN || next == GR_MAX_GENERATIONS
                ? gr_fail(EPROTO, "a member posted a malformed growth")
                : check(control, fds[0], extent);
    if (!error) {
        GR_STEP(GROW_RECEIVED);
        gr_generations_add(generations, next, fds[0]);
        generations->extents[next] = extent;
        gr_fd_close(&generations->mailbox_fd);
        generations->mailbox_fd = fds[1];
        fds[0] = fds[1] = -1;
        gr_growth_complete(control, next, extent);
    }
    gr_handshake_close(fds);
    return error;
}

int gr_generations_catch_up(struct gr_generations *generations, const struct gr_control *control)
{
    int error = 0;

    while (control->shape.grows && !error)
        error = take_next(generations, control);
    return error == -EAGAIN ? 0 : error;
}

int gr_generations_post(const struct gr_generations *generations, int fd, struct gr_extent extent)
{
    struct gr_message message = {
        .kind = GR_GROWN, .slot_size = extent.slot_size, .memory_size = extent.size};
    int fds[] = {fd, -1};
    int error = gr_mailbox_open(&fds[1]);

    if (error)
        return error;
    error = gr_handshake_send(generations->mailbox_fd, message, fds, 2);
    GR_STEP(GROW_POSTED);
    gr_fd_close(&fds[1]);
    return error ? gr_fail_errno(-error, "cannot pass the ring's new memory on") : 0;
}

void gr_generations_drop(struct gr_generations *generations, uint32_t which)
{
    for (uint64_t left = generations->held & which; left;)
        gr_fd_close(&generations->fds[gr_pop_member(&left)]);
    generations->held &= ~which;
}
