/* Writes pictures as a video file that plays wherever it is cut. */
#ifndef MEDIA_FFMPEG_VIDEO_WRITER_H
#define MEDIA_FFMPEG_VIDEO_WRITER_H

#include "media/output.h"

struct video_writer;

enum media_result video_writer_open(struct output *output, const char *encoder,
                                    struct video_writer **result);
enum media_result video_writer_write(struct video_writer *video, const struct picture *picture,
                                     int64_t step_ns);
enum media_result video_writer_close(struct video_writer *video);

#endif
