/* A file that is written beside another, and takes its place only when whole. */
#ifndef CLI_DRAFT_H
#define CLI_DRAFT_H

#include <limits.h>
#include <stdbool.h>

struct draft {
    char path[PATH_MAX + 16]; /* empty if there is no draft */
    char target[PATH_MAX];
};

/* Gives a descriptor, or -1 if no draft can stand in for the file at path. */
int draft_begin(struct draft *draft, const char *path);

/* Puts the draft, if there is one, in its file's place or deletes it. Gives -1 with errno set. */
int draft_end(struct draft *draft, bool keep);

#endif
