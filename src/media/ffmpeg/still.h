/* What still images need beyond video. */
#ifndef MEDIA_FFMPEG_STILL_H
#define MEDIA_FFMPEG_STILL_H

#include "media/ffmpeg/compat.h"
#include "media/ffmpeg/tiff.h"

/* Whether a JPEG is a gain map, a depth map, a preview or a video that follows a photo. to_come
 * starts at 0, and counts those that the last photo announced. */
bool still_is_attachment(uint32_t *to_come, const AVPacket *packet);

/* The largest sample of a Netpbm image that FFmpeg stretches to 8 or 16 bits, or 0. */
unsigned still_rescaled_from(enum AVCodecID codec, const AVPacket *packet);

/* Of a PNG it gives only the orientation, which FFmpeg before 8 passes over, as it does a TIFF's.
 */
struct tiff_facts still_facts(enum AVCodecID codec, const AVPacket *packet);

#define STILL_UNREAD_INTEGERS "integer samples of more than 16 bits, which no pixel format holds"
#define STILL_UNREAD_FLOATS "floating-point samples in a form that FFmpeg does not read"

/* Names the samples of a frame if they would be wrong in every pixel format, or gives NULL. */
const char *still_unfit_samples(const AVFrame *frame, enum sample_kind kind);

#endif
