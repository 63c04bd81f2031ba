/* A hang-up only says where to look. An attachment is gone when its lock is free, and quiescent
 * when its pidfd is readable: a killed process's kernel writes on for some milliseconds after its
 * locks and sockets have been released. */
#include "discovery/peers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork_safe.h"
#include "discovery/find_ring.h"
#include "discovery/handshake.h"
#include "discovery/service_thread.h"
#include "protocol/membership.h"
#include "protocol/recovery.h"

/* Stands in for the pidfd when there is none, and after exec, which leaves it unreadable. */
#define QUIESCENCE_GRACE (2 * GR_SECOND)
/* For a live peer with no link, such as a stopped one whose listener was deleted. */
#define RECHECK_PERIOD (20 * GR_MS)

/* A dying process frees its lock just before or just after its sockets. */
#define FIRST_RECHECK (500 * GR_US)
/* By then a dying process has closed its listener, and all its rings have been recovered. */
#define SWEEP_DELAY (100 * GR_MS)

static void review(void *context);
static void sweep(void *context);
static void on_message(void *context);
static void on_exit_of_peer(void *context);

static const struct gr_control *control_of(const struct gr_peers *peers)
{
    return &peers->files->control;
}

void gr_peers_init(struct gr_peers *peers, const struct gr_ring_dir *dir,
                   struct gr_shared_files *files, uint64_t self)
{
    *peers = (struct gr_peers){.dir = dir,
                               .files = files,
                               .self = self,
                               .review.handler = {review, peers},
                               .sweep.handler = {sweep, peers}};
}

static void forget(struct gr_link *link)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (link->peers->linked_owners[member] == link->id)
            link->peers->linked_owners[member] = 0;
    gr_link_forget(link);
}

static void free_forgotten(struct gr_peers *peers)
{
    for (struct gr_link **at = &peers->links; *at;) {
        struct gr_link *link = *at;
        if (link->id || link->socket >= 0) {
            at = &link->next;
            continue;
        }
        *at = link->next;
        peers->count--;
        free(link);
    }
}

void gr_peers_close(struct gr_peers *peers)
{
    for (struct gr_link *link = peers->links; link; link = link->next)
        gr_link_forget(link);
    free_forgotten(peers);
    gr_loop_set_timer(&gr_service_thread, &peers->review, GR_NEVER);
    gr_loop_set_timer(&gr_service_thread, &peers->sweep, GR_NEVER);
}

static struct gr_link *add_link(struct gr_peers *peers, uint64_t id, int socket)
{
    struct gr_link *link = peers->count < GR_MAX_LINKS ? malloc(sizeof *link) : NULL;

    if (!link) {
        gr_fd_close(&socket);
        return NULL;
    }
    *link = (struct gr_link){.peers = peers,
                             .next = peers->links,
                             .id = id,
                             .on_message = {on_message, link},
                             .exit.handler = {on_exit_of_peer, link}};
    gr_link_set_socket(link, socket);
    peers->links = link;
    peers->count++;
    return link;
}

/* Two that greet each other at once have two links at first. This prefers one that is connected. */
static struct gr_link *find_link(struct gr_peers *peers, uint64_t id)
{
    struct gr_link *found = NULL;

    for (struct gr_link *link = peers->links; link; link = link->next)
        if (link->id == id && (!found || link->socket >= 0))
            found = link;
    return found;
}

/* A peer that cannot be reached has hung up, and its socket will say so. */
static void say(const struct gr_peers *peers, int socket, enum gr_message_kind kind)
{
    const struct gr_shared_files *files = peers->files;
    struct gr_message message = {
        .kind = kind,
        .sender = peers->self,
        .process = gr_process_token(),
        .ring_id = files->control.shape.ring_id,
        .created_ns = files->control.shape.created_ns,
    };
    int ring[GR_MESSAGE_FDS], pidfd = -1;

    if (kind == GR_WELCOME) {
        message.generations = files->generations.held;
        int count = gr_shared_files_list(files, ring);
        if (count < 0) {
            shutdown(socket, SHUT_RDWR); /* so that it asks again */
            return;
        }
        gr_handshake_send(socket, message, ring, count);
        gr_fd_close(&ring[0]);
        return;
    }
    if (kind == GR_PEER || kind == GR_PEER_BACK) {
        gr_fd_begin();
        pidfd = gr_fd_end((int)syscall(SYS_pidfd_open, getpid(), 0));
    }
    gr_handshake_send(socket, message, &pidfd, pidfd >= 0);
    gr_fd_close(&pidfd);
}

