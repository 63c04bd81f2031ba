/* The rings on this machine. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "door.h"
#include "error.h"
#include "gpuring.h"

static int is_venue(const struct dirent *entry)
{
    return strncmp(entry->d_name, GR_VENUE_PREFIX, strlen(GR_VENUE_PREFIX)) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Gives 0 if the ring can be reached and has a member. */
static int find_anyone(const char *name)
{
    struct gr_venue venue;
    int error = gr_venue_init(&venue, name);

    if (!error)
        error = gr_venue_open(&venue);
    if (!error)
        error = gr_door_find_anyone(&venue);
    gr_venue_close(&venue);
    return error;
}

int gpuring_list(int (*visit)(const char *name, void *context), void *context)
{
    char root[PATH_MAX];
    struct dirent **entries;
    int result = visit ? gr_venue_root(root) : gr_fail(EINVAL, "visit is NULL");

    if (result)
        return result;
    int count = scandir(root, &entries, is_venue, by_name);
    if (count < 0)
        return gr_fail_errno(errno, "cannot read %s", root);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name + strlen(GR_VENUE_PREFIX);
        int error = result ? result : find_anyone(name);
        if (!error)
            result = visit(name, context);
        else if (error == -EMFILE || error == -ENFILE || error == -ENOMEM)
            result = error;
        free(entries[i]);
    }
    free(entries);
    return result;
}
