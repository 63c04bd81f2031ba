/* What still images need beyond video. */
#ifndef MEDIA_FFMPEG_STILL_H
#define MEDIA_FFMPEG_STILL_H

#include "media/ffmpeg/compat.h"

/* Whether a JPEG is a gain map, a depth map, a preview or a video that follows a photo. to_come
 * starts at 0, and counts those that the last photo announced. */
bool still_is_attachment(uint32_t *to_come, const AVPacket *packet);

/* The largest sample of a Netpbm image that FFmpeg stretches to 8 or 16 bits, or 0. */
unsigned still_rescaled_from(enum AVCodecID codec, const AVPacket *packet);

/* Whether a frame has floating-point samples that no pixel format of a ring can hold. */
bool still_would_clip(const AVFrame *frame);

#endif
