/* The default transport. One core cannot encrypt as fast as a socket carries, so content is spread
 * over several lanes, all of which the importer opens to the exporter's one port. */
#ifndef BRIDGE_TLS_TRANSPORT_H
#define BRIDGE_TLS_TRANSPORT_H

#include "bridge/greeting.h"
#include "bridge/transport.h"

/* exporter is where an importer finds the other end, and NULL in the exporter itself. Close the
 * transport whatever the result, unless it is NULL. */
enum media_result tls_transport_open(struct media_context *context, const union address *exporter,
                                     struct transport **transport);

/* Gives a lane that has come to the exporter to the transport that its greeting names. It takes
 * the connection over, even if it fails. Any thread may call it. */
enum media_result tls_transport_adopt(struct media_context *context,
                                      const struct greeting *greeting, struct tls *tls);

#endif
