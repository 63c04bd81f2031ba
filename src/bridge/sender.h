/* The exporter's end of one link: a reader of one ring, of the kind that the importer chose. */
#ifndef BRIDGE_SENDER_H
#define BRIDGE_SENDER_H

#include "bridge/link.h"

struct sender_outcome {
    uint64_t frames;      /* that the importer has published */
    uint64_t unconfirmed; /* that were in flight at the end */
};

/* Sends until the link ends, and closes it. */
enum media_result sender_run(struct link *link, const struct greeting *request,
                             struct sender_outcome *outcome);

#endif
