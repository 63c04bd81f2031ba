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
uint8_t pixels_interlace(const AVFrame *frame);

void pixels_copy_to_picture(const AVFrame *frame, const struct picture *picture);

/* These give a new frame, or an error code and NULL. The scaler is kept for the next call. */
int pixels_from_picture(const struct picture *picture, AVFrame **frame);
int pixels_convert(struct SwsContext **scaler, const AVFrame *source, enum AVPixelFormat format,
                   AVFrame **frame);

#endif
