/* Tells a file that is cut off from a whole one, where FFmpeg gives no sign. */
#ifndef MEDIA_FFMPEG_WHOLE_FILE_H
#define MEDIA_FFMPEG_WHOLE_FILE_H

#include "media/ffmpeg/compat.h"

/* Follows the bytes that go to FFmpeg, since a pipe cannot be read again. Zero it first. */
struct file_watch {
    int64_t position; /* of the next read */
    int64_t end;      /* of the furthest read */
    uint8_t start[12];

    /* The next byte of a GIF that gives its structure, and what that byte is. */
    int64_t gif_position;
    enum { GIF_SCREEN, GIF_BLOCK, GIF_IMAGE, GIF_DATA, GIF_DAMAGED, GIF_WHOLE } gif_part;
};

void file_watch_read(struct file_watch *watch, const uint8_t *bytes, size_t size);

/* Gives the sign that a file of this size is cut off, or NULL. Call it once FFmpeg has met the end,
 * with the position of the last packet that had one. */
const char *file_sign_of_cut(const struct file_watch *watch, AVFormatContext *container,
                             AVStream *video, int64_t size, int64_t last_position);

#endif
