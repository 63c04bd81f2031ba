/* One importer's connection to an exporter: messages and content through a transport, and a
 * heartbeat where the two met. One thread uses it. tls.h says what its results mean. */
#ifndef BRIDGE_CONNECTION_H
#define BRIDGE_CONNECTION_H

#include "bridge/greeting.h"
#include "bridge/heartbeat.h"
#include "bridge/transport.h"

#define MAX_IN_FLIGHT 4 /* frames */

#define CONNECTION_MAX_CONTENTS                                                                    \
    (MAX_IN_FLIGHT * (GPURING_MAX_PARTS + PACKET_MAX_CONTENT / TRANSPORT_SMALLEST_PIECE))
#define CONNECTION_MAX_MESSAGES (4 * MAX_IN_FLIGHT)

struct connection {
    struct media_context *context;
    struct tls *tls;
    struct heartbeat heartbeat;
    struct transport *transport;

    /* Of the next message, of those in the outbox, and of content. */
    struct transfer transfers[1 + CONNECTION_MAX_MESSAGES + CONNECTION_MAX_CONTENTS];
    struct buffer outbox[CONNECTION_MAX_MESSAGES];

    /* Both ends count transfers of content from 0. Those below finished have all ended. */
    uint64_t started, finished;

    /* The next message, which lasts until connection_next(). */
    bool has_message;
    struct message message;
    uint8_t inbox[WIRE_MAX_SIZE];

    int64_t message_ns; /* when the last one came */
    bool is_hurried;    /* it came soon after the one before */
};

/* Takes over where the two ends met, and opens the transport that the importer's greeting names.
 * exporter is as in tls_transport_open(). Close the connection whatever the result. */
enum media_result connection_open(struct media_context *context, struct tls *tls,
                                  const struct greeting *request, const union address *exporter,
                                  struct connection **connection);

/* Follows the greetings. It returns once a message has come through the transport. */
enum media_result connection_connect(struct connection *connection, struct slice address);

enum media_result connection_send(struct connection *connection, struct message *message);
enum media_result connection_send_kind(struct connection *connection, enum message_kind kind);
void connection_next(struct connection *connection);

/* Starts a transfer for every piece, so none if size is 0. The memory is in use until they have
 * finished, or the connection is closed. */
void connection_carry(struct connection *connection, enum direction direction, uint8_t *data,
                      size_t size, bool on_device);

/* Works until a message comes, a transfer finishes, or fd is readable. fd may be -1. With one,
 * it also returns about twice a second. */
enum media_result connection_wait(struct connection *connection, int fd);

/* Sends a last message, and gives the other end a moment to read it and hang up. */
void connection_fail(struct connection *connection, struct message *message);

/* connection may be NULL. */
void connection_close(struct connection *connection);

#endif
