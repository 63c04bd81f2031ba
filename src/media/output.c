#include "media/output.h"

#include "media/clock.h"
#include "media/text.h"
#include "media/y4m.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIFO_RETRY (20 * MILLISECOND)
#define GRACE_AFTER_INTERRUPT SECOND

static enum media_result cannot_write(const struct output *output)
{
    return media_fail(output->context, "cannot write to %s: %s", output->name, strerror(errno));
}

bool names_y4m(const char *path)
{
    return strcmp(path, "-") == 0 || has_extension(path, ".y4m");
}

const char *video_muxer_for(const char *path)
{
    if (has_extension(path, ".mp4"))
        return "mp4";
    if (has_extension(path, ".mov"))
        return "mov";
    return has_extension(path, ".mkv") ? "matroska" : NULL;
}

static bool is_fifo(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

/* Without O_NONBLOCK, opening a FIFO would wait for its reader, deaf to an interrupt. */
static int open_path(struct output *output, int flags)
{
    struct stat info;

    output->fd = open(output->name, flags | O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    output->regular = output->fd >= 0 && fstat(output->fd, &info) == 0 && S_ISREG(info.st_mode);
    return output->fd;
}

static bool can_create(const char *path)
{
    char copy[PATH_MAX + 1];

    /* With a letter added, a name that ends in a slash is its own directory. */
    snprintf(copy, sizeof copy, "%sx", path);
    return faccessat(AT_FDCWD, dirname(copy), W_OK | X_OK, AT_EACCESS) == 0;
}

enum media_result output_open(struct output *output, struct media_context *context,
                              const char *path, bool y4m)
{
    bool standard = strcmp(path, "-") == 0;

    *output = (struct output){
        .context = context, .name = standard ? "standard output" : path, .y4m = y4m};
    if (standard)
        output->fd = STDOUT_FILENO;
    while (!standard && open_path(output, 0) < 0) {
        if (errno == ENOENT && can_create(path))
            return MEDIA_OK;
        if (errno != ENXIO || !is_fifo(path))
            return cannot_write(output);
        media_say(context, MEDIA_WAITING, "waiting for a reader of %s", path);
        if (media_sleep(context, FIFO_RETRY))
            return MEDIA_END;
    }
    if (isatty(output->fd))
        return media_fail_usage(output->context, "%s is a terminal: redirect it, or name a file",
                                output->name);
    return MEDIA_OK;
}

static enum media_result start(struct output *output)
{
    bool is_file = output->fd < 0 || output->regular;
    int new_fd = output->whole_or_nothing && is_file
                     ? atomic_file_begin(&output->atomic_file, output->name)
                     : -1;

    if (new_fd >= 0) {
        if (output->fd >= 0)
            close(output->fd);
        output->fd = new_fd;
        output->regular = true;
    }
    if (output->fd < 0 && open_path(output, O_CREAT) < 0)
        return cannot_write(output);
    if (output->regular && ftruncate(output->fd, 0) < 0)
        return cannot_write(output);
    output->started = true;
    return MEDIA_OK;
}

static bool grace_is_over(const struct media_context *context)
{
    return media_interrupted(context) &&
           now_ns() - context->interrupted_ns >= GRACE_AFTER_INTERRUPT;
}

static void wait_for_room(struct output *output)
{
    /* Once interrupted, media_wait() no longer waits, so the grace passes in short steps. */
    if (media_wait(output->context, output->fd, POLLOUT, GPURING_FOREVER) == MEDIA_END)
        poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, FIFO_RETRY / MILLISECOND);
}

enum media_result output_write_bytes(struct output *output, const void *bytes, size_t size)
{
    enum media_result status = output->started ? MEDIA_OK : start(output);

    for (size_t done = 0; !status && done < size;) {
        if (grace_is_over(output->context) && !output->regular) {
            media_say(output->context, MEDIA_EVENT,
                      "%s is not being read, so the last frame there is cut off", output->name);
            return MEDIA_END;
        }
        ssize_t count = write(output->fd, (const uint8_t *)bytes + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            wait_for_room(output);
        else if (errno == EPIPE)
            status = MEDIA_END;
        else if (errno != EINTR)
            status = cannot_write(output);
    }
    if (status && output->started && output->regular && !output->atomic_file.path[0])
        output->cut_back = ftruncate(output->fd, output->whole_size) == 0;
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
    char lines[Y4M_MAX_LINE + sizeof Y4M_FRAME_LINE];
    bool image = picture->desc.content == GPURING_IMAGE;
    size_t length = 0;
    enum media_result status = output->y4m && image ? make_planar(output, &picture) : MEDIA_OK;

    if (status)
        return status;
    if (output->y4m && !(image && y4m_color_by_image(&picture->desc.image)))
        return media_fail(output->context,
                          "Y4M cannot hold %s; write it raw, with --raw or to a .raw file",
                          text_desc(&picture->desc, picture->size).chars);

    if (!output->started || !same_layout(&picture->desc, &output->last_desc)) {
        const char *how = output->y4m ? "Y4M" : "raw";
        struct text what = text_desc(&picture->desc, picture->size);

        if (!output->started)
            media_say(output->context, MEDIA_EVENT, "writing %s to %s as %s", what.chars,
                      output->name, how);
        else
            media_say(output->context, MEDIA_EVENT, "the frames change to %s at byte %lld of %s%s",
                      what.chars, (long long)output->whole_size, output->name,
                      output->y4m ? ", with a new Y4M header, where most players stop" : "");
        if (output->y4m)
            length = y4m_format_header(lines, &picture->desc.image);
        output->last_desc = picture->desc;
    }
    if (output->y4m)
        length = (size_t)(stpcpy(lines + length, Y4M_FRAME_LINE) - lines);

    status = output_write_bytes(output, lines, length);
    if (!status)
        status = output_write_bytes(output, picture->bytes, picture->size);
    if (!status)
        output->whole_size += (int64_t)(length + picture->size);
    return status;
}

enum media_result output_close(struct output *output, bool complete)
{
    enum media_result status = MEDIA_OK;

    free(output->planar.bytes);
    /* A network file system may report a full disk only now. */
    if (output->fd >= 0 && close(output->fd) < 0 && errno != EINTR)
        status = cannot_write(output);
    return atomic_file_end(&output->atomic_file, complete && !status) < 0 ? cannot_write(output)
                                                                          : status;
}
