/* A file that is compressed as a whole with zstd, as rosbag2 can do. Its index lies at its end, so
 * it is unpacked to a temporary file before it is read. */
#ifndef RECORDING_PACKED_FILE_H
#define RECORDING_PACKED_FILE_H

#include "media/context.h"

/* Set the first four fields. */
struct packed_file {
    struct media_context *context;
    const char *name;
    int fd;
    uint64_t limit; /* on its growth, beyond a stated multiple of its size */

    int unpacked_fd; /* for the caller to close, unless it is -1 */
    bool is_cut;
};

enum media_result packed_file_unpack(struct packed_file *file);

#endif
