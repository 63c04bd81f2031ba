/* Where connections to the exporter's port wait until they prove that they have the key. They get
 * no thread, and a newcomer displaces the oldest, so strangers cannot keep an importer out. */
#ifndef BRIDGE_LOBBY_H
#define BRIDGE_LOBBY_H

#include "bridge/greeting.h"

/* Takes over the connection. */
typedef void lobby_admit(struct tls *tls, const union address *address);

/* Runs until the context is interrupted. */
void lobby_run(struct media_context *context, int listener, lobby_admit *admit);

#endif
