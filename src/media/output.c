#include "media/output.h"

#include "media/clock.h"
#include "media/text.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GRACE_STEP (20 * MILLISECOND)
#define GRACE_AFTER_INTERRUPT SECOND

bool names_y4m(const char *path)
{
    return strcmp(path, "-") == 0 || has_extension(path, ".y4m");
}

bool names_picture(const char *path)
{
    return has_extension(path, ".png") || has_extension(path, ".jpg") ||
           has_extension(path, ".jpeg");
}

bool names_other_format(const char *path)
{
    static const char *const extensions[] = {
        ".264",  ".265",  ".3gp",  ".apng", ".avi",   ".avif", ".bag",  ".bmp", ".exr",
        ".flv",  ".gif",  ".h264", ".h265", ".heic",  ".heif", ".hevc", ".ivf", ".jxl",
        ".m2ts", ".m3u8", ".m4v",  ".mcap", ".mjpeg", ".mjpg", ".mpeg", ".mpg", ".mts",
        ".mxf",  ".npy",  ".npz",  ".ogv",  ".pam",   ".pgm",  ".pnm",  ".ppm", ".tga",
        ".tif",  ".tiff", ".ts",   ".webm", ".webp",  ".wmv"};

    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
        if (has_extension(path, extensions[i]))
            return true;
    }
    return false;
}

const char *video_muxer_for(const char *path)
{
    if (has_extension(path, ".mp4"))
        return "mp4";
    if (has_extension(path, ".mov"))
        return "mov";
    return has_extension(path, ".mkv") ? "matroska" : NULL;
}

enum media_result output_open(struct output *output, struct media_context *context,
                              const char *path, enum if_exists if_exists, bool y4m)
{
    *output = (struct output){.context = context, .y4m = y4m};
    return output_file_open(&output->file, context, path, if_exists);
}

static bool grace_is_over(const struct media_context *context)
{
    return media_interrupted(context) &&
           now_ns() - context->interrupted_ns >= GRACE_AFTER_INTERRUPT;
}

static void wait_for_room(struct output *output)
{
    /* Once interrupted, media_wait() no longer waits, so the grace passes in short steps. */
    if (media_wait(output->context, output->file.fd, POLLOUT, GPURING_FOREVER) == MEDIA_END)
        poll(&(struct pollfd){.fd = output->file.fd, .events = POLLOUT}, 1,
             GRACE_STEP / MILLISECOND);
}

enum media_result output_write_bytes(struct output *output, const void *bytes, size_t size)
{
    enum media_result status = output->file.started ? MEDIA_OK : output_file_start(&output->file);

    for (size_t done = 0; !status && done < size;) {
        if (grace_is_over(output->context) && !output->file.can_cut) {
            media_say(output->context, MEDIA_EVENT,
                      "%s is not being read, so the last frame there is cut off",
                      output->file.name);
            return MEDIA_END;
        }
        ssize_t count = write(output->file.fd, (const uint8_t *)bytes + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            wait_for_room(output);
        else if (errno == EPIPE)
            status = MEDIA_END;
        else if (errno != EINTR)
            status = output_file_fail(&output->file);
    }
    if (!status)
        return output_file_note_write(&output->file);
    if (output->file.started && output->file.can_cut && !output->file.atomic_file.path[0])
        output->cut_back = ftruncate(output->file.fd, output->whole_size) == 0;
    return status;
}

static enum media_result make_planar(struct output *output, const struct picture **picture)
{
    uint32_t format = planar_format((*picture)->desc.image.format);
    struct picture *planar = &output->planar;

    if (format == (*picture)->desc.image.format)
        return MEDIA_OK;
    planar->desc = (*picture)->desc;
    enum media_result status = media_check(output->context, picture_pack(planar, format));
    if (!status)
        status = picture_allocate(output->context, planar);
    if (status)
        return status;
    picture_deinterleave(*picture, planar);
    *picture = planar;
    return MEDIA_OK;
}

static bool same_layout(const struct gpuring_desc *a, const struct gpuring_desc *b)
{
    if (a->content != GPURING_IMAGE || b->content != GPURING_IMAGE)
        return a->content == b->content;
    return a->image.format == b->image.format && a->image.width == b->image.width &&
           a->image.height == b->image.height;
}

enum media_result output_write_frame(struct output *output, const struct picture *picture)
{
    char lines[2 * Y4M_MAX_LINE];
    bool image = picture->desc.content == GPURING_IMAGE;
    size_t length = 0;
    enum media_result status = output->y4m && image ? make_planar(output, &picture) : MEDIA_OK;

    if (status)
        return status;
    if (output->y4m && !(image && y4m_color_by_image(&picture->desc.image)))
        return media_fail(output->context,
                          "Y4M cannot hold %s; write it raw, with --raw or to a .raw file",
                          text_desc(&picture->desc, picture->size).chars);

    if (!output->file.started || !same_layout(&picture->desc, &output->last_desc)) {
        const char *how = output->y4m ? "Y4M" : "raw";
        struct text what = text_desc(&picture->desc, picture->size);

        if (!output->file.started)
            media_say(output->context, MEDIA_EVENT, "writing %s to %s as %s", what.chars,
                      output->file.name, how);
        else
            media_say(output->context, MEDIA_EVENT, "the frames change to %s at byte %lld of %s%s",
                      what.chars, (long long)output->whole_size, output->file.name,
                      output->y4m ? ", with a new Y4M header, where most players stop" : "");
        if (output->y4m) {
            length = y4m_format_header(output->y4m_header, &picture->desc.image);
            memcpy(lines, output->y4m_header, length);
        }
        output->last_desc = picture->desc;
    }
    if (output->y4m)
        length += y4m_format_frame(lines + length, &picture->desc.image, output->y4m_header);

    status = output_write_bytes(output, lines, length);
    if (!status)
        status = output_write_bytes(output, picture->bytes, picture->size);
    if (!status)
        output->whole_size += (int64_t)(length + picture->size);
    return status;
}

enum media_result output_close(struct output *output, bool complete)
{
    free(output->planar.bytes);
    return output_file_close(&output->file, complete);
}
