/* A file that is written beside another, and takes its place only when whole. */
#ifndef CLI_ATOMIC_FILE_H
#define CLI_ATOMIC_FILE_H

#include <limits.h>
#include <stdbool.h>

struct atomic_file {
    char path[PATH_MAX + 16]; /* empty if there is no atomic_file */
    char target[PATH_MAX];
};

/* Gives a descriptor, or -1 if no atomic_file can stand in for the file at path. */
int atomic_file_begin(struct atomic_file *atomic_file, const char *path);

/* Puts the atomic_file, if there is one, in its file's place or deletes it. Gives -1 with errno
 * set. */
int atomic_file_end(struct atomic_file *atomic_file, bool keep);

#endif
