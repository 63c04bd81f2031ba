/* How each connection to an exporter's port begins: the key is checked, and a greeting follows. */
#ifndef BRIDGE_GREETING_H
#define BRIDGE_GREETING_H

#include "bridge/tls.h"
#include "toolkit/listen.h"

/* For each step of meeting. It allows for the other end's starting CUDA. */
#define GREETING_TIMEOUT (10 * SECOND)

/* Connects to an exporter that has the key. Close it whatever the result. */
enum media_result greeting_connect(struct media_context *context, const union address *address,
                                   struct tls **tls);

enum media_result greeting_send(struct media_context *context, struct tls *tls,
                                struct greeting *greeting);

/* The greeting points into body. */
enum media_result greeting_receive(struct media_context *context, struct tls *tls,
                                   uint8_t body[WIRE_MAX_SIZE], struct greeting *greeting);

#endif
