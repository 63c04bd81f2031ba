/* A file or pipe that frames are written to, as Y4M or packed raw. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "media/atomic_file.h"
#include "media/picture.h"

#include <stdbool.h>

struct output {
    const char *name;
    bool y4m;
    int fd;             /* -1 until a file that did not exist is first written */
    bool regular;       /* a regular file that the tool opened, and so may truncate */
    bool started;       /* something has been written */
    int64_t whole_size; /* bytes up to the end of the last whole frame */

    bool whole_or_nothing; /* set after opening, to spare the old file until the new one closes */
    struct atomic_file atomic_file;

    struct gpuring_desc last_desc;
    struct picture planar; /* for interleaved formats, which Y4M lacks */
    size_t planar_capacity;
};

/* Whether a path asks for Y4M: "-" or a name that ends in .y4m. */
bool names_y4m(const char *path);

/* Finds out whether path ("-" for standard output) can be written, and changes nothing until the
 * first write. Call output_close() whatever the result. */
enum status output_open(struct output *output, const char *path, bool y4m);

/* These give STATUS_END when the reader of a pipe has gone. */
enum status output_write_frame(struct output *output, const struct picture *picture);
enum status output_write_bytes(struct output *output, const void *bytes, size_t size);

/* Gives status, unless that was no failure and closing is one. */
enum status output_close(struct output *output, enum status status);

#endif
