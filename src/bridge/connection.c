#include "bridge/connection.h"

#include "bridge/tls_transport.h"
#include "bridge/ucx.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#define FAREWELL (2 * SECOND)

/* While content is on its way, or messages follow closely, a sleep would cost more than the wait.
 * This outlasts the two context switches of a copy within one GPU. */
#define SPIN (MILLISECOND / 2)
#define LOOK_PERIOD (MILLISECOND / 10) /* between looks at the descriptors, while busy */
#define LONGEST_SLEEP_MS 500           /* UCX's timers wake nobody */

/* Where each kind starts in a connection's transfers. */
enum { INBOX, OUTBOX, CONTENTS = OUTBOX + CONNECTION_MAX_MESSAGES };

enum media_result connection_open(struct media_context *context, struct tls *tls,
                                  const struct greeting *request, const union address *exporter,
                                  struct connection **connection)
{
    *connection = calloc(1, sizeof **connection);
    if (!*connection) {
        tls_close(tls);
        return media_fail(context, "out of memory");
    }
    (*connection)->context = context;
    (*connection)->tls = tls;
    return request->kind == GREETING_UCX
               ? ucx_open(context, tls->fd, &(*connection)->transport)
               : tls_transport_open(context, exporter, &(*connection)->transport);
}

static void start(struct connection *connection, size_t index, const struct transfer *transfer)
{
    connection->transfers[index] = *transfer;
    connection->transport->calls->start(connection->transport, &connection->transfers[index]);
}

static bool has_ended(struct connection *connection, size_t index)
{
    struct transport *transport = connection->transport;

    return transport->calls->has_ended(transport, &connection->transfers[index]);
}

enum media_result connection_send(struct connection *connection, struct message *message)
{
    for (size_t i = 0; i < CONNECTION_MAX_MESSAGES; i++) {
        struct buffer *bytes = &connection->outbox[i];

        if (!has_ended(connection, OUTBOX + i))
            continue;
        message_encode(message, bytes);
        if (bytes->failed)
            return media_fail(connection->context, "out of memory");
        start(connection, OUTBOX + i,
              &(struct transfer){SEND, MESSAGE_TAG, .data = bytes->data, .size = bytes->size});
        return MEDIA_OK;
    }
    return peer_lost(connection->context, "the other end takes no messages");
}

enum media_result connection_send_kind(struct connection *connection, enum message_kind kind)
{
    struct message message; /* large, and no other field is read */

    message.kind = kind;
    return connection_send(connection, &message);
}

void connection_next(struct connection *connection)
{
    connection->has_message = false;
    start(connection, INBOX,
          &(struct transfer){RECEIVE, MESSAGE_TAG, .data = connection->inbox,
                             .size = sizeof connection->inbox});
}

void connection_carry(struct connection *connection, enum direction direction, uint8_t *data,
                      size_t size, bool on_device)
{
    size_t most = connection->transport->calls->piece_size;

    for (size_t piece; (piece = MIN(size, most)); data += piece, size -= piece) {
        uint64_t tag = connection->started++;

        start(connection, CONTENTS + tag % CONNECTION_MAX_CONTENTS,
              &(struct transfer){direction, tag, data, piece, .on_device = on_device});
    }
}

/* Gives what is wrong with the things that have come, or NULL. */
static const char *collect(struct connection *connection, bool *has_news)
{
    const struct transport *transport = connection->transport;

    for (; connection->finished < connection->started; connection->finished++) {
        size_t index = CONTENTS + connection->finished % CONNECTION_MAX_CONTENTS;
        const struct transfer *transfer = &connection->transfers[index];

        if (!has_ended(connection, index) || transport->failure)
            break;
        if (transfer->direction == RECEIVE && transfer->received != transfer->size)
            return "a frame is shorter than its description";
        *has_news = true;
    }
    if (connection->has_message || !has_ended(connection, INBOX) || transport->failure)
        return NULL;

    int64_t now = now_ns();

    connection->is_hurried = now - connection->message_ns < SPIN;
    connection->message_ns = now;
    *has_news = connection->has_message = true;
    return message_decode((struct slice){connection->inbox, connection->transfers[INBOX].received},
                          &connection->message);
}

