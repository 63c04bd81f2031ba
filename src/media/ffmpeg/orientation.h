/* Which way up frames are. Values are enum gpuring_orientation. */
#ifndef MEDIA_FFMPEG_ORIENTATION_H
#define MEDIA_FFMPEG_ORIENTATION_H

#include "media/ffmpeg/compat.h"

/* What the frame's EXIF or display matrix says, or else the stream's. */
uint8_t orientation_of(const AVStream *stream, const AVFrame *frame);

/* Replaces a frame of one plane and whole pixels with an upright one. Gives FFmpeg's result. */
int orientation_turn_upright(AVFrame **frame, uint8_t orientation);

#endif
