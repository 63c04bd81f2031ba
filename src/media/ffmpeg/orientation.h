/* Which way up frames are. Values are enum gpuring_orientation. */
#ifndef MEDIA_FFMPEG_ORIENTATION_H
#define MEDIA_FFMPEG_ORIENTATION_H

#include "media/ffmpeg/compat.h"

#include <gpuring.h>

/* What the frame's EXIF or display matrix says, or else the stream's. */
uint8_t orientation_of(const AVStream *stream, const AVFrame *frame);

/* Makes a stream that is to be written say so. Gives FFmpeg's result. */
int orientation_tag(AVStream *stream, uint8_t orientation);

/* One turn and then another, as a single one. Both must be known. */
uint8_t orientation_then(uint8_t first, uint8_t second);

/* The shape of a pixel once the image is upright, or 0:1 if that is not known. */
AVRational orientation_upright_aspect(const struct gpuring_image *image);

/* Whether a format's samples keep their meaning when they are turned, unlike 4:2:2 and Bayer. */
bool orientation_can_turn(enum AVPixelFormat format);

/* Replaces a frame of such a format with an upright one. Gives FFmpeg's result. */
int orientation_turn_upright(AVFrame **frame, uint8_t orientation);

#endif
