/* A hang-up only says where to look. An attachment is gone when its lock is free, and quiescent
 * when its pidfd is readable: a killed process's kernel writes on for some milliseconds after its
 * locks and sockets have been released. */
#include "discovery/peers.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork_safe.h"
#include "discovery/find_ring.h"
#include "discovery/handshake.h"
#include "protocol/membership.h"
#include "protocol/recovery.h"

/* Stands in for the pidfd when there is none, and after exec, which leaves it unreadable. */
#define QUIESCENCE_GRACE (2 * GR_SECOND)
/* For a live peer with no link, such as a stopped one whose listener was deleted. */
#define RECHECK_PERIOD (20 * GR_MS)

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* on x86-64 and aarch64 */
#endif

static const struct gr_control *control_of(const struct gr_peers *peers)
{
    return &peers->files->control;
}

void gr_peers_init(struct gr_peers *peers, const struct gr_ring_dir *dir,
                   const struct gr_shared_files *files, uint64_t self)
{
    peers->dir = dir;
    peers->files = files;
    peers->self = self;
    peers->count = 0;
    peers->next_connect_ns = 0;
    gr_fd_begin();
    peers->own_pidfd = gr_fd_end((int)syscall(SYS_pidfd_open, getpid(), 0));
}

static void forget(struct gr_link *link)
{
    gr_fd_close(&link->socket);
    gr_fd_close(&link->pidfd);
    link->id = 0;
}

static void keep_pidfd(struct gr_link *link, int *pidfd)
{
    if (link->pidfd >= 0)
        return;
    link->pidfd = *pidfd;
    *pidfd = -1;
}

/* From Linux 6.5 the kernel gives it, so a peer that is stopped or killed early need not. */
static void fetch_pidfd(struct gr_link *link)
{
    int pidfd = -1;
    socklen_t size = sizeof pidfd;

    if (link->pidfd >= 0)
        return;
    gr_fd_begin();
    getsockopt(link->socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size);
    link->pidfd = gr_fd_end(pidfd);
}

void gr_peers_close(struct gr_peers *peers)
{
    while (peers->count > 0)
        forget(&peers->links[--peers->count]);
    gr_fd_close(&peers->own_pidfd);
}

static struct gr_link *add_link(struct gr_peers *peers, uint64_t id, int socket)
{
    if (peers->count == GR_MAX_LINKS) {
        gr_fd_close(&socket);
        return NULL;
    }
    peers->links[peers->count] = (struct gr_link){.id = id, .socket = socket, .pidfd = -1};
    return &peers->links[peers->count++];
}

/* Two that greet each other at once have two links. This prefers one that is connected. */
static struct gr_link *find_link(struct gr_peers *peers, uint64_t id)
{
    struct gr_link *found = NULL;

    for (struct gr_link *link = peers->links; link < peers->links + peers->count; link++)
        if (link->id == id && (!found || link->socket >= 0))
            found = link;
    return found;
}

static void say(const struct gr_peers *peers, int socket, enum gr_message_kind kind)
{
    const struct gr_shared_files *files = peers->files;
    struct gr_message message = {.kind = kind,
                                 .sender = peers->self,
                                 .ring_id = files->control.shape.ring_id,
                                 .created_ns = files->control.shape.created_ns};
    int ring[] = {files->control_fd, files->memory_fd};
    bool with_pidfd = (kind == GR_PEER || kind == GR_PEER_BACK) && peers->own_pidfd >= 0;

    /* A peer that cannot be reached has hung up, and poll() will say so. */
    if (kind == GR_WELCOME)
        gr_handshake_send(socket, message, ring, 2);
    else
        gr_handshake_send(socket, message, &peers->own_pidfd, with_pidfd);
}

static int greet(struct gr_peers *peers, uint64_t id)
{
    struct gr_link *link = find_link(peers, id);

    if (link && link->socket >= 0)
        return 0;
    int socket = gr_listener_connect(peers->dir, id);
    if (socket < 0)
        return socket == -ENOENT || socket == -EAGAIN ? 0 : socket;
    say(peers, socket, GR_HELLO);
    if (link)
        link->socket = socket;
    else
        link = add_link(peers, id, socket);
    if (link)
        fetch_pidfd(link);
    return 0;
}

int gr_peers_greet(struct gr_peers *peers)
{
    struct gr_listener_ids listeners;
    int error = gr_listener_list(peers->dir, peers->self, &listeners);

    for (size_t i = 0; !error && i < listeners.count; i++)
        error = greet(peers, listeners.ids[i]);
    return error;
}

void gr_peers_accept(struct gr_peers *peers, int socket)
{
    if (gr_ring_dir_admits(peers->dir, socket)) {
        add_link(peers, 0, socket);
        return;
    }
    say(peers, socket, GR_REFUSED);
    gr_fd_close(&socket);
}

/* Two rings share a name if one was created while the other's listeners were deleted. The older one
 * keeps it. Only answers count: a greeting may have been sent before its ring was replaced. */
