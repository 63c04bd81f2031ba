/* Turns packets into pictures, on the GPU if the spec asks and the stream allows. */
#ifndef MEDIA_FFMPEG_DECODER_H
#define MEDIA_FFMPEG_DECODER_H

#include "media/ffmpeg/damage.h"
#include "media/ffmpeg/hardware.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/still.h"
#include "media/source_spec.h"

/* Set the first four fields, and zero the rest. It must not move. The caller captures FFmpeg's log
 * in log around every call. */
struct decoder {
    struct media_context *context;
    const struct source_spec *spec;
    const char *name; /* for messages */
    struct log_capture *log;

    AVFrame
        *frame;   /* the last one received; it has the pixels of a picture that is not on the GPU */
    uint32_t api; /* of that frame, as from hardware_api_of() */
    struct damage damage;

    struct packet_stream stream;
    AVCodecContext *codec;
    struct hardware hardware;
    struct SwsContext *scaler;
    int64_t last_packet_ns;
    bool drained;
    bool keeps_codec;     /* for another pass over the stream */
    bool resumed;         /* with that codec, which has yet to get a packet */
    unsigned failed_keys; /* key frames that the codec has refused since it last gave a frame */
    int64_t failing_since_ns;
    int first_error; /* that the codec gave, or 0 */
    struct text first_complaint;
    struct tiff_facts still; /* of the last packet */

    struct {
        struct text why_cpu;
        const char *converted_from;
        unsigned rescaled_from;
        bool more_pages, all_conversions;
    } said; /* in the last notices */
};

/* Starts on a stream, whose parameters must stay until it is drained. After that it can start
 * again. Close it whatever the result. */
enum media_result decoder_start(struct decoder *decoder, struct packet_stream stream);
void decoder_close(struct decoder *decoder);

/* Gives the codec a packet, or NULL after the last. A bad packet is damage, and no failure. */
enum media_result decoder_send(struct decoder *decoder, struct packet *packet);

/* Describes the next picture, in the format that the spec wants, or gives MEDIA_END once it is
 * drained. A picture of size 0 means that it needs another packet. */
enum media_result decoder_receive(struct decoder *decoder, struct picture *picture);

/* Fails with the reason why a decoder that has a first_error has given no picture. */
enum media_result decoder_explain_no_frames(struct decoder *decoder);

#endif
