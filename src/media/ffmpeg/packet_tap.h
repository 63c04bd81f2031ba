/* Gives a history a copy of each packet on its way to the decoder, in the form of Annex B. */
#ifndef MEDIA_FFMPEG_PACKET_TAP_H
#define MEDIA_FFMPEG_PACKET_TAP_H

#include "media/ffmpeg/demuxer.h"

/* Zero it first. */
struct packet_tap {
    struct history *history;     /* NULL while no packets are wanted */
    struct AVBSFContext *filter; /* for a container that puts a length before each unit */
    AVPacket *filtered;
};

/* Call it whenever the decoder starts. If it fails, the source goes without a history. */
void packet_tap_start(struct packet_tap *tap, const struct demuxer *demuxer);
void packet_tap_close(struct packet_tap *tap);

/* Sets the packet's serial number. */
void packet_tap_take(struct packet_tap *tap, const struct demuxer *demuxer, struct packet *packet);

#endif