static void meet_rival(const struct gr_peers *peers, struct gr_link *link,
                       const struct gr_message *message)
{
    const struct gr_shape *ours = &control_of(peers)->shape;
    bool younger = ours->created_ns != message->created_ns ? ours->created_ns > message->created_ns
                                                           : ours->ring_id > message->ring_id;
    bool has_name = !gr_is_replaced(control_of(peers));

    if (has_name && message->kind != GR_PEER_BACK)
        say(peers, link->socket, message->kind == GR_HELLO ? GR_PEER : GR_PEER_BACK);
    if (has_name && message->kind == GR_HELLO)
        return;
    if (has_name && younger)
        gr_evict_ring(peers->dir, peers->files);
    forget(link);
}

static bool is_peer_id(const struct gr_peers *peers, uint64_t id)
{
    return id != 0 && id <= UINT64_MAX >> GR_OWNER_SHIFT && id != peers->self;
}

static void obey(const struct gr_peers *peers, struct gr_link *link,
                 const struct gr_message *message, int *pidfd)
{
    if (message->kind == GR_ASK) {
        say(peers, link->socket, GR_WELCOME);
    } else if (message->kind < GR_HELLO || !is_peer_id(peers, message->sender)) {
        gr_fd_close(&link->socket);
    } else if (message->ring_id != control_of(peers)->shape.ring_id) {
        meet_rival(peers, link, message);
    } else {
        link->id = message->sender;
        keep_pidfd(link, pidfd);
        fetch_pidfd(link);
        if (message->kind != GR_PEER_BACK)
            say(peers, link->socket, message->kind == GR_HELLO ? GR_PEER : GR_PEER_BACK);
    }
}

static void hear(const struct gr_peers *peers, struct gr_link *link)
{
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(link->socket, &message, fds);

    if (error == -EPROTO)
        say(peers, link->socket, GR_REFUSED); /* which tells the peer our version */
    if (error && error != -EAGAIN)
        gr_fd_close(&link->socket);
    if (error)
        return;
    obey(peers, link, &message, &fds[0]);
    gr_fd_close(&fds[0]);
    gr_fd_close(&fds[1]);
}

size_t gr_peers_polls(const struct gr_peers *peers, struct pollfd *polls)
{
    for (const struct gr_link *link = peers->links; link < peers->links + peers->count; link++) {
        *polls++ = (struct pollfd){.fd = link->socket, .events = POLLIN};
        *polls++ = (struct pollfd){.fd = link->pidfd, .events = POLLIN};
    }
    return peers->count * GR_POLLS_PER_LINK;
}

void gr_peers_answer(struct gr_peers *peers, const struct pollfd *polls, size_t count)
{
    for (size_t i = 0; i < count / GR_POLLS_PER_LINK; i++, polls += GR_POLLS_PER_LINK) {
        struct gr_link *link = &peers->links[i];
        if (polls[1].revents) {
            if (link->id)
                gr_recovery_reclaim(control_of(peers), link->id);
            forget(link);
        } else if (polls[0].revents) {
            hear(peers, link);
        }
    }
}

static bool has_members(const struct gr_peers *peers, uint64_t id)
{
    for (uint32_t member = 0; member < GR_MAX_MEMBERS; member++)
        if (gr_owner(control_of(peers), member) == id)
            return true;
    return false;
}

/* Gives the time at which to look at a disconnected peer again. */
static int64_t examine(struct gr_peers *peers, struct gr_link *link, int64_t now)
{
    const struct gr_control *control = control_of(peers);
    /* Before the lock: a peer that is still joining takes the lock and then an entry, and could
     * do both between our two looks. */
    bool had_members = has_members(peers, link->id);

    if (gr_shared_files_is_locked(peers->files, link->id)) {
        if (now >= peers->next_connect_ns)
            greet(peers, link->id);
        return now + RECHECK_PERIOD;
    }
    if (!had_members) {
        if (has_members(peers, link->id))
            return now; /* it has joined since, and may have died too */
        forget(link);
        return GR_NEVER;
    }
    if (!link->gone_ns) {
        link->gone_ns = now;
        gr_recovery_mark_gone(control, link->id);
    }
    /* Only threads write host memory, and they ended before the lock did. */
    if (control->shape.memory_kind == GPURING_MEMORY_DEVICE &&
        now < link->gone_ns + QUIESCENCE_GRACE)
        return link->gone_ns + QUIESCENCE_GRACE;
    gr_recovery_reclaim(control, link->id);
    forget(link);
    return GR_NEVER;
}

int64_t gr_peers_review(struct gr_peers *peers)
{
    int64_t now = gr_now(), next = GR_NEVER;
    size_t kept = 0;

    for (uint32_t member = 0; member < GR_MAX_MEMBERS; member++) {
        uint64_t owner = gr_owner(control_of(peers), member);
        if (owner && owner != peers->self && !find_link(peers, owner))
            add_link(peers, owner, -1);
    }
    for (struct gr_link *link = peers->links; link < peers->links + peers->count; link++) {
        if (link->socket >= 0 || !link->id)
            continue;
        struct gr_link *connected = find_link(peers, link->id);
        if (connected->socket < 0) {
            next = gr_earlier(next, examine(peers, link, now));
            continue;
        }
        keep_pidfd(connected, &link->pidfd);
        forget(link);
    }
    if (now >= peers->next_connect_ns)
        peers->next_connect_ns = now + RECHECK_PERIOD;
    for (size_t i = 0; i < peers->count; i++)
        if (peers->links[i].id || peers->links[i].socket >= 0)
            peers->links[kept++] = peers->links[i];
    peers->count = kept;
    return next;
}
