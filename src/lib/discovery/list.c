/* The rings on this machine. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "discovery/listener.h"
#include "gpuring.h"

static int is_dir(const struct dirent *entry)
{
    return strncmp(entry->d_name, GR_RING_DIR_PREFIX, strlen(GR_RING_DIR_PREFIX)) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Gives 0 if the ring can be reached and has a member. */
static int find_anyone(const char *name)
{
    struct gr_ring_dir dir;
    int cancel_state = gr_cancel_disable();
    int error = gr_ring_dir_init(&dir, name);

    if (!error)
        error = gr_listener_probe(&dir);
    if (error == -ENOENT)
        gr_listener_probe_packets(&dir);
    gr_cancel_restore(cancel_state);
    return error;
}

int gpuring_list(int (*visit)(const char *name, void *context), void *context)
{
    char root[PATH_MAX];
    struct dirent **entries;
    int result = visit ? gr_ring_dir_root(root) : gr_fail(EINVAL, "visit is NULL");

    if (result)
        return result;
    int count = scandir(root, &entries, is_dir, by_name);
    if (count < 0)
        return gr_fail_errno(errno, "cannot read %s", root);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name + strlen(GR_RING_DIR_PREFIX);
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
