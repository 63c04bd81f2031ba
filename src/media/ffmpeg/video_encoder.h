/* Chooses an encoder, sets it up for the first picture, and makes every picture fit it. */
#ifndef MEDIA_FFMPEG_VIDEO_ENCODER_H
#define MEDIA_FFMPEG_VIDEO_ENCODER_H

#include "media/context.h"
#include "media/ffmpeg/pixels.h"

/* Zero it first. */
struct video_encoder {
    const char *name;
    AVCodecContext *codec;
    bool needs_bit_rate;
    struct pixels_target target;
    struct SwsContext *turning_scaler, *rgb_scaler, *scaler;
};

/* choice is as in struct video_options. */
enum media_result video_encoder_choose(struct video_encoder *encoder, struct media_context *context,
                                       const char *choice);

/* Gives a frame to encode, or an error code and NULL. The first picture opens the codec. */
int video_encoder_prepare(struct video_encoder *encoder, const struct picture *picture,
                          AVFrame **frame);

void video_encoder_close(struct video_encoder *encoder);

#endif
