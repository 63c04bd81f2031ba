#include "media/output.h"

#include "common/console.h"
#include "common/signals.h"
#include "common/text.h"
#include "media/y4m.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIFO_RETRY (20 * MILLISECOND)

static enum status cannot_write(const struct output *output)
{
    return fail("cannot write to %s: %s", output->name, strerror(errno));
}

bool names_y4m(const char *path)
{
    return strcmp(path, "-") == 0 || has_extension(path, ".y4m");
}

static bool is_fifo(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

/* Without O_NONBLOCK, opening a FIFO would wait for its reader, deaf to an early Ctrl-C. */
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

enum status output_open(struct output *output, const char *path, bool y4m)
{
    bool standard = strcmp(path, "-") == 0;

    *output = (struct output){.name = standard ? "standard output" : path, .y4m = y4m};
    if (standard)
        output->fd = STDOUT_FILENO;
    while (!standard && open_path(output, 0) < 0) {
        if (errno == ENOENT && can_create(path))
            return STATUS_OK;
        if (errno != ENXIO || !is_fifo(path))
            return cannot_write(output);
        progress("waiting for a reader of %s", path);
        if (sleep_for(FIFO_RETRY))
            return STATUS_END;
    }
    if (isatty(output->fd))
        return fail_usage("%s is a terminal: redirect it, or name a file", output->name);
    return STATUS_OK;
}

static enum status start(struct output *output)
{
    bool is_file = output->fd < 0 || output->regular;
    int atomic_file = output->whole_or_nothing && is_file
                          ? atomic_file_begin(&output->atomic_file, output->name)
                          : -1;

    if (atomic_file >= 0) {
        if (output->fd >= 0)
            close(output->fd);
        output->fd = atomic_file;
        output->regular = true;
    }
    if (output->fd < 0 && open_path(output, O_CREAT) < 0)
        return cannot_write(output);
    if (output->regular && ftruncate(output->fd, 0) < 0)
        return cannot_write(output);
    output->started = true;
    return STATUS_OK;
}

/* After Ctrl-C, a pipe's reader has a moment to take the rest of the frame. */
enum status output_write_bytes(struct output *output, const void *bytes, size_t size)
{
    enum status status = output->started ? STATUS_OK : start(output);

    for (size_t done = 0; !status && done < size;) {
        if (stop_overdue && !output->regular) {
            say("%s is not being read, so the last frame there is cut off", output->name);
            return STATUS_END;
        }
        ssize_t count = write(output->fd, (const uint8_t *)bytes + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno == EPIPE)
            status = STATUS_END;
        else if (errno != EINTR)
            status = cannot_write(output);
    }
    return status;
}

static enum status make_planar(struct output *output, const struct picture **picture)
{
    uint32_t format = planar_format((*picture)->desc.image.format);
    struct picture *planar = &output->planar;

    if (format == (*picture)->desc.image.format)
        return STATUS_OK;
    planar->desc = (*picture)->desc;
    enum status status = picture_pack(planar, format);
    if (status)
        return status;
    if (planar->size > output->planar_capacity) {
        free(planar->bytes);
        planar->bytes = malloc(planar->size);
        output->planar_capacity = planar->bytes ? planar->size : 0;
        if (!planar->bytes)
            return fail("out of memory");
    }
    picture_deinterleave(*picture, planar);
    *picture = planar;
    return STATUS_OK;
}

static bool same_layout(const struct gpuring_desc *a, const struct gpuring_desc *b)
{
    if (a->content != GPURING_IMAGE || b->content != GPURING_IMAGE)
        return a->content == b->content;
    return a->image.format == b->image.format && a->image.width == b->image.width &&
           a->image.height == b->image.height;
}

enum status output_write_frame(struct output *output, const struct picture *picture)
{
    char lines[Y4M_MAX_LINE + sizeof Y4M_FRAME_LINE];
    bool image = picture->desc.content == GPURING_IMAGE;
    size_t length = 0;
    enum status status = output->y4m && image ? make_planar(output, &picture) : STATUS_OK;

    if (status)
        return status;
    if (output->y4m && !(image && y4m_color_by_image(&picture->desc.image)))
        return fail("Y4M cannot hold %s; write it raw, with --raw or to a .raw file",
                    text_desc(&picture->desc, picture->size).chars);

    if (!output->started || !same_layout(&picture->desc, &output->last_desc)) {
        const char *how = output->y4m ? "Y4M" : "raw";
        struct text what = text_desc(&picture->desc, picture->size);

        if (!output->started)
            say("writing %s to %s as %s", what.chars, output->name, how);
        else
            say("the frames change to %s at byte %lld of %s%s", what.chars,
                (long long)output->whole_size, output->name,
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
    else if (output->started && output->regular && !output->atomic_file.path[0] &&
             ftruncate(output->fd, output->whole_size) == 0)
        say("%s ends at the last whole frame", output->name);
    return status;
}

enum status output_close(struct output *output, enum status status)
{
    free(output->planar.bytes);
    /* A network file system may report a full disk only now. */
    if (output->fd >= 0 && close(output->fd) < 0 && errno != EINTR && exit_code(status) == 0)
        status = cannot_write(output);
    return atomic_file_end(&output->atomic_file, status == STATUS_OK) < 0 ? cannot_write(output)
                                                                          : status;
}
