/* A file that is written beside another, and takes its place only when whole. */
#ifndef MEDIA_ATOMIC_FILE_H
#define MEDIA_ATOMIC_FILE_H

#include <limits.h>
#include <stdbool.h>

struct atomic_file {
    char path[PATH_MAX + 16]; /* empty if none was begun */
    char target[PATH_MAX];
};

/* Gives the descriptor of a private file, or -1 if none can stand in for the file at path. */
int atomic_file_begin(struct atomic_file *file, const char *path);

/* Puts the new file, if there is one, in the old one's place or deletes it. Gives -1 with errno
 * set. */
int atomic_file_end(struct atomic_file *file, bool keep);

#endif
