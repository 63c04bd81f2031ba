/* Rivals on host memory. Both spin. */
#include "methods/method.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* == floor: a bare shared counter == */

static void count_published(struct link *link, uint64_t frame)
{
    (void)link;
    /* Pairs with spin_for() in acquire_counted(), and hands over the frame. */
    atomic_store_explicit(&shared->trial.counters.published.value, frame + 1, memory_order_release);
}

static void *acquire_counted(struct link *link, uint64_t frame)
{
    spin_for(&shared->trial.counters.published, frame + 1);
    return link_slot(link, frame);
}

static void count_released(struct link *link, uint64_t frame)
{
    /* Pairs with spin_for() in reserve_by_counter(), and hands back the slot. */
    atomic_store_explicit(&shared->trial.counters.released[link->consumer].value, frame + 1,
                          memory_order_release);
}

const struct method host_floor = {
    .name = "floor",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_counter,
    .publish = count_published,
    .acquire = acquire_counted,
    .release = count_released,
};

/* == socket: a copy through a Unix stream socket for each consumer == */

enum { SENDING, RECEIVING };

static int sockets[MAX_CONSUMERS][2];
static unsigned pairs;

static void close_sockets(void)
{
    for (; pairs > 0; pairs--) {
        close(sockets[pairs - 1][SENDING]);
        close(sockets[pairs - 1][RECEIVING]);
    }
}

static const char *make_sockets(const struct workload *load)
{
    int room = 4 << 20; /* the kernel grants what net.core.wmem_max allows */

    for (; pairs < load->consumers; pairs++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, sockets[pairs])) {
            close_sockets();
            return "cannot make a socket";
        }
        setsockopt(sockets[pairs][SENDING], SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
    }
    return NULL;
}

static void open_buffer(struct link *link)
{
    link->slots = aligned_alloc(64, link->load->size);
    if (!link->slots)
        fail_trial("no memory for a frame");
}

static void close_buffer(struct link *link)
{
    free(link->slots);
}

static void transfer(struct link *link, int fd)
{
    for (size_t done = 0; done < link->load->size;) {
        char *at = link->slots + done;
        size_t left = link->load->size - done;
        ssize_t moved = link->producing ? send(fd, at, left, MSG_NOSIGNAL) : recv(fd, at, left, 0);

        if (moved > 0)
            done += moved;
        else if (moved == 0 || errno != EAGAIN)
            fail_trial("socket: %s", moved ? strerror(errno) : "closed");
        fail_if_stopping();
    }
}

static void send_frame(struct link *link, uint64_t frame)
{
    (void)frame;
    for (unsigned i = 0; i < link->load->consumers; i++)
        transfer(link, sockets[i][SENDING]);
}

static void *receive_frame(struct link *link, uint64_t frame)
{
    (void)frame;
    transfer(link, sockets[link->consumer][RECEIVING]);
    return link->slots;
}

const struct method host_socket = {
    .name = "socket",
    .copies = true,
    .start = make_sockets,
    .stop = close_sockets,
    .open = open_buffer,
    .close = close_buffer,
    .reserve = link_slot,
    .publish = send_frame,
    .acquire = receive_frame,
    .release = no_step,
};
