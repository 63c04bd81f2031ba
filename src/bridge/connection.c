#include "bridge/connection.h"

#include "bridge/interface.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define MESSAGE_TAG UINT64_MAX /* a content's tag is its number */
#define NEVER INT64_MAX
#define FAREWELL (2 * SECOND)

/* While content is on its way, or messages follow closely, a sleep would cost more than the wait.
 * This outlasts the two context switches of a copy within one GPU. */
#define SPIN (MILLISECOND / 2)
#define LOOK_PERIOD (MILLISECOND / 10) /* between looks at the descriptors, while busy */
#define LONGEST_SLEEP_MS 500           /* UCX's timers wake nobody */

enum media_result connection_open(struct media_context *context, int fd,
                                  struct connection **connection)
{
    struct text devices;

    *connection = calloc(1, sizeof **connection);
    if (!*connection) {
        close(fd);
        return media_fail(context, "out of memory");
    }
    (*connection)->context = context;
    (*connection)->fd = fd;

    enum media_result result = interface_devices(context, fd, &devices);
    return result ? result : ucx_open(context, &(*connection)->ucx, devices.chars);
}

enum media_result connection_send(struct connection *connection, struct message *message)
{
    for (size_t i = 0; i < CONNECTION_MAX_MESSAGES; i++) {
        struct buffer *bytes = &connection->outbox[i].bytes;

        if (!ucx_has_ended(&connection->ucx, &connection->outbox[i].transfer))
            continue;
        message_encode(message, bytes);
        if (bytes->failed)
            return media_fail(connection->context, "out of memory");
        connection->outbox[i].transfer =
            ucx_start(&connection->ucx, SEND, MESSAGE_TAG, bytes->data, bytes->size, false);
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
    connection->receiving = ucx_start(&connection->ucx, RECEIVE, MESSAGE_TAG, connection->inbox,
                                      sizeof connection->inbox, false);
}

void connection_carry(struct connection *connection, enum direction direction, uint8_t *data,
                      size_t size, bool on_device)
{
    for (size_t piece; (piece = MIN(size, CONNECTION_PIECE_SIZE)); data += piece, size -= piece) {
        uint64_t tag = connection->started++;
        size_t index = tag % CONNECTION_MAX_CONTENTS;

        connection->contents[index].transfer =
            ucx_start(&connection->ucx, direction, tag, data, piece, on_device);
        connection->contents[index].size = piece;
    }
}

/* Gives what is wrong with the things that have come, or NULL. */
static const char *collect(struct connection *connection, bool *has_news)
{
    struct ucx *ucx = &connection->ucx;

    for (; connection->finished < connection->started; connection->finished++) {
        size_t index = connection->finished % CONNECTION_MAX_CONTENTS;
        struct transfer *transfer = &connection->contents[index].transfer;

        if (!ucx_has_ended(ucx, transfer) || ucx->failure)
            break;
        if (transfer->direction == RECEIVE && transfer->size != connection->contents[index].size)
            return "a frame is shorter than its description";
        *has_news = true;
    }
    if (connection->has_message || !ucx_has_ended(ucx, &connection->receiving) || ucx->failure)
        return NULL;

    int64_t now = now_ns();

    connection->is_hurried = now - connection->message_ns < SPIN;
    connection->message_ns = now;
    *has_news = connection->has_message = true;
    return message_decode((struct slice){connection->inbox, connection->receiving.size},
                          &connection->message);
}

/* News is only given while the socket is still up. On one machine, UCX may read a slot without its
 * holder's help, and an exporter hangs up before it lets go of unfinished frames. */
static enum media_result wait_until(struct connection *connection, int fd, int64_t deadline_ns)
{
    enum { SOCKET, CALLER, INTERRUPT, WORKER, WATCHES };
    struct pollfd watches[] = {
        [SOCKET] = {.fd = connection->fd, .events = POLLRDHUP},
        [CALLER] = {.fd = fd, .events = POLLIN},
        [INTERRUPT] = {.fd = connection->context->interrupt_fd, .events = POLLIN},
        [WORKER] = {.fd = connection->ucx.fd, .events = POLLIN}};
    int64_t worked_ns = now_ns(), looked_ns = worked_ns;

    for (;;) {
        bool has_worked = ucx_progress(&connection->ucx), has_news = false;
        const char *fault = collect(connection, &has_news);
        int64_t now = now_ns();

        if (fault)
            return media_fail(connection->context, "%s", fault);
        if (has_worked)
            worked_ns = now;

        bool is_due = has_news || connection->ucx.failure;
        bool expects_work = connection->finished < connection->started || connection->is_hurried;
        bool is_busy = has_worked || (expects_work && now - worked_ns < SPIN);
        if (!is_due && is_busy && now - looked_ns < LOOK_PERIOD)
            continue;

        bool may_sleep = !is_due && !is_busy && ucx_arm(&connection->ucx);
        poll(watches, may_sleep ? WATCHES : WORKER, may_sleep ? LONGEST_SLEEP_MS : 0);
        looked_ns = now;
        if (media_interrupted(connection->context))
            return MEDIA_END;
        if (watches[SOCKET].revents)
            return peer_lost(connection->context, heartbeat_reason(&connection->heartbeat));
        if (connection->ucx.failure)
            return peer_lost(connection->context,
                             text_format("UCX says: %s", connection->ucx.failure).chars);
        if (has_news || watches[CALLER].revents)
            return MEDIA_OK;
        if (now > deadline_ns)
            return peer_lost(connection->context,
                             "the other end answers, but nothing comes through UCX, "
                             "whose own ports must be open in both directions");
    }
}

enum media_result connection_wait(struct connection *connection, int fd)
{
    return wait_until(connection, fd, NEVER);
}

enum media_result connection_connect(struct connection *connection, struct slice address)
{
    if (heartbeat_start(connection->context, &connection->heartbeat, connection->fd))
        return MEDIA_ERROR;
    ucx_connect(&connection->ucx, address); /* the address may lie in the inbox */
    connection_next(connection);

    enum media_result result = connection_send_kind(connection, MESSAGE_HELLO);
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
    close(connection->fd);
    ucx_disconnect(&connection->ucx);
    ucx_abandon(&connection->ucx, &connection->receiving);
    for (size_t i = 0; i < CONNECTION_MAX_CONTENTS; i++)
        ucx_abandon(&connection->ucx, &connection->contents[i].transfer);
    for (size_t i = 0; i < CONNECTION_MAX_MESSAGES; i++)
        ucx_abandon(&connection->ucx, &connection->outbox[i].transfer);
    ucx_close(&connection->ucx);
    for (size_t i = 0; i < CONNECTION_MAX_MESSAGES; i++)
        buffer_free(&connection->outbox[i].bytes);
    free(connection);
}
