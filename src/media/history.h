/* Keeps a source's packets beside its ring, each with the facts of the frame that it gave. So a
 * packet waits here from its decoding until that frame is published, or is sure not to come. */
#ifndef MEDIA_HISTORY_H
#define MEDIA_HISTORY_H

#include "media/annex_b.h"
#include "media/picture.h"

#include <gpuring_packets.h>
#include <sys/queue.h>

#define HISTORY_DEFAULT INT64_C(-1)

struct history_options {
    /* 0 keeps none. The default keeps 30 s, and none for a ring with stages. */
    int64_t keep_ns;
    uint64_t max_size; /* or 0 */
    bool only_if_live; /* limits the default */
};

/* What the decoder knows of the packet behind a picture. */
struct packet_mark {
    uint64_t serial; /* from history_add_packet(), or 0 */
    bool key;
    bool after_gap; /* pictures just before it were lost or left out */
    bool reorders;  /* so earlier packets may give their pictures later */
};

struct history {
    struct media_context *context;
    struct history_options options;

    /* The source's side. */
    struct parameter_sets sets; /* whose codec is 0 while nothing is kept */
    bool has_key;               /* since the decoder started */
    uint64_t serial;
    STAILQ_HEAD(, waiting_packet) waiting;
    unsigned waiting_count;
    int64_t offset_ns, last_time_ns; /* from the stream's times to the ring's, and the newest */
    struct gpuring_image image;

    /* The ring's side. */
    struct gpuring_packet_writer *writer;
    uint64_t ring_id;
    int64_t next_try_ns;
    unsigned busy_tries;
    int said_error;
};

/* It must not move afterwards. */
void history_init(struct history *history, struct media_context *context,
                  const struct history_options *options);
void history_close(struct history *history);

/* == For the source, which never touches the ring's side == */

/* A decoder starts on a codec, or on 0 for one that cannot be kept. Gives whether its packets are
 * wanted. */
bool history_start_stream(struct history *history, uint32_t codec, bool live);

/* Takes any parameter sets that came apart from the packets. */
void history_add_header(struct history *history, const uint8_t *header, size_t size);

/* Takes a packet's data, flags, and time in the stream, which may be GPURING_NO_TIME. Gives its
 * serial number. */
uint64_t history_add_packet(struct history *history, const struct gpuring_packet *packet);

/* == For the feed == */

/* Call it before each frame is published, so that whoever sees a frame can find the packets. A
 * failure is only a notice, since the frames matter more. */
void history_follow_ring(struct history *history, struct gpuring *ring, uint64_t ring_id);
void history_leave_ring(struct history *history);

/* frame has the fields of a packet that come from its picture, and says if that is damaged. */
void history_add_picture(struct history *history, struct packet_mark mark,
                         const struct gpuring_packet *frame);

/* Writes the packets that still wait, once the decoder has stopped. */
void history_end_stream(struct history *history);

#endif
