#include "bridge/lobby.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define MAX_GUESTS 256
#define ACCEPT_PAUSE (100 * MILLISECOND) /* after a failure, such as a lack of descriptors */
#define TICK_MS 1000                     /* between looks at the guests' deadlines */
#define REFUSALS_SAID 20                 /* in each period, so that strangers fill no log */
#define REFUSAL_PERIOD (60 * SECOND)

struct guest {
    struct tls *tls;
    union address address;
    int64_t arrived_ns;
    short events;
};

struct lobby {
    struct media_context *context;
    lobby_admit *admit;
    struct guest guests[MAX_GUESTS]; /* the oldest first */
    size_t count;
    int64_t period_end_ns;
    uint64_t refusals; /* in that period */
};

static struct tls *take_out(struct lobby *lobby, struct guest *guest)
{
    struct tls *tls = guest->tls;
    const struct guest *last = &lobby->guests[--lobby->count];

    memmove(guest, guest + 1, (size_t)(last - guest) * sizeof *guest);
    return tls;
}

static void say_refused(struct lobby *lobby, const struct guest *guest)
{
    struct media_context *context = lobby->context;

    if (guest->arrived_ns >= lobby->period_end_ns) {
        lobby->period_end_ns = guest->arrived_ns + REFUSAL_PERIOD;
        lobby->refusals = 0;
    }
    if (++lobby->refusals <= REFUSALS_SAID)
        media_say(context, MEDIA_EVENT, "%s: refused: %s", address_text(&guest->address).chars,
                  context->message);
    if (lobby->refusals == REFUSALS_SAID)
        media_say(context, MEDIA_EVENT, "further refusals are not shown for up to a minute");
}

/* An importer without TLS shows its user only a refusal in its own form. Its greeting is dropped
 * first, since closing a socket with bytes unread would reset the connection. */
static void refuse_plainly(int fd)
{
    struct buffer bytes = {0};

    recv(fd, (uint8_t[4096]){0}, 4096, 0);
    plain_refusal_encode(&bytes);
    if (!bytes.failed)
        send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    buffer_free(&bytes);
}

static void attend(struct lobby *lobby, struct guest *guest)
{
    enum media_result result = tls_shake(lobby->context, guest->tls, &guest->events);
    union address address = guest->address;

    if (guest->events)
        return;
    if (result == MEDIA_ERROR)
        say_refused(lobby, guest);
    if (guest->tls->opening == OPENING_PLAIN)
        refuse_plainly(guest->tls->fd);
    if (result)
        tls_close(take_out(lobby, guest));
    else
        lobby->admit(take_out(lobby, guest), &address);
}

/* An importer's first message shows the key, so even a distant one outlasts a flood. */
static void make_room(struct lobby *lobby)
{
    size_t i = 0;

    while (i < lobby->count && tls_has_seen_key(lobby->guests[i].tls))
        i++;
    tls_close(take_out(lobby, &lobby->guests[i < lobby->count ? i : 0]));
}

static void accept_guest(struct lobby *lobby, int listener)
{
    struct guest guest = {.arrived_ns = now_ns(), .events = POLLIN};
    int fd = accept4(listener, &guest.address.any, &(socklen_t){sizeof guest.address},
                     SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED))
        return;
    if (fd < 0 ? lobby->count > 0 : lobby->count == MAX_GUESTS)
        make_room(lobby);
    else if (fd < 0)
        media_sleep(lobby->context, ACCEPT_PAUSE);
    if (fd >= 0 && !tls_new(lobby->context, fd, true, &guest.tls))
        lobby->guests[lobby->count++] = guest;
}

static void step(struct lobby *lobby, int listener)
{
    enum { LISTENER, INTERRUPT, GUESTS };
    struct pollfd watches[GUESTS + MAX_GUESTS] = {
        [LISTENER] = {.fd = listener, .events = POLLIN},
        [INTERRUPT] = {.fd = lobby->context->interrupt_fd, .events = POLLIN}};

    for (size_t i = 0; i < lobby->count; i++)
        watches[GUESTS + i] = (struct pollfd){lobby->guests[i].tls->fd, lobby->guests[i].events, 0};
    poll(watches, GUESTS + lobby->count, lobby->count ? TICK_MS : -1);
    for (size_t i = lobby->count; i-- > 0;) { /* backwards, since guests leave */
        if (watches[GUESTS + i].revents)
            attend(lobby, &lobby->guests[i]);
    }
    while (lobby->count && now_ns() - lobby->guests->arrived_ns > GREETING_TIMEOUT)
        tls_close(take_out(lobby, lobby->guests));
    if (watches[LISTENER].revents)
        accept_guest(lobby, listener);
}

void lobby_run(struct media_context *context, int listener, lobby_admit *admit)
{
    struct lobby lobby = {.context = context, .admit = admit};

    while (!media_interrupted(context))
        step(&lobby, listener);
    while (lobby.count)
        tls_close(take_out(&lobby, lobby.guests));
}
