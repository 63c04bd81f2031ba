/* A file or pipe that frames are written to, as Y4M or packed raw. */
#ifndef MEDIA_OUTPUT_H
#define MEDIA_OUTPUT_H

#include "media/output_file.h"
#include "media/picture.h"
#include "media/y4m.h"

struct output {
    struct media_context *context;
    struct output_file file;
    bool y4m;
    int64_t whole_size; /* bytes up to the end of the last whole frame */
    bool cut_back;      /* to that size, after a write failed */

    struct gpuring_desc last_desc;
    char y4m_header[Y4M_MAX_LINE];
    struct picture planar; /* for interleaved formats, which Y4M lacks */
};

/* Whether a path asks for Y4M: "-" or a name that ends in .y4m. */
bool names_y4m(const char *path);

/* Whether it ends in .png, .jpg or .jpeg. */
bool names_picture(const char *path);

/* Whether it promises a well-known format that gpuring does not write from frames. */
bool names_other_format(const char *path);

/* FFmpeg's name for the container of a .mp4, .mov or .mkv file, or NULL for any other path. */
const char *video_muxer_for(const char *path);

/* As output_file_open(). Call output_close() whatever the result. */
enum media_result output_open(struct output *output, struct media_context *context,
                              const char *path, enum if_exists if_exists, bool y4m);

/* These give MEDIA_END when the reader of a pipe has gone; the caller ignores SIGPIPE. After an
 * interrupt, that reader has a second to take the rest of the frame. A write to a blocking standard
 * output sees that the second is over only when a signal wakes it. */
enum media_result output_write_frame(struct output *output, const struct picture *picture);
enum media_result output_write_bytes(struct output *output, const void *bytes, size_t size);

/* As output_file_close(). */
enum media_result output_close(struct output *output, bool complete);

#endif
