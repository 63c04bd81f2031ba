/* Moves pixels and their description between FFmpeg's frames and pictures. */
#ifndef MEDIA_FFMPEG_PIXELS_H
#define MEDIA_FFMPEG_PIXELS_H

#include "media/ffmpeg/compat.h"
#include "media/picture.h"

/* The ring's format with the same bytes, or 0. */
uint32_t pixels_same_format(enum AVPixelFormat format);

/* The format that loses least of one that the ring does not have. */
enum AVPixelFormat pixels_nearest_format(enum AVPixelFormat format);

/* Describes the pixels of a frame whose format the ring has. Gives libgpuring's result. */
int pixels_describe(const AVFrame *frame, struct picture *picture);

void pixels_copy_to_picture(const AVFrame *frame, const struct picture *picture);

/* What a frame is converted to. */
struct pixels_target {
    enum AVPixelFormat format;
    int width, height;
    enum AVColorRange range;
    enum AVColorSpace matrix;
};

/* YUV keeps its range. The matrix is always named, and is BT.709 if it can be chosen. */
struct pixels_target pixels_target_for_video(const AVFrame *source, enum AVPixelFormat format);

/* libswscale's short cuts from Bayer to YUV, and from YUV to YUV, take no notice of colours. */
bool pixels_must_pass_rgb(const AVFrame *source, const struct pixels_target *target);

/* libswscale aborts on a Bayer mosaic with an odd side, so this fails with "cannot ACTION". */
enum media_result pixels_refuse_odd_mosaic(struct media_context *context, const char *action,
                                           const struct picture *picture);

void pixels_mark_fields(AVFrame *frame, bool top_first);

/* Gives a new frame, or an error code and NULL. */
int pixels_from_picture(const struct picture *picture, AVFrame **frame);

/* These replace a frame with a converted one, or give an error code. Either way the caller frees
 * the frame. The scaler is kept for the next call. */
int pixels_convert(struct SwsContext **scaler, AVFrame **frame, enum AVPixelFormat format);
int pixels_scale(struct SwsContext **scaler, AVFrame **frame, const struct pixels_target *target);

/* As convert in struct ffmpeg_module. */
enum media_result pixels_convert_picture(struct media_context *context, struct SwsContext **scaler,
                                         struct picture *picture, uint32_t format);

#endif
