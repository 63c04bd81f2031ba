#include "rendezvous.h"

#include <errno.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "clock.h"
#include "error.h"
#include "guest.h"
#include "handshake.h"
#include "protocol/roster.h"
#include "steps.h"

/* How long to wait for the rest once one has hung up: it may be the only one not stopped. */
#define AFTER_HANG_UP (20 * GR_MS)
/* A flag set from another thread wakes no poll(). */
#define INTERRUPT_STEP (20 * GR_MS)

struct asking {
    struct pollfd polls[GR_MAX_DOORS + 1]; /* our own door, and then the others */
    size_t count, silent;
    bool hung_up;
};

int gr_patience_check(const struct gr_patience *patience)
{
    if (patience->interrupt && __atomic_load_n(patience->interrupt, __ATOMIC_SEQ_CST))
        return gr_fail_quickly(ECANCELED, "interrupted");
    return 0;
}

uint64_t gr_random_id(void)
{
    uint64_t bits;

    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) /* early in boot */
        bits = ((uint64_t)gr_now() ^ (uint64_t)gettid() << 40) * UINT64_C(0x9e3779b97f4a7c15);
    return bits >> GR_OWNER_SHIFT | 1;
}

static int ask(struct asking *asking, const struct gr_venue *venue, uint64_t self, uint64_t other)
{
    int fd = gr_door_knock(venue, other);

    if (fd < 0 && fd != -EAGAIN)
        return fd == -ENOENT ? 0 : fd;
    asking->silent++;
    if (fd >= 0) {
        gr_handshake_send(fd, (struct gr_message){.kind = GR_ASK, .sender = self}, NULL, 0);
        asking->polls[asking->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
    return 0;
}

/* Only an empty listing shows us alone. A door that has closed since may first have handed the
 * ring to someone whom the listing missed. */
static int ask_everyone(struct asking *asking, const struct gr_venue *venue, uint64_t self)
{
    struct gr_doors doors;

    for (int listing = 0; listing < 2 && !asking->silent; listing++) {
        int error = gr_door_list(venue, self, &doors);
        if (!error && doors.count == 0)
            return -ESRCH;
        for (size_t i = 0; !error && i < doors.count; i++)
            error = ask(asking, venue, self, doors.ids[i]);
        if (error)
            return error;
    }
    return asking->silent ? 0 : -EAGAIN;
}

/* Gives 0 for a welcome, and -EAGAIN to go on listening to the others. */
static int hear(struct asking *asking, int *socket, const struct gr_venue *venue,
                struct gr_store *store)
{
    struct gr_message message;
    int fds[GR_MESSAGE_FDS];
    int error = gr_handshake_receive(*socket, &message, fds);

    if (error == -EPIPE) {
        gr_fd_close(socket);
        asking->silent--;
        asking->hung_up = true;
        return -EAGAIN;
    }
    if (error)
        return error;
    store->control_fd = fds[0];
    store->memory_fd = fds[1];
    if (message.kind == GR_REFUSED || !gr_venue_admits(venue, *socket))
        return gr_fail(EACCES,
                       "%s belongs to uid %u, and a process in it does not accept uid %u: run as "
                       "its owner, or have the ring created for a Unix group that both are in",
                       venue->path, venue->owner, geteuid());
    return message.kind == GR_WELCOME ? 0 : gr_fail(EPROTO, "a member answered out of turn");
}

/* We have no ring to give yet. Hanging up tells them to try again. */
static void turn_away(const struct gr_door *door)
{
    for (int fd; (fd = gr_door_accept(door)) >= 0;)
        gr_fd_close(&fd);
}

static int await_welcome(struct asking *asking, const struct gr_venue *venue,
                         const struct gr_door *door, struct gr_store *store,
                         const struct gr_patience *patience)
{
    int64_t deadline = patience->deadline;

    while (asking->silent > 0) {
        int64_t now = gr_now();
        int error = gr_patience_check(patience);
        if (error)
            return error;
        if (asking->hung_up)
            deadline = gr_earlier(deadline, now + AFTER_HANG_UP);
        if (poll(asking->polls, asking->count,
                 gr_poll_timeout(gr_earlier(deadline, now + INTERRUPT_STEP))) < 0 &&
            errno != EINTR)
            return gr_fail_errno(errno, "cannot wait for the ring's members");
        for (size_t i = 1; i < asking->count; i++) {
            struct pollfd *other = &asking->polls[i];
            if (other->revents && (error = hear(asking, &other->fd, venue, store)) != -EAGAIN)
                return error;
        }
        if (asking->polls[0].revents)
            turn_away(door);
        if (now >= deadline)
            break;
    }
    if (asking->hung_up)
        return -EAGAIN;
    return gr_fail(ETIMEDOUT, "the %zu process(es) in ring '%s' do not answer: are they stopped?",
                   asking->silent, venue->name);
}

int gr_rendezvous(const struct gr_venue *venue, struct gr_door *door, struct gr_store *store,
                  const struct gr_patience *patience)
{
    struct asking asking = {.count = 1};

    GR_STEP(MEET_DIRECTORY_OPEN);
    door->id = gr_random_id();
    int error = gr_door_open(door, venue);
    if (!error) {
        GR_STEP(MEET_LISTENING);
        asking.polls[0] = (struct pollfd){.fd = door->fd, .events = POLLIN};
        error = ask_everyone(&asking, venue, door->id);
    }
    if (!error)
        error = await_welcome(&asking, venue, door, store, patience);
    for (size_t i = 1; i < asking.count; i++)
        gr_fd_close(&asking.polls[i].fd);
    if (error)
        return error == -ENOENT ? -EAGAIN : error;

    GR_STEP(MEET_WELCOMED);
    error = gr_store_map(store);
    if (!error)
        error = gr_store_sign_in(store, door->id);
    /* After signing in: either we see the mark, or whoever set it sees our lock. */
    if (!error && gr_superseded(&store->control)) {
        gr_rendezvous_evict(venue, store);
        return -EAGAIN;
    }
    return error;
}

void gr_rendezvous_evict(const struct gr_venue *venue, const struct gr_store *store)
{
    struct gr_doors doors;

    gr_roster_supersede(&store->control);
    GR_STEP(REPLACE_MARKED);
    /* They cannot be left to remove their own: a stopped one would keep the name silent. */
    if (gr_door_list(venue, 0, &doors) == 0)
        for (size_t i = 0; i < doors.count; i++)
            if (gr_store_is_signed_in(store, doors.ids[i]))
                gr_door_remove(venue, doors.ids[i]);
}