/* News is only given while the socket is still up. On one machine, UCX may read a slot without its
 * holder's help, and an exporter hangs up before it lets go of unfinished frames. */
/* The deadline is for the other end, unless there is a descriptor. */
static enum media_result wait_until(struct connection *connection, int fd, int64_t deadline_ns)
{
    enum { SOCKET, CALLER, INTERRUPT, TRANSPORT, WATCHES };
    struct transport *transport = connection->transport;
    struct pollfd watches[] = {
        [SOCKET] = {.fd = connection->tls->fd, .events = POLLRDHUP},
        [CALLER] = {.fd = fd, .events = POLLIN},
        [INTERRUPT] = {.fd = connection->context->interrupt_fd, .events = POLLIN},
        [TRANSPORT] = {.fd = transport->fd, .events = POLLIN}};
    int64_t worked_ns = now_ns(), looked_ns = worked_ns;

    for (;;) {
        bool has_worked = transport->calls->progress(transport), has_news = false;
        const char *fault = collect(connection, &has_news);
        int64_t now = now_ns();

        if (fault)
            return media_fail(connection->context, "%s", fault);
        if (has_worked)
            worked_ns = now;

        bool is_due = has_news || transport->failure;
        bool expects_work = transport->calls->needs_polling &&
                            (connection->finished < connection->started || connection->is_hurried);
        bool is_busy = has_worked || (expects_work && now - worked_ns < SPIN);
        if (!is_due && is_busy && now - looked_ns < LOOK_PERIOD)
            continue;

        bool may_sleep = !is_due && !is_busy && transport->calls->arm(transport);
        poll(watches, may_sleep ? WATCHES : TRANSPORT, may_sleep ? LONGEST_SLEEP_MS : 0);
        looked_ns = now;
        if (media_interrupted(connection->context))
            return MEDIA_END;
        if (watches[SOCKET].revents)
            return peer_lost(connection->context, heartbeat_reason(&connection->heartbeat));
        if (transport->failure)
            return peer_lost(connection->context, transport->failure);
        if (has_news || watches[CALLER].revents)
            return MEDIA_OK;
        if (now > deadline_ns)
            return fd >= 0 ? MEDIA_OK : peer_lost(connection->context, transport->calls->silence);
    }
}

enum media_result connection_wait(struct connection *connection, int fd)
{
    return wait_until(connection, fd,
                      fd < 0 ? NEVER : now_ns() + LONGEST_SLEEP_MS * MILLISECOND / 2);
}

enum media_result connection_connect(struct connection *connection, struct slice address)
{
    struct transport *transport = connection->transport;
    enum media_result result =
        heartbeat_start(connection->context, &connection->heartbeat, connection->tls);

    if (!result)
        result = transport->calls->connect(transport, address);
    if (result)
        return result;
    connection_next(connection); /* only now, since the address may lie in the inbox */
    result = connection_send_kind(connection, MESSAGE_HELLO);
    if (!result)
        result = wait_until(connection, -1, now_ns() + GREETING_TIMEOUT);
    if (result)
        return result;
    if (connection->message.kind != MESSAGE_HELLO)
        return media_fail(connection->context, "the first message is not a hello");
    connection_next(connection);
    return MEDIA_OK;
}

void connection_fail(struct connection *connection, struct message *message)
{
    int64_t deadline_ns = now_ns() + FAREWELL;
    enum media_result result = connection_send(connection, message);

    while (!result)
        result = wait_until(connection, -1, deadline_ns);
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    heartbeat_stop(&connection->heartbeat);
    tls_close(connection->tls);
    if (connection->transport)
        connection->transport->calls->close(connection->transport, connection->transfers,
                                            CONTENTS + CONNECTION_MAX_CONTENTS);
    for (size_t i = 0; i < CONNECTION_MAX_MESSAGES; i++)
        buffer_free(&connection->outbox[i]);
    free(connection);
}
