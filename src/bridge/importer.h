/* The importer's end of its connections, one after another: the producer of one ring. */
#ifndef BRIDGE_IMPORTER_H
#define BRIDGE_IMPORTER_H

#include "bridge/window.h"
#include "carry/target_ring.h"
#include "carry/video_decoder.h"
#include "toolkit/stats.h"

/* Set the fields up to the ring, and zero the rest. */
struct importer {
    bool is_worker; /* and so gets only some of the frames */
    bool follows;   /* past endings */
    bool wants_video;
    struct stats *stats;
    struct video_decoder decoder; /* as its own comment says */
    struct target_ring ring;

    bool has_failed;      /* the stream, at its last ending */
    uint32_t connections; /* on which the exporter joined the ring */

    /* Of the present connection. */
    struct connection *connection;
    struct window window;
    bool has_joined;
    bool has_video;        /* since the last frame or ending that came as it is */
    bool has_said_frames;  /* come in place of video */
    struct packet decoded; /* a frame that waits for a slot, unless its kind is 0 */
    bool is_retrying;      /* as its ring shows */
};

/* Receives until the connection ends, and closes it. The end of the stream gives MEDIA_END. */
enum media_result importer_run(struct importer *importer, struct connection *connection);

#endif
