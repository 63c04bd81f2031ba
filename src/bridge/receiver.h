/* The importer's end of its links, one after another: the producer of one ring. */
#ifndef BRIDGE_RECEIVER_H
#define BRIDGE_RECEIVER_H

#include "bridge/window.h"
#include "carry/replayed_ring.h"

/* Set the fields up to the ring, and zero the rest. */
struct receiver {
    bool is_worker; /* and so gets only some of the frames */
    bool follows;   /* past endings */
    void (*on_frame)(const struct gpuring_frame *frame, uint64_t size);
    void (*on_gap)(const struct gap *gap);
    struct replayed_ring ring;

    bool has_failed;   /* the stream, at its last ending */
    bool is_open;      /* frames have come since then */
    uint64_t position; /* the source's sequence number up to which frames are accounted for */
    uint32_t links;    /* on which the exporter joined the ring */

    /* Of the present link. */
    struct link *link;
    struct window window;
    bool has_joined;
};

/* Receives until the link ends, and closes it. The end of the stream gives MEDIA_END. */
enum media_result receiver_run(struct receiver *receiver, struct link *link);

#endif