static void answer_greeting(const struct gr_link *link, const struct gr_message *message)
{
    if (message->kind != GR_PEER_BACK)
        say(link->peers, link->socket, message->kind == GR_HELLO ? GR_PEER : GR_PEER_BACK);
}

static bool observes(uint64_t id)
{
    return gr_attachment_kind(id) == GR_ATTACHED_TO_OBSERVE;
}

static int greet(struct gr_peers *peers, uint64_t id)
{
    struct gr_link *link = find_link(peers, id);

    if (link && link->socket >= 0)
        return 0;
    int socket = gr_listener_connect(peers->dir, id);
    if (socket < 0)
        return socket == -ENOENT || socket == -EAGAIN ? 0 : socket;
    /* An observer's listener may be from when the directory let others in. */
    if (observes(id) && !gr_ring_dir_admits(peers->dir, socket)) {
        gr_fd_close(&socket);
        return 0;
    }
    say(peers, socket, GR_HELLO);
    if (link)
        gr_link_set_socket(link, socket);
    else
        link = add_link(peers, id, socket);
    if (link)
        gr_link_fetch_pidfd(link);
    return 0;
}

int gr_peers_greet(struct gr_peers *peers)
{
    struct gr_listener_ids listeners;
    int error = gr_listener_list(peers->dir, peers->self, &listeners);

    for (size_t i = 0; !error && i < listeners.count; i++)
        error = greet(peers, listeners.ids[i]);
    review(peers);
    /* A replacement or a cleaner has removed the directory, which the service deals with. */
    return error == -ENOENT ? 0 : error;
}

void gr_peers_tell_of_memory(const struct gr_peers *peers)
{
    for (const struct gr_link *link = peers->links; link; link = link->next)
        if (link->id && link->socket >= 0)
            say(peers, link->socket, GR_MEMORY_CHANGED);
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
    /* An observer has no claim to the name, and contests nobody's. */
    bool has_name =
        !gr_is_replaced(control_of(peers)) && !observes(peers->self) && !observes(message->sender);

    if (has_name)
        answer_greeting(link, message);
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

/* The peer knows us by the link that it has just spoken on, so review() at both ends lets any other
 * go. Only one end chooses, or each might close a different one. */
static void hang_up_twins(const struct gr_peers *peers, const struct gr_link *kept)
{
    for (struct gr_link *link = peers->links; link && peers->self < kept->id; link = link->next)
        if (link != kept && link->id == kept->id && link->socket >= 0)
            gr_link_hang_up(link);
}

static void obey(const struct gr_peers *peers, struct gr_link *link,
                 const struct gr_message *message, int *pidfd)
{
    if (message->kind == GR_ASK) {
        say(peers, link->socket, GR_WELCOME);
    } else if (message->kind == GR_MEMORY_CHANGED) {
        return; /* the review that follows is the answer */
    } else if (message->kind < GR_HELLO || message->kind > GR_PEER_BACK ||
               !is_peer_id(peers, message->sender)) {
        gr_link_hang_up(link);
    } else if (message->ring_id != control_of(peers)->shape.ring_id) {
        meet_rival(peers, link, message);
    } else {
        link->id = message->sender;
        link->hung_up_ns = 0;
        gr_link_identify(link, message->process, pidfd);
        answer_greeting(link, message);
        hang_up_twins(peers, link);
    }
}

static void on_message(void *context)
{
    struct gr_link *link = context;
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(link->socket, 0, &message, fds);

    if (error == -EPROTO)
        say(link->peers, link->socket, GR_REFUSED); /* which tells the peer our version */
    if (!error)
        obey(link->peers, link, &message, &fds[0]);
    else if (error != -EAGAIN)
        gr_link_hang_up(link);
    gr_handshake_close(fds);
    review(link->peers);
}

/* Removes the listeners that killed peers left, which tells a set that it may leave the ring. */
static void sweep(void *context)
{
    struct gr_peers *peers = context;
    struct gr_listener_ids listeners;

    if (gr_listener_list(peers->dir, peers->self, &listeners))
        return;
    for (size_t i = 0; i < listeners.count; i++) {
        uint64_t id = listeners.ids[i];
        int socket = find_link(peers, id) ? -1 : gr_listener_connect(peers->dir, id);
        if (socket >= 0)
            gr_fd_close(&socket);
    }
}

static void forget_departed(struct gr_link *link)
{
    if (link->id && gr_listener_exists(link->peers->dir, link->id))
        gr_loop_set_timer(&gr_service_thread, &link->peers->sweep, gr_now() + SWEEP_DELAY);
    forget(link);
}

static void tell_of_death(const struct gr_peers *peers, uint64_t id)
{
    if (peers->on_death)
        peers->on_death(peers->files, id);
}

static void on_exit_of_peer(void *context)
{
    struct gr_link *link = context;

    if (link->id) {
        tell_of_death(link->peers, link->id);
        gr_recovery_reclaim(control_of(link->peers), link->id);
    }
    forget_departed(link);
    review(link->peers);
}

static bool has_members(const struct gr_peers *peers, uint64_t id)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_owner(control_of(peers), member) == id)
            return true;
    return false;
}

