/* Follows packets through a codec, to tell which frames are whole. A frame that lost data is left
 * out. Those that are predicted from it, up to the next key frame, are marked as damaged. */
#ifndef MEDIA_FFMPEG_DAMAGE_H
#define MEDIA_FFMPEG_DAMAGE_H

#include "media/ffmpeg/packet.h"

/* More than a codec holds, with its threads and its reordering. */
#define DAMAGE_HISTORY 128

/* Zero it first. */
struct damage {
    bool drops_silently; /* as in struct packet_stream */

    uint64_t left_out;   /* frames, in all */
    uint64_t before_key; /* packets before the first key frame, which are no damage */
    bool started;        /* a frame has come out */

    /* Of the last frame that was let through. */
    struct packet_facts packet;
    bool damaged, after_loss;

    struct packet_facts history[DAMAGE_HISTORY]; /* by serial number, which counts from 1 */
    uint64_t last_serial, first_key_serial;
    bool spreading;            /* the last frame was damaged or left out */
    uint64_t withheld, failed; /* frames and packets, since the last frame */
    int64_t last_time_ns, period_ns;
};

/* Call it just before the codec is given the packet. */
void damage_note_packet(struct damage *damage, AVCodecContext *codec, struct packet *packet);

/* Call it when the codec refuses a packet, or gives an error for a frame. */
void damage_note_error(struct damage *damage, const AVCodecContext *codec);

/* Call it when the codec finds that a packet is missing before the last. */
void damage_note_earlier_loss(struct damage *damage);

/* Gives false for a frame to leave out. */
bool damage_judge_frame(struct damage *damage, const AVCodecContext *codec, const AVFrame *frame);

/* How many frames are missing before the one that was just let through. Its time may be
 * GPURING_NO_TIME, and the stated period 0. */
uint64_t damage_count_missed(struct damage *damage, int64_t time_ns, int64_t stated_period_ns);

#endif
