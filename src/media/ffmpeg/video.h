/* Writes pictures as a video file that plays wherever it is cut. */
#ifndef MEDIA_FFMPEG_VIDEO_H
#define MEDIA_FFMPEG_VIDEO_H

#include "media/ffmpeg_module.h"

enum media_result video_open(const struct video_options *options, struct video **result);
enum media_result video_write(struct video *video, const struct picture *picture, int64_t step_ns);
enum media_result video_close(struct video *video);

#endif
