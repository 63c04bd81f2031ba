#include "media/video_output.h"

#include "media/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *muxer_for(const char *path)
{
    if (has_extension(path, ".mp4"))
        return "mp4";
    if (has_extension(path, ".mov"))
        return "mov";
    return has_extension(path, ".mkv") ? "matroska" : NULL;
}

bool names_video(const char *path)
{
    return muxer_for(path) != NULL;
}

/* After a failure, the file ends where it did after the last frame. */
static enum media_result write_bytes(void *user, const void *bytes, size_t size)
{
    struct output *output = user;
    enum media_result result = output_write_bytes(output, bytes, size);

    if (result && output->started && output->regular)
        output->cut_back = ftruncate(output->fd, output->whole_size) == 0;
    return result;
}

static enum media_result seek(void *user, int64_t offset)
{
    const struct output *output = user;

    if (lseek(output->fd, offset, SEEK_SET) < 0)
        return media_fail(output->context, "cannot seek in %s: %s", output->name, strerror(errno));
    return MEDIA_OK;
}

enum media_result video_output_open(struct video_output *video, struct output *output,
                                    const char *encoder)
{
    struct video_options options = {.context = output->context,
                                    .name = output->name,
                                    .muxer = muxer_for(output->name),
                                    .encoder = encoder,
                                    .write = write_bytes,
                                    .seek = output->fd < 0 || output->regular ? seek : NULL,
                                    .user = output};
    struct ffmpeg_problem problem;

    video->output = output;
    video->ffmpeg = ffmpeg_module_load(&problem);
    if (!video->ffmpeg)
        return media_fail(
            output->context,
            "cannot write a video, since %s. Name a .y4m file, or use 'gpuring record'",
            problem.text);
    return video->ffmpeg->open_video(&options, &video->video);
}

enum media_result video_output_write(struct video_output *video, const struct picture *picture,
                                     int64_t step_ns)
{
    enum media_result result = video->ffmpeg->write_video(video->video, picture, step_ns);

    if (!result && video->output->regular)
        video->output->whole_size = lseek(video->output->fd, 0, SEEK_CUR);
    return result;
}

enum media_result video_output_close(struct video_output *video)
{
    return video->video ? video->ffmpeg->close_video(video->video) : MEDIA_OK;
}
