#include "ring/attach.h"

#include <stdio.h>

#include "base/cancel.h"
#include "base/random.h"
#include "base/struct_size.h"
#include "base/test_steps.h"
#include "protocol/membership.h"

#define KNOWN_FLAGS                                                                                \
    (GPURING_REPLACE | GPURING_NO_CUDA | GPURING_SYNC_STREAMS | GPURING_AUTO_MEMORY |              \
     GPURING_INHERIT | GPURING_PAD_SLOTS | GPURING_FOR_GPU | GPURING_INTERRUPTIBLE |               \
     GPURING_OBSERVE | GPURING_GROW | GPURING_NO_CONTEXT)
#define FIRST_PAUSE (250 * GR_US)
#define LONGEST_PAUSE (20 * GR_MS)

static void give_up(void *argument)
{
    struct gr_attach *attach = argument;

    gr_shared_files_close(&attach->found);
    gr_fd_close(&attach->mark_fd);
    gpuring_close(attach->ring);
}

static int run_with_cleanup(struct gr_attach *attach, gr_attach_method *method, void *argument)
{
    int error;

    pthread_cleanup_push(give_up, attach);
    error = method(attach, argument);
    pthread_cleanup_pop(error != 0);
    return error;
}

int gr_attach_run_in(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                     gr_attach_method *method, void *argument, struct gpuring **result)
{
    int cancel_state = gr_cancel_disable();
    struct gr_attach attach = {
        .options = *options,
        .deadline = {.interrupt = options->interrupt,
                     .cancellable = cancel_state == PTHREAD_CANCEL_ENABLE},
        .found = GR_SHARED_FILES_CLOSED,
        .mark_fd = -1,
        .pause = FIRST_PAUSE,
    };
    int error = gr_ring_new(dir, options->flags, &attach.ring);

    if (!error && options->flags & GPURING_FOR_GPU && options->gpu)
        (void)snprintf(attach.ring->gpu_for_host.text, sizeof attach.ring->gpu_for_host.text, "%s",
                       options->gpu);
    if (!error)
        error = run_with_cleanup(&attach, method, argument);
    if (!error)
        *result = attach.ring;
    gr_cancel_restore(cancel_state);
    return error;
}

int gr_attach_run(const char *name, const struct gpuring_options *options, gr_attach_method *method,
                  void *argument, struct gpuring **result)
{
    struct gpuring_options known;
    struct gr_ring_dir dir;

    if (!result)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *result = NULL;
    int error = gr_struct_size_read(&known, sizeof known, options);
    if (!error && known.flags & ~KNOWN_FLAGS)
        error = gr_fail(EINVAL, "the flags 0x%x are not known", known.flags & ~KNOWN_FLAGS);
    if (!error)
        error = gr_ring_check_flags(known.flags);
    if (!error)
        error = gr_ring_dir_init(&dir, name);
    return error ? error : gr_attach_run_in(&dir, &known, method, argument, result);
}

int gr_attach_accept(struct gr_attach *attach)
{
    struct gpuring *ring = attach->ring;

    GR_STEP(FIND_LOCKED);
    gr_ring_drop_files(ring);
    ring->files = attach->found;
    attach->found = GR_SHARED_FILES_CLOSED;
    int error = gr_ring_start_service(ring);
    if (error || !gr_is_replaced(&ring->files.control))
        return error;
    /* The peers' listeners may have gone before we greeted them, and they would miss our death. */
    gr_service_stop(ring->service);
    ring->service = NULL;
    gr_ring_drop_files(ring);
    return -EAGAIN;
}

void gr_attach_back_off(struct gr_attach *attach)
{
    gr_listener_close(&attach->ring->listener, &attach->ring->dir);
    gr_ring_dir_close(&attach->ring->dir);
    gr_shared_files_close(&attach->found);
    gr_nap((int64_t)(gr_random() % (uint64_t)attach->pause));
    attach->pause = gr_earlier(attach->pause * 2, LONGEST_PAUSE);
}

int gr_attach_never_settled(const struct gr_attach *attach)
{
    return gr_fail(ETIMEDOUT, "the processes in %s keep hanging up: are they out of descriptors?",
                   attach->ring->dir.path);
}
