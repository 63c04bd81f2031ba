#include "ring/open.h"

#include "discovery/find_ring.h"
#include "discovery/waiters.h"
#include "ring/attach.h"
#include "ring/head_start.h"

/* One who only waits opens no listener, which would keep a creator from seeing that it is alone. */
static int try_open(struct gr_attach *attach)
{
    struct gpuring *ring = attach->ring;
    int error = gr_deadline_check(&attach->deadline);

    if (!error)
        error = gr_ring_dir_open(&ring->dir);
    if (error)
        return error;
    error = gr_listener_find_anyone(&ring->dir);
    if (error == -ENOENT)
        return gr_fail(ENOENT, "there is no ring '%s' (nobody is in %s)", ring->dir.name,
                       ring->dir.path);
    if (!error)
        error = gr_find_ring(&ring->dir, &ring->listener, &attach->found, &attach->deadline);
    if (error)
        return error == -ESRCH ? -EAGAIN : error;
    return gr_attach_accept(attach);
}

static int start(struct gr_attach *attach)
{
    struct gpuring *ring = attach->ring;
    bool has_waited = attach->options.flags & GR_HAS_WAITED;

    atomic_init(&ring->has_waited, has_waited);
    if (has_waited && !(ring->flags & GPURING_OBSERVE))
        gr_head_start_begin(ring);
    gr_fd_close(&attach->mark_fd); /* which lets the creator go on */
    int error = gr_ring_start(ring);
    if (!error && has_waited)
        gr_head_start_limit(ring);
    return error;
}

static int open_ring(struct gr_attach *attach, void *argument)
{
    int64_t timeout_ns = *(const int64_t *)argument;
    int64_t end = gr_time_after(gr_now(), timeout_ns);

    for (;;) {
        int64_t now = gr_now();
        attach->deadline.at_ns = gr_later(end, now + GR_TIME_TO_ANSWER);
        int error = try_open(attach);
        if (error != -ENOENT && error != -EAGAIN)
            return error ? error : start(attach);
        if (error == -ENOENT && now >= end)
            return timeout_ns ? gr_fail(ETIMEDOUT, "timed out: %s", gpuring_error()) : error;
        if (error == -ENOENT && !(attach->options.flags & GR_HAS_WAITED)) {
            attach->options.flags |= GR_HAS_WAITED;
            gr_waiters_mark(&attach->mark_fd, &attach->ring->dir, 0,
                            !(attach->options.flags & GPURING_OBSERVE));
        }
        if (now - GR_TIME_TO_ANSWER >= end)
            return gr_attach_never_settled(attach);
        gr_attach_back_off(attach);
    }
}

int gpuring_open(const char *name, const struct gpuring_options *options, int64_t timeout_ns,
                 struct gpuring **ring)
{
    return gr_attach_run(name, options, open_ring, &timeout_ns, ring);
}

int gr_ring_open(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                 struct gpuring **ring)
{
    int64_t timeout_ns = 0;

    return gr_attach_run_in(dir, options, open_ring, &timeout_ns, ring);
}
