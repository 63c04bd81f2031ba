#include "ring/ring.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "discovery/service_thread.h"
#include "history/history_writer.h"
#include "protocol/membership.h"
#include "ring/head_start.h"
#include "ring/mapping.h"
#include "ring/memory.h"

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *gpuring_version(void)
{
    return VERSION_TEXT(GPURING_VERSION_MAJOR, GPURING_VERSION_MINOR, GPURING_VERSION_PATCH);
}

int gr_ring_check_flags(uint32_t flags)
{
    if (flags & GPURING_FOR_GPU && flags & GPURING_NO_CUDA)
        return gr_fail(EINVAL, "GPURING_FOR_GPU needs CUDA: not GPURING_NO_CUDA");
    if (flags & GPURING_NO_CONTEXT && flags & (GPURING_FOR_GPU | GPURING_NO_CUDA))
        return gr_fail(EINVAL,
                       "GPURING_NO_CONTEXT goes with neither GPURING_FOR_GPU nor GPURING_NO_CUDA");
    return 0;
}

int gr_ring_new(const struct gr_ring_dir *dir, uint32_t flags, struct gpuring **result)
{
    struct gpuring *ring = calloc(1, sizeof *ring);
    int error = ring ? gr_background_new(&ring->background) : gr_fail(ENOMEM, "out of memory");

    if (error) {
        free(ring);
        return error;
    }
    ring->dir = gr_ring_dir_closed_copy(dir);
    ring->generation = gr_process_generation;
    atomic_init(&ring->references, 1);
    ring->flags = flags & ~GR_HAS_WAITED;
    ring->listener.fd = -1;
    ring->listener.kind = flags & GPURING_OBSERVE ? GR_ATTACHED_TO_OBSERVE
                          : flags & GR_LINGER     ? GR_ATTACHED_TO_LINGER
                                                  : GR_ATTACHED_TO_STAY;
    ring->files = GR_SHARED_FILES_CLOSED;
    pthread_mutex_init(&ring->lock, NULL);
    *result = ring;
    return 0;
}

int gr_ring_prepare(struct gpuring *ring)
{
    int error = ring->has_service_thread ? 0 : gr_loop_retain(&gr_service_thread);

    ring->has_service_thread = !error;
    if (!error)
        error = gr_mapping_start(ring);
    if (!error)
        error = gr_mapping_add(ring, 0, false);
    return error ? error : gr_mapping_add(ring, 0, true);
}

void gr_ring_drop_files(struct gpuring *ring)
{
    if (ring->files.block)
        gr_mapping_end(ring);
    gr_shared_files_close(&ring->files);
}

static void end_histories(struct gr_shared_files *files, uint64_t dead)
{
    const struct gr_control *control = &files->control;
    void *history;

    /* Partner: gr_history_start(), after the history's pages were made. */
    for (uint64_t left = atomic_load(&control->header->histories) & GR_MEMBER_MASK; left;) {
        uint32_t member = gr_pop_member(&left);
        if (gr_owner(control, member) == dead &&
            !gr_shared_files_history(files, member, false, &history))
            gr_history_end_for_dead(history, control, member, dead);
    }
}

int gr_ring_start_service(struct gpuring *ring)
{
    ring->has_served = true;
    return gr_service_start(&ring->service, &ring->dir, &ring->listener, &ring->files,
                            (struct gr_handler){gr_memory_free_finished, ring}, end_histories);
}

static void let_memory_be_freed(struct gpuring *ring, bool frees)
{
    gr_loop_lock(&gr_service_thread);
    ring->frees_memory = frees;
    gr_memory_free_finished(ring);
    gr_loop_unlock(&gr_service_thread);
}

int gr_ring_start(struct gpuring *ring)
{
    struct gr_memory memory;
    /* First, so that others get answers while CUDA starts. */
    int error = ring->service ? 0 : gr_ring_start_service(ring);

    if (!error)
        error = gr_mapping_start(ring);
    ring->usual = gr_growth_latest(&ring->files.control);
    if (!error)
        error = gr_memory_use(ring, GR_USUAL_GENERATION, false, &memory);
    if (!error)
        let_memory_be_freed(ring, true);
    return error;
}

int gr_ring_check_stream(const struct gpuring *ring, gpuring_stream *stream)
{
    if (gr_ring_has_cuda(ring))
        return 0;
    if (*stream && *stream != GPURING_NO_STREAM && *stream != GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "this handle has no CUDA context, so it cannot order work on a "
                               "stream: finish the work, and pass GPURING_NO_STREAM");
    *stream = GPURING_NO_STREAM;
    return 0;
}

void gr_ring_retain(struct gpuring *ring)
{
    atomic_fetch_add(&ring->references, 1);
}

static void detach(struct gpuring *ring)
{
    if (ring->service) {
        gr_head_start_end(ring);
        let_memory_be_freed(ring, false);
    }
    gr_background_finish(ring->background);
    /* The service outlives this, which blocks while a stream is parked. */
    gr_mapping_end(ring);
    gr_service_stop(ring->service);
    if (ring->has_service_thread)
        gr_loop_release(&gr_service_thread);
    gr_listener_close(&ring->listener, &ring->dir);
    gr_shared_files_close(&ring->files);
    /* So that the last to leave clears up after crashes. */
    if (ring->has_served && ring->dir.fd < 0 && gr_ring_dir_open(&ring->dir) == 0 &&
        gr_listener_find_anyone(&ring->dir) == -ENOENT)
        gr_listener_probe_packets(&ring->dir);
    gr_ring_dir_close(&ring->dir);
    gr_context_unbind(&ring->gpu);
    pthread_mutex_destroy(&ring->lock);
    free(ring);
}

void gpuring_close(struct gpuring *ring)
{
    struct gr_message_copy message;

    /* Partner: the other closers' decrements, so that the last one follows all their uses. */
    if (!ring || gr_ring_is_inherited(ring) || atomic_fetch_sub(&ring->references, 1) > 1)
        return;
    int cancel_state = gr_cancel_disable();
    gr_error_save(&message); /* the caller may be cleaning up after a failure */
    detach(ring);
    gr_error_restore(&message);
    gr_cancel_restore(cancel_state);
}
