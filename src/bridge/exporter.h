/* The exporter's end of one connection: a reader of one ring, of the kind that the importer chose.
 */
#ifndef BRIDGE_EXPORTER_H
#define BRIDGE_EXPORTER_H

#include "bridge/connection.h"

struct exporter_outcome {
    uint64_t frames;      /* that the importer has published */
    uint64_t unconfirmed; /* that were in flight at the end */
};

/* Sends until the connection ends, and closes it. */
enum media_result exporter_run(struct connection *connection, const struct greeting *request,
                               struct exporter_outcome *outcome);

#endif
