#include "serve/connections.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/timerfd.h>

#define NEVER INT64_MAX

struct client {
    struct MHD_Connection *connection; /* NULL in a free entry */
    int fd;
    bool has_token;
    int64_t since_ns, deadline_ns;
};

/* The library reports a connection's end before it closes the socket, so under the lock each fd is
 * still that connection's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct client clients[MAX_CONNECTIONS];
static int timer;

/* The library's own timeout starts again with every byte, so it never ends a trickle. */
static void set_timer(void)
{
    int64_t first_ns = NEVER;
    struct itimerspec when = {0};

    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        if (clients[i].connection && clients[i].deadline_ns < first_ns)
            first_ns = clients[i].deadline_ns;
    }
    if (first_ns != NEVER)
        when.it_value = (struct timespec){first_ns / SECOND, first_ns % SECOND};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static struct client *find(const struct MHD_Connection *connection)
{
    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        if (clients[i].connection == connection)
            return &clients[i];
    }
    return NULL;
}

/* Its thread wakes, and ends the connection. */
static void cut_off(struct client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    client->connection = NULL;
}

static struct client *make_room(void)
{
    struct client *oldest = NULL;

    for (struct client *client = clients; client < clients + MAX_CONNECTIONS; client++) {
        if (!client->connection)
            return client;
        if (!client->has_token && (!oldest || client->since_ns < oldest->since_ns))
            oldest = client;
    }
    if (oldest)
        cut_off(oldest);
    return oldest;
}

static void admit(struct MHD_Connection *connection)
{
    struct client newcomer = {
        .connection = connection,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .since_ns = now_ns(),
        .deadline_ns = now_ns() + REQUEST_SECONDS * SECOND,
    };
    struct client *room = make_room();

    if (room)
        *room = newcomer;
    else
        cut_off(&newcomer);
}

void connections_notify(void *unused, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode event)
{
    (void)unused, (void)context;
    pthread_mutex_lock(&lock);
    struct client *client = find(connection);
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        admit(connection);
    else if (client)
        client->connection = NULL;
    set_timer();
    pthread_mutex_unlock(&lock);
}

static void update(struct MHD_Connection *connection, int64_t deadline_ns, bool has_token)
{
    pthread_mutex_lock(&lock);
    struct client *client = find(connection);
    if (client) {
        client->deadline_ns = deadline_ns;
        client->has_token |= has_token;
        set_timer();
    }
    pthread_mutex_unlock(&lock);
}

void connections_got_request(struct MHD_Connection *connection, bool has_token)
{
    update(connection, NEVER, has_token);
}

void connections_answered(void *unused, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode reason)
{
    (void)unused, (void)request, (void)reason;
    update(connection, now_ns() + REQUEST_SECONDS * SECOND, false);
}

enum status connections_init(void)
{
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return timer < 0 ? fail("cannot make a timer: %s", strerror(errno)) : STATUS_OK;
}

enum status connections_watch(void)
{
    enum status status;

    while (!(status = wait_readable(timer, GPURING_FOREVER))) {
        int64_t now = now_ns();

        pthread_mutex_lock(&lock);
        for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
            if (clients[i].connection && clients[i].deadline_ns <= now)
                cut_off(&clients[i]);
        }
        set_timer(); /* which also makes it unreadable */
        pthread_mutex_unlock(&lock);
    }
    return status;
}
