/* Opens every file that frames are written to. A file has one writer, loses its contents only on
 * request, is synced as it grows, and is read by nobody who could not read its rings. */
#ifndef MEDIA_OUTPUT_FILE_H
#define MEDIA_OUTPUT_FILE_H

#include "media/atomic_file.h"
#include "media/context.h"
#include "media/file_sync.h"

#include <gpuring.h>

/* What becomes of a file that is not empty. */
enum if_exists {
    EXISTING_REFUSE,
    EXISTING_OVERWRITE, /* emptied by output_file_start() */
    EXISTING_REPLACE,   /* in one step, once the new one is complete */
    EXISTING_AMEND,     /* it must exist, is readable too, and keeps its contents and its mode */
};

struct output_file {
    struct media_context *context;
    char name[PATH_MAX];
    enum if_exists if_exists;
    int fd;           /* with EXISTING_REPLACE, -1 until the start if there is no such file */
    bool is_standard; /* standard output; any other pipe or device does not block */
    bool can_cut;     /* a regular file that was opened here */
    bool is_new;      /* made here, and so removed if it stays empty */
    bool started;

    bool has_ring;
    uint32_t unix_group; /* that all its rings let in, or UINT32_MAX */
    struct atomic_file atomic_file;
    struct file_sync *sync; /* or NULL */
};

/* Claims path, or standard output for "-", and changes nothing that exists. It waits for the reader
 * of a FIFO. Call output_file_close() whatever the result. */
enum media_result output_file_open(struct output_file *file, struct media_context *context,
                                   const char *path, enum if_exists if_exists);

/* Whether some output_file has the file behind a descriptor. */
bool output_file_is_claimed(int fd);

/* Call it for the ring of each frame. The file is its writer's alone until it closes, since a more
 * private ring may yet come, and a mode does not bind those who have it open already. */
void output_file_note_ring(struct output_file *file, struct gpuring *ring);

/* Call the first before writing to fd, and the second afterwards. */
enum media_result output_file_start(struct output_file *file);
enum media_result output_file_note_write(struct output_file *file);

/* Says that the file cannot be written, for the reason in errno. */
enum media_result output_file_fail(const struct output_file *file);

/* Waits until all is on the disk. With EXISTING_REPLACE, only a complete file is kept. */
enum media_result output_file_close(struct output_file *file, bool complete);

#endif
