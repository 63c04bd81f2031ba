#include "ring/enable_feature.h"

#include <stdio.h>
#include <sys/socket.h>

#include "protocol/membership.h"

static const char *const feature_names[GR_FEATURES] = {
    [GR_FEATURE_DURABLE_GROUPS] = "a durable group",
    [GR_FEATURE_CRASH_COUNT] = "a reader that counts producers",
    [GR_FEATURE_GPU_ON_HOST] = "a member that reaches host memory from a GPU",
};

/* One that is still joining has a listener and no lock, and one whose listener was deleted has only
 * its lock. Gives its id in *found, or 0. */
static int find_older(const struct gpuring *ring, const struct gr_ring_dir *dir,
                      enum gr_feature feature, uint64_t *found)
{
    struct gr_listener_ids listeners = {0};
    int error = dir->fd >= 0 ? gr_listener_list(dir, 0, &listeners) : 0;

    if (error && error != -ENOENT)
        return error;
    for (size_t i = 0; i < listeners.count; i++) {
        *found = listeners.ids[i];
        int socket = gr_knows_feature(*found, feature) ? -ENOENT : gr_listener_connect(dir, *found);
        if (socket != -ENOENT) {
            gr_fd_close(&socket);
            return 0;
        }
    }
    *found = 0;
    do
        *found = gr_shared_files_next_lock(&ring->files, *found);
    while (*found && gr_knows_feature(*found, feature));
    return 0;
}

static int refuse(const struct gpuring *ring, const struct gr_ring_dir *dir, uint64_t older,
                  enum gr_feature feature)
{
    const struct gr_control *control = &ring->files.control;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    char who[96];
    int socket = gr_listener_connect(dir, older);

    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    gr_fd_close(&socket);
    (void)snprintf(who, sizeof who, "an attached process (pid %d)", peer.pid);
    for (uint32_t member = GR_MAX_MEMBERS; member-- > 0;)
        if (gr_owner(control, member) == older)
            gr_membership_describe(control, member, who, sizeof who);
    return gr_fail(EPROTO, "ring '%s' cannot have %s while %s runs %s: upgrade it, or stop it",
                   dir->name, feature_names[feature], who,
                   gr_is_first_release(older) ? "gpuring 0.1.0" : "an older gpuring");
}

static int check_everyone(const struct gpuring *ring, enum gr_feature feature)
{
    struct gr_ring_dir dir = gr_ring_dir_closed_copy(&ring->dir);
    uint64_t older = 0;
    int error = gr_ring_dir_open(&dir);

    if (!error || error == -ENOENT)
        error = find_older(ring, &dir, feature, &older);
    if (!error && older)
        error = refuse(ring, &dir, older, feature);
    gr_ring_dir_close(&dir);
    return error;
}

int gr_ring_enable_feature(struct gpuring *ring, enum gr_feature feature)
{
    const struct gr_control *control = &ring->files.control;

    if (atomic_load(&control->header->enabled_features) & gr_bit(feature))
        return 0;
    /* The first look spares the ring when the answer is no. The second catches a member that
     * came in just before it was shut out. */
    int error = check_everyone(ring, feature);
    if (error)
        return error;
    gr_feature_require(control, feature);
    error = check_everyone(ring, feature);
    if (!error)
        atomic_fetch_or(&control->header->enabled_features, gr_bit(feature));
    return error;
}
