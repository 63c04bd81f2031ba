/* Encodes frames into an output, through FFmpeg's libraries. */
#ifndef MEDIA_VIDEO_OUTPUT_H
#define MEDIA_VIDEO_OUTPUT_H

#include "media/ffmpeg_module.h"
#include "media/output.h"

/* Zero it first. */
struct video_output {
    const struct ffmpeg_module *ffmpeg;
    struct video *video;
    struct output *output;
};

/* Whether a path asks for a video: a name that ends in .mp4, .mov or .mkv. */
bool names_video(const char *path);

/* For an open output of such a name. encoder is as in struct video_options. Call
 * video_output_close() whatever the result, and before closing the output. */
enum media_result video_output_open(struct video_output *video, struct output *output,
                                    const char *encoder);
enum media_result video_output_write(struct video_output *video, const struct picture *picture,
                                     int64_t step_ns);
enum media_result video_output_close(struct video_output *video);

#endif
