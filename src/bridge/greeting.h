/* The TCP socket on which the two ends meet, and swap their UCX addresses. No frame goes on it.
 *
 * Here and in connection.h, MEDIA_TIMEOUT means that the other end is gone or out of reach, so that
 * another try may work. MEDIA_ERROR means that it would not. */
#ifndef BRIDGE_GREETING_H
#define BRIDGE_GREETING_H

#include "bridge/wire.h"
#include "media/clock.h"
#include "media/context.h"
#include "toolkit/listen.h"

/* For each step of meeting. It allows for the other end's starting CUDA. */
#define GREETING_TIMEOUT (10 * SECOND)

/* Sets the message, and gives MEDIA_TIMEOUT. */
enum media_result peer_lost(struct media_context *context, const char *reason);

enum media_result greeting_connect(struct media_context *context, const union address *address,
                                   int *fd);

enum media_result greeting_send(struct media_context *context, int fd, struct greeting *greeting);

/* The greeting points into body. */
enum media_result greeting_receive(struct media_context *context, int fd,
                                   uint8_t body[WIRE_MAX_SIZE], struct greeting *greeting);

#endif
