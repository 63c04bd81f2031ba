#include "media/input.h"

#include "media/url.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_SIZE (1 << 20)

enum media_result input_open(struct input *input, struct media_context *context, const char *path,
                             int64_t timeout_ns)
{
    bool standard = strcmp(path, "-") == 0;
    struct stat info;

    *input = (struct input){
        .context = context, .name = standard ? "standard input" : path, .timeout_ns = timeout_ns};
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer. */
    input->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (input->fd < 0 || fstat(input->fd, &info) < 0) {
        const char *cause = strerror(errno);
        struct url_name address = url_without_password(path);

        /* An address that is mistyped ends up here. */
        return media_fail(context, "cannot open %s: %s",
                          may_be_address(path) ? address.chars : input->name, cause);
    }

    input->seekable = S_ISREG(info.st_mode) && info.st_size > 0;
    if (input->seekable)
        input->origin = lseek(input->fd, 0, SEEK_CUR);
    /* A larger pipe takes fewer wake-ups a frame. It is fine if the system refuses. */
    if (S_ISFIFO(info.st_mode))
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return MEDIA_OK;
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
}

static size_t read_descriptor(struct input *input, void *bytes, size_t size)
{
    while (!input->status) {
        if (input->seekable)
            input->status = media_interrupted(input->context) ? MEDIA_END : MEDIA_OK;
        else
            input->status = media_wait(input->context, input->fd, POLLIN, input->timeout_ns);
        if (input->status == MEDIA_TIMEOUT)
            media_timed_out(input->context, input->name, input->timeout_ns);
        if (input->status)
            break;

        ssize_t count = read(input->fd, bytes, size);
        if (count >= 0)
            return (size_t)count;
        if (errno != EINTR && errno != EAGAIN)
            input->status =
                media_fail(input->context, "cannot read %s: %s", input->name, strerror(errno));
    }
    return 0;
}

static bool fill_buffer(struct input *input)
{
    size_t count =
        read_descriptor(input, input->buffer + input->tail, sizeof input->buffer - input->tail);

    input->tail += count;
    return count > 0;
}

bool input_has_more(struct input *input)
{
    if (input->head < input->tail)
        return true;
    input->head = input->tail = 0;
    return fill_buffer(input);
}

size_t input_read_some(struct input *input, void *bytes, size_t size)
{
    if (input->head == input->tail && size >= sizeof input->buffer)
        return read_descriptor(input, bytes, size);
    if (!input_has_more(input))
        return 0;
    if (size > input->tail - input->head)
        size = input->tail - input->head;
    memcpy(bytes, input->buffer + input->head, size);
    input->head += size;
    return size;
}

size_t input_read(struct input *input, void *bytes, size_t size)
{
    size_t total = 0;
    size_t count = 1;

    for (; total < size && count; total += count)
        count = input_read_some(input, (uint8_t *)bytes + total, size - total);
    return total;
}

bool input_has_signature(struct input *input, size_t offset, const char *signature)
{
    /* Byte by byte, so that a slow pipe is not waited for once the answer is known. */
    for (; *signature; signature++, offset++) {
        while (input->tail <= offset) {
            if (!fill_buffer(input))
                return false;
        }
        if (input->buffer[offset] != (uint8_t)*signature)
            return false;
    }
    return true;
}

int64_t input_size(const struct input *input)
{
    struct stat info;

    return input->seekable && fstat(input->fd, &info) == 0 ? info.st_size - input->origin : -1;
}

int64_t input_position(const struct input *input)
{
    if (!input->seekable)
        return -1;
    return lseek(input->fd, 0, SEEK_CUR) - input->origin - (int64_t)(input->tail - input->head);
}

int64_t input_seek(struct input *input, int64_t position)
{
    if (!input->seekable || position < 0 || position > INT64_MAX - input->origin ||
        lseek(input->fd, input->origin + position, SEEK_SET) < 0)
        return -1;
    input->head = input->tail = 0;
    return position;
}
