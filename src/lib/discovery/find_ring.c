#include "discovery/find_ring.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "base/random.h"
#include "base/test_steps.h"
#include "discovery/handshake.h"
#include "protocol/join.h"
#include "protocol/membership.h"

/* How long to wait for the rest once one has hung up: it may be the only one not stopped. */
#define AFTER_HANG_UP (20 * GR_MS)
/* A flag set from another thread wakes no poll(). */
#define INTERRUPT_STEP (20 * GR_MS)

/* Each answer costs its sender a turn on a CPU, so the rest are asked only if the first is slow. */
#define BEFORE_ASKING_THE_REST (2 * GR_MS)

struct asking {
    struct gr_listener_ids listeners;
    size_t next;                               /* the first of those that has not been asked */
    struct pollfd polls[GR_MAX_LISTENERS + 1]; /* our own listener, and then the others */
    size_t count, silent;
    bool hung_up;
};

static int ask(struct asking *asking, const struct gr_ring_dir *dir, uint64_t self, uint64_t other)
{
    int fd = gr_listener_connect(dir, other);

    if (fd < 0 && fd != -EAGAIN)
        return fd == -ENOENT ? 0 : fd;
    asking->silent++;
    if (fd >= 0) {
        gr_handshake_send(fd, (struct gr_message){.kind = GR_ASK, .sender = self}, NULL, 0);
        asking->polls[asking->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
    return 0;
}

/* Asks until so many are there to answer, or nobody is left. */
static int ask_more(struct asking *asking, const struct gr_ring_dir *dir, uint64_t self,
                    size_t enough)
{
    int error = 0;

    while (!error && asking->silent < enough && asking->next < asking->listeners.count)
        error = ask(asking, dir, self, asking->listeners.ids[asking->next++]);
    return error;
}

/* Only an empty listing shows us alone. A listener that has closed since may first have handed the
 * ring to someone whom the listing missed. */
static int start_asking(struct asking *asking, const struct gr_ring_dir *dir, uint64_t self)
{
    struct gr_listener_ids *listeners = &asking->listeners;

    for (int listing = 0; listing < 2 && !asking->silent; listing++) {
        int error = gr_listener_list_keepers(dir, self, listeners);
        if (error || listeners->count == 0)
            return error ? error : -ESRCH;
        asking->next = 0;
        error = ask_more(asking, dir, self, 1);
        if (error)
            return error;
    }
    return asking->silent ? 0 : -EAGAIN;
}

/* Gives 0 for a welcome, and -EAGAIN to go on listening to the others. */
static int hear(struct asking *asking, int *socket, const struct gr_ring_dir *dir,
                struct gr_shared_files *files)
{
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(*socket, 0, &message, fds);

    if (error == -EPIPE) {
        gr_fd_close(socket);
        asking->silent--;
        asking->hung_up = true;
        return -EAGAIN;
    }
    if (error)
        return error;
    if (message.kind == GR_WELCOME)
        gr_shared_files_take(files, (uint32_t)message.generations, fds);
    gr_handshake_close(fds);
    if (message.kind == GR_REFUSED || !gr_ring_dir_admits(dir, *socket))
        return gr_fail(EACCES,
                       "%s belongs to uid %u, and a process in it does not accept uid %u: run as "
                       "its owner, or have the ring created for a Unix group that both are in",
                       dir->path, dir->owner, geteuid());
    return message.kind == GR_WELCOME ? 0 : gr_fail(EPROTO, "a member answered out of turn");
}

/* We have no ring to give yet. Hanging up tells them to try again. */
static void turn_away(const struct gr_listener *listener)
{
    for (int fd; (fd = gr_listener_accept(listener)) >= 0;)
        gr_fd_close(&fd);
}

static int await_welcome(struct asking *asking, const struct gr_ring_dir *dir,
                         const struct gr_listener *listener, struct gr_shared_files *files,
                         const struct gr_deadline *deadline)
{
    int64_t until = deadline->at_ns;

    for (int64_t step = BEFORE_ASKING_THE_REST; asking->silent > 0; step = INTERRUPT_STEP) {
        int64_t now = gr_now();
        int error = gr_deadline_check(deadline);
        if (error)
            return error;
        if (asking->hung_up)
            until = gr_earlier(until, now + AFTER_HANG_UP);
        if (poll(asking->polls, asking->count, gr_poll_timeout(gr_earlier(until, now + step))) <
                0 &&
            errno != EINTR)
            return gr_fail_errno(errno, "cannot wait for the ring's members");
        for (size_t i = 1; i < asking->count; i++) {
            struct pollfd *other = &asking->polls[i];
            if (other->revents && (error = hear(asking, &other->fd, dir, files)) != -EAGAIN)
                return error;
        }
        if (asking->polls[0].revents)
            turn_away(listener);
        if (asking->next < asking->listeners.count) {
            /* A short timeout must not pass them by. */
            until = gr_later(until, gr_now() + BEFORE_ASKING_THE_REST);
            error = ask_more(asking, dir, listener->id, GR_MAX_LISTENERS);
            if (error)
                return error;
        }
        if (now >= until)
            break;
    }
    if (asking->hung_up)
        return -EAGAIN;
    return gr_fail(ETIMEDOUT, "the %zu process(es) in ring '%s' do not answer: are they stopped?",
                   asking->silent, dir->name);
}

static void hang_up(void *argument)
{
    struct asking *asking = argument;

    for (size_t i = 1; i < asking->count; i++)
        gr_fd_close(&asking->polls[i].fd);
}

static int ask_and_wait(const struct gr_ring_dir *dir, const struct gr_listener *listener,
                        struct gr_shared_files *files, const struct gr_deadline *deadline)
{
    struct asking asking = {.polls = {{.fd = listener->fd, .events = POLLIN}}, .count = 1};
    int error;

    GR_STEP(FIND_LISTENING);
    pthread_cleanup_push(hang_up, &asking);
    error = start_asking(&asking, dir, listener->id);
    if (!error)
        error = await_welcome(&asking, dir, listener, files, deadline);
    pthread_cleanup_pop(true);
    return error;
}

int gr_find_ring(struct gr_ring_dir *dir, struct gr_listener *listener,
                 struct gr_shared_files *files, const struct gr_deadline *deadline)
{
    GR_STEP(FIND_DIRECTORY_OPEN);
    listener->id = gr_attachment_id(gr_random(), listener->kind);
    int error = gr_listener_open(listener, dir);
    if (!error)
        error = ask_and_wait(dir, listener, files, deadline);
    if (error)
        return error == -ENOENT ? -EAGAIN : error;

    GR_STEP(FIND_WELCOMED);
    gr_ring_dir_refresh(dir);
    error = gr_shared_files_map(files);
    if (!error)
        error = gr_shared_files_lock(files, listener->id);
    /* After locking: either we see the mark, or whoever set it sees our lock. */
    if (!error && gr_is_replaced(&files->control)) {
        gr_evict_ring(dir, files);
        return -EAGAIN;
    }
    return error;
}

static bool is_newcomer(const struct gr_ring_dir *dir, const struct gr_shared_files *files,
                        uint64_t id)
{
    int socket = gr_shared_files_is_locked(files, id) ? -ENOENT : gr_listener_connect(dir, id);
    bool listens = socket != -ENOENT;

    gr_fd_close(&socket);
    return listens;
}

int gr_await_newcomers(const struct gr_ring_dir *dir, const struct gr_listener *listener,
                       const struct gr_shared_files *files, const struct gr_deadline *deadline)
{
    struct gr_listener_ids listeners;
    size_t settled = 0;

    gr_listener_list_keepers(dir, 0, &listeners);
    for (;; gr_nap(GR_MS)) {
        int error = gr_deadline_check(deadline);
        turn_away(listener); /* they may be waiting for us */
        while (settled < listeners.count && !is_newcomer(dir, files, listeners.ids[settled]))
            settled++;
        /* If another has replaced the ring, the listeners may be the next ring's. */
        if (error || settled == listeners.count || gr_is_replaced(&files->control))
            return error;
        if (gr_now() >= deadline->at_ns)
            return gr_fail(ETIMEDOUT,
                           "a process that is opening ring '%s' does not go on: is it stopped?",
                           dir->name);
    }
}

void gr_evict_ring(const struct gr_ring_dir *dir, const struct gr_shared_files *files)
{
    struct gr_listener_ids listeners;

    gr_mark_replaced(&files->control);
    GR_STEP(REPLACE_MARKED);
    /* They cannot be left to remove their own: a stopped one would keep the name silent. */
    if (gr_listener_list(dir, 0, &listeners) == 0)
        for (size_t i = 0; i < listeners.count; i++)
            if (gr_shared_files_is_locked(files, listeners.ids[i]))
                gr_listener_remove(dir, listeners.ids[i]);
}
