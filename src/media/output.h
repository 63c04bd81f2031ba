/* A file or pipe that frames are written to, as Y4M or packed raw. */
#ifndef MEDIA_OUTPUT_H
#define MEDIA_OUTPUT_H

#include "media/atomic_file.h"
#include "media/picture.h"

struct output {
    struct media_context *context;
    const char *name;
    bool y4m;
    int fd;             /* -1 until a file that did not exist is first written */
    bool regular;       /* a regular file that was opened here, and so may be truncated */
    bool started;       /* something has been written */
    int64_t whole_size; /* bytes up to the end of the last whole frame */
    bool cut_back;      /* to that size, after a write failed */

    bool whole_or_nothing; /* set after opening, to spare the old file until the new one closes */
    struct atomic_file atomic_file;

    struct gpuring_desc last_desc;
    struct picture planar; /* for interleaved formats, which Y4M lacks */
};

/* Whether a path asks for Y4M: "-" or a name that ends in .y4m. */
bool names_y4m(const char *path);

/* FFmpeg's name for the container of a .mp4, .mov or .mkv file, or NULL for any other path. */
const char *video_muxer_for(const char *path);

/* Finds out whether path ("-" for standard output) can be written, and changes nothing until the
 * first write. Call output_close() whatever the result. */
enum media_result output_open(struct output *output, struct media_context *context,
                              const char *path, bool y4m);

/* These give MEDIA_END when the reader of a pipe has gone; the caller ignores SIGPIPE. After an
 * interrupt, that reader has a second to take the rest of the frame. A write to a blocking standard
 * output sees that the second is over only when a signal wakes it. */
enum media_result output_write_frame(struct output *output, const struct picture *picture);
enum media_result output_write_bytes(struct output *output, const void *bytes, size_t size);

/* With whole_or_nothing, the new file replaces the old one only if it is complete. */
enum media_result output_close(struct output *output, bool complete);

#endif
