/* Chooses an encoder, sets it up for the first picture, and makes every picture fit it. */
#ifndef MEDIA_FFMPEG_VIDEO_ENCODER_H
#define MEDIA_FFMPEG_VIDEO_ENCODER_H

#include "media/ffmpeg/pixels.h"

/* Zero it first. */
struct video_encoder {
    const char *name;
    AVCodecContext *codec;
    bool needs_bit_rate;
    struct pixels_target target;
    struct SwsContext *turning_scaler, *rgb_scaler, *scaler;
};

/* choice is "NAME[:OPTION=VALUE]...", or NULL. */
enum media_result video_encoder_choose(struct video_encoder *encoder, struct media_context *context,
                                       const char *choice);

/* Gives FFmpeg's result, and a frame to free in any case. The first picture opens the codec. */
int video_encoder_prepare(struct video_encoder *encoder, const struct picture *picture,
                          AVFrame **frame);

void video_encoder_close(struct video_encoder *encoder);

#endif
