/* Pairs of NAME=SOURCE, from a command line or a list file. A source may hold a password, so no
 * message quotes one, or a line that might be one. */
#ifndef MEDIA_CAMERA_LIST_H
#define MEDIA_CAMERA_LIST_H

#include "media/context.h"

#include <stddef.h>

#define CAMERA_LIST_MAX_CAMERAS 1024
#define CAMERA_LIST_MAX_SOURCE 4095 /* bytes */
#define CAMERA_LIST_MAX_FILE (8 << 20)

struct camera_entry {
    char *name, *source;
    unsigned line; /* 0 on the command line */
};

/* Starts as zero. */
struct camera_list {
    struct camera_entry *entries;
    size_t count;
};

/* Adds one argument, exactly as it is. A bad one gives MEDIA_USAGE. */
enum media_result camera_list_add(struct camera_list *list, struct media_context *context,
                                  const char *argument);

/* Adds the lines of a file. doc/cameras.md has the rules. */
enum media_result camera_list_read(struct camera_list *list, struct media_context *context,
                                   const char *path);

/* Gives NULL if no entry has the name. */
const struct camera_entry *camera_list_find(const struct camera_list *list, const char *name);

void camera_list_free(struct camera_list *list);

#endif