/* If not, only threads used the ring, and they ended before the lock did. */
static bool may_have_gpu_work(const struct gr_peers *peers, uint64_t id)
{
    const struct gr_control *control = control_of(peers);

    if (control->shape.memory_kind == GPURING_MEMORY_DEVICE)
        return true;
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_owner(control, member) == id &&
            atomic_load(&control->header->members[member].uses_gpu))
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

    if (!link->hung_up_ns)
        link->hung_up_ns = now;
    if (gr_shared_files_is_locked(peers->files, link->id)) {
        if (now >= peers->next_connect_ns)
            greet(peers, link->id);
        return now + gr_earlier(FIRST_RECHECK + (now - link->hung_up_ns) / 4, RECHECK_PERIOD);
    }
    if (!had_members) {
        if (has_members(peers, link->id))
            return now; /* it has joined since, and may have died too */
        forget_departed(link);
        return GR_NEVER;
    }
    if (!link->gone_ns) {
        link->gone_ns = now;
        tell_of_death(peers, link->id);
        gr_recovery_mark_gone(control, link->id);
    }
    if (may_have_gpu_work(peers, link->id) && now < link->gone_ns + QUIESCENCE_GRACE)
        return link->gone_ns + QUIESCENCE_GRACE;
    gr_recovery_reclaim(control, link->id);
    forget_departed(link);
    return GR_NEVER;
}

static void link_every_owner(struct gr_peers *peers)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        uint64_t owner = gr_owner(control_of(peers), member);
        if (!owner || owner == peers->self || owner == peers->linked_owners[member])
            continue;
        if (find_link(peers, owner) || add_link(peers, owner, -1))
            peers->linked_owners[member] = owner;
    }
}

/* Deals with the members whose attachment has no connected link. */
static void review(void *context)
{
    struct gr_peers *peers = context;
    int64_t now = gr_now(), next = GR_NEVER;

    link_every_owner(peers);
    for (struct gr_link *link = peers->links; link; link = link->next) {
        if (link->socket >= 0 || !link->id)
            continue;
        struct gr_link *connected = find_link(peers, link->id);
        if (connected->socket < 0) {
            next = gr_earlier(next, examine(peers, link, now));
            continue;
        }
        gr_exit_watch_copy(&connected->exit, &link->exit);
        forget(link);
    }
    if (now >= peers->next_connect_ns)
        peers->next_connect_ns = now + RECHECK_PERIOD;
    free_forgotten(peers);
    gr_loop_set_timer(&gr_service_thread, &peers->review, next);
    if (peers->after_review.run)
        peers->after_review.run(peers->after_review.context);
}
