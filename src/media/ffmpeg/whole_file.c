#include "media/ffmpeg/whole_file.h"

#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
#include <string.h>

#define GIF_SCREEN_FLAGS 10

static bool starts_with(const struct file_watch *watch, const char *signature)
{
    return memcmp(watch->start, signature, strlen(signature)) == 0;
}

static int gif_palette_size(uint8_t flags)
{
    return flags & 0x80 ? 3 << ((flags & 7) + 1) : 0;
}

static void step_through_gif(struct file_watch *watch, uint8_t byte)
{
    if (watch->gif_part == GIF_SCREEN) {
        watch->gif_position += 3 + gif_palette_size(byte);
        watch->gif_part = GIF_BLOCK;
    } else if (watch->gif_part == GIF_IMAGE) {
        watch->gif_position += 2 + gif_palette_size(byte);
        watch->gif_part = GIF_DATA;
    } else if (watch->gif_part == GIF_DATA) {
        watch->gif_position += 1 + byte;
        watch->gif_part = byte ? GIF_DATA : GIF_BLOCK;
    } else if (byte == ',') { /* an image, whose flags follow its place and size */
        watch->gif_position += 9;
        watch->gif_part = GIF_IMAGE;
    } else if (byte == '!') { /* an extension, whose data follows its label */
        watch->gif_position += 2;
        watch->gif_part = GIF_DATA;
    } else {
        watch->gif_part = byte == ';' ? GIF_WHOLE : GIF_DAMAGED;
    }
}

void file_watch_read(struct file_watch *watch, const uint8_t *bytes, size_t size)
{
    int64_t first = watch->position;

    watch->position += (int64_t)size;
    watch->end = FFMAX(watch->end, watch->position);
    if (first < (int64_t)sizeof watch->start)
        memcpy(watch->start + first, bytes, FFMIN(size, sizeof watch->start - (size_t)first));

    watch->gif_position = FFMAX(watch->gif_position, GIF_SCREEN_FLAGS);
    while (starts_with(watch, "GIF8") && watch->gif_part < GIF_DAMAGED &&
           watch->gif_position >= first && watch->gif_position < watch->position)
        step_through_gif(watch, bytes[watch->gif_position - first]);
}

static bool ends_inside_ts_packet(AVFormatContext *container, int64_t last_bytes)
{
    int64_t unit = 0;

    av_opt_get_int(container, "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &unit);
    /* FFmpeg's positions are exact for plain packets and for M2TS. */
    return (unit == 188 || unit == 192) && last_bytes % unit != 0;
}

/* A writer that could not go back leaves the size at 0 or at its largest. */
static bool is_shorter_than_its_riff(const struct file_watch *watch, int64_t size)
{
    int64_t stated = AV_RL32(watch->start + 4);

    return starts_with(watch, "RIFF") && stated < INT32_MAX && stated > size;
}

const char *file_sign_of_cut(const struct file_watch *watch, AVFormatContext *container,
                             AVStream *video, int64_t size, int64_t last_position)
{
    const AVIndexEntry *last = last_index_entry(video);

    if (last && last->size > 0 && last->pos >= size)
        return "its index lists more frames";
    if (ends_inside_ts_packet(container, size - last_position))
        return "it ends inside an MPEG-TS packet";
    if (starts_with(watch, "GIF8") && watch->gif_part < GIF_DAMAGED && watch->gif_position >= size)
        return "the GIF has no end mark";
    if (is_shorter_than_its_riff(watch, size))
        return "its header gives a larger size";
    return NULL;
}
