/* Turns one ring's video packets back into the frames that its readers saw. Packets wait here until
 * a frame is asked for, since a picture on the GPU lasts only until the next is decoded. */
#ifndef CARRY_VIDEO_DECODER_H
#define CARRY_VIDEO_DECODER_H

#include "carry/packet_copy.h"
#include "media/ffmpeg_module.h"
#include "media/ring_attach.h"

/* What all the decoders of a process share. Set the first three fields, and zero the rest. */
struct video_decoding {
    struct media_context *context;
    enum decode_choice choice;
    const struct ring_options *ring; /* as the user gave them */

    const struct ffmpeg_module *ffmpeg;
    struct gpu *gpu;
    bool has_sought_gpu;
};

/* Close its decoders first. */
void video_decoding_close(struct video_decoding *decoding);

/* Set the first field, and zero the rest. It must not move. */
struct video_decoder {
    struct video_decoding *shared;

    struct packet_list packets; /* from the key frame that the next picture may need */
    struct packet_copy *unfed;
    uint64_t last_serial; /* or 0 if the next packet starts a stream */
    struct ring_shape shape;

    struct source_spec spec;
    struct packet_decoder *codec;
    bool is_draining, has_complained;
    bool is_hurried; /* it drains within a stream, whose next packets may be shown sooner */
    struct picture picture;
    struct packet_copy *pictured; /* whose picture that is, until its frame is given */
    struct tally tally;           /* of the last frame */
};

/* time is the caller's own, and rises from frame to frame. A packet that came before is left out.
 */
enum media_result video_decoder_add(struct video_decoder *decoder, struct packet *packet,
                                    uint64_t time);

/* Says that the next packet does not follow from the last. */
void video_decoder_end(struct video_decoder *decoder);

/* Leaves the next frame in packet, if its time is no later than until. Otherwise the packet's kind
 * is 0. A codec holds some frames back until it has later packets, unless it must give them now. A
 * frame that cannot be decoded is left out, as the next one's tally shows. */
enum media_result video_decoder_next(struct video_decoder *decoder, uint64_t until, bool must,
                                     struct packet *packet);

/* Writes the pixels of the frame that was just given to host memory. */
enum media_result video_decoder_read(struct video_decoder *decoder, uint8_t *target);

/* Forgets every packet. It can be used again. */
void video_decoder_close(struct video_decoder *decoder);

#endif
