/* One importer's connection to an exporter: messages and content through UCX, and a heartbeat on
 * the socket. One thread uses it. greeting.h says what its results mean. */
#ifndef BRIDGE_CONNECTION_H
#define BRIDGE_CONNECTION_H

#include "bridge/greeting.h"
#include "bridge/heartbeat.h"
#include "bridge/ucx.h"

#define MAX_IN_FLIGHT 4 /* frames */

/* Between GPUs, UCX sends what fits one of its buffers whole, and anything larger 8 KiB at a time.
 * Its own way of splitting content has no handling of failures. */
#define CONNECTION_PIECE_SIZE ((size_t)4 << 20)
#define CONNECTION_MAX_CONTENTS                                                                    \
    (MAX_IN_FLIGHT * (GPURING_MAX_PARTS + PACKET_MAX_CONTENT / CONNECTION_PIECE_SIZE))
#define CONNECTION_MAX_MESSAGES (4 * MAX_IN_FLIGHT)

struct connection {
    struct media_context *context;
    int fd;
    struct heartbeat heartbeat;
    struct ucx ucx;

    /* Both ends count transfers of content from 0. Those below finished have all ended. */
    uint64_t started, finished;
    struct {
        struct transfer transfer;
        size_t size;
    } contents[CONNECTION_MAX_CONTENTS];

    struct {
        struct transfer transfer;
        struct buffer bytes;
    } outbox[CONNECTION_MAX_MESSAGES];

    /* The next message, which lasts until connection_next(). */
    bool has_message;
    struct message message;
    struct transfer receiving;
    uint8_t inbox[WIRE_MAX_SIZE];

    int64_t message_ns; /* when the last one came */
    bool is_hurried;    /* it came soon after the one before */
};

/* Takes over a connected socket, and starts UCX on its interface alone. Close the connection
 * whatever the result. */
enum media_result connection_open(struct media_context *context, int fd,
                                  struct connection **connection);

/* Follows the greetings. It returns once a message has come through UCX. */
enum media_result connection_connect(struct connection *connection, struct slice address);

enum media_result connection_send(struct connection *connection, struct message *message);
enum media_result connection_send_kind(struct connection *connection, enum message_kind kind);
void connection_next(struct connection *connection);

/* Starts a transfer for every piece, so none if size is 0. The memory is in use until they have
 * finished, or the connection is closed. */
void connection_carry(struct connection *connection, enum direction direction, uint8_t *data,
                      size_t size, bool on_device);

/* Works until a message comes, a transfer finishes, or fd is readable. fd may be -1. */
enum media_result connection_wait(struct connection *connection, int fd);

/* Sends a last message, and gives the other end a moment to read it and hang up. */
void connection_fail(struct connection *connection, struct message *message);

/* connection may be NULL. */
void connection_close(struct connection *connection);

#endif
