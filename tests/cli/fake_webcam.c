/* A preloaded library that turns the file $WEBCAM into a Video4Linux camera on a slow bus. It gives
 * 32x24 and 64x48 at 100 frames/s, as YUYV or as the JPEG in $WEBCAM_JPEG, except that 64x48 YUYV
 * comes at 50. Frame 3 is spoilt and frames 6 and 7 are dropped. */
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define VIDEO4LINUX_MAJOR 81
#define BUFFERS 16
#define BUFFER_SIZE 65536L
#define MICROSECONDS 1000000L

static struct v4l2_pix_format mode = {.width = 32, .height = 24, .pixelformat = V4L2_PIX_FMT_YUYV};
static bool queued[BUFFERS];
static long started_us, next_frame;

static long now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

static unsigned rate(void)
{
    return mode.pixelformat == V4L2_PIX_FMT_YUYV && mode.width > 32 ? 50 : 100;
}

static void choose_mode(const struct v4l2_pix_format *wish)
{
    mode.pixelformat =
        wish->pixelformat == V4L2_PIX_FMT_MJPEG ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_YUYV;
    mode.width = wish->width > 32 ? 64 : 32;
    mode.height = mode.width * 3 / 4;
    mode.field = V4L2_FIELD_NONE;
}

static unsigned fill(int fd, unsigned index)
{
    static char bytes[BUFFER_SIZE];
    const char *path = getenv("WEBCAM_JPEG");

    if (mode.pixelformat == V4L2_PIX_FMT_YUYV || !path)
        return mode.width * mode.height * 2;

    int jpeg = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(jpeg, bytes, sizeof bytes);
    close(jpeg);
    return size > 0 ? (unsigned)pwrite(fd, bytes, (size_t)size, index * BUFFER_SIZE) : 0;
}

static int dequeue(int fd, struct v4l2_buffer *buffer)
{
    long due_us = started_us + next_frame * MICROSECONDS / rate();
    const bool *free_buffer = memchr(queued, true, sizeof queued);

    if (!free_buffer || now_us() < due_us)
        return EAGAIN;
    buffer->index = (unsigned)(free_buffer - queued);
    queued[buffer->index] = false;
    buffer->bytesused = fill(fd, buffer->index);
    buffer->flags = next_frame == 3 ? V4L2_BUF_FLAG_ERROR : 0;
    buffer->timestamp = (struct timeval){due_us / MICROSECONDS, due_us % MICROSECONDS};
    next_frame += next_frame == 5 ? 3 : 1;
    return 0;
}

/* Gives an errno value. */
static int answer(int fd, unsigned request, void *argument)
{
    struct v4l2_format *format = argument;
    struct v4l2_buffer *buffer = argument;

    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument =
            (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_S_FMT:
    case VIDIOC_G_FMT:
        if (request == VIDIOC_S_FMT)
            choose_mode(&format->fmt.pix);
        format->fmt.pix = mode;
        return 0;
    case VIDIOC_S_PARM:
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture = (struct v4l2_captureparm){
            .capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = {1, rate()}};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return ftruncate(fd, BUFFERS * BUFFER_SIZE) < 0 ? errno : 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_SIZE;
        buffer->m.offset = (unsigned)(buffer->index * BUFFER_SIZE);
        return 0;
    case VIDIOC_QBUF:
        queued[buffer->index] = true;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(fd, buffer);
    case VIDIOC_STREAMON:
        started_us = now_us();
        return 0;
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return ENOTTY;
    }
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != 'V')
        return (int)syscall(SYS_ioctl, fd, request, argument);
    errno = answer(fd, (unsigned)request, argument);
    return errno ? -1 : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int stat(const char *path, struct stat *info)
{
    const char *webcam = getenv("WEBCAM");
    int result = fstatat(AT_FDCWD, path, info, 0);

    if (result == 0 && webcam && strcmp(path, webcam) == 0) {
        info->st_mode = S_IFCHR | S_IRUSR | S_IWUSR;
        info->st_rdev = makedev(VIDEO4LINUX_MAJOR, 0);
    }
    return result;
}
