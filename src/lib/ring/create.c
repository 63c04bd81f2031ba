/* Creating a ring, joining the one that has its name, or replacing that one. */
#include "ring/create.h"

#include <string.h>

#include "base/random.h"
#include "base/test_steps.h"
#include "discovery/find_ring.h"
#include "discovery/waiters.h"
#include "protocol/group.h"
#include "protocol/lineage.h"
#include "protocol/membership.h"
#include "ring/attach.h"
#include "ring/memory.h"
#include "ring/settings.h"

#define DEFAULT_TIMEOUT (10 * GR_SECOND)
/* For following readers to join a replacement before its first frame. Only a stopped one, or one
 * that must start CUDA, takes this long. */
#define TIME_TO_FOLLOW (500 * GR_MS)
/* For those who wait for the name to attach. Only a stopped one takes this long. */
#define TIME_TO_ATTACH GR_SECOND

struct creation {
    struct gr_attach *attach;
    struct gr_settings settings;
    struct gr_shared_files replaced; /* the ring whose name was taken */
};

static int bind_gpu(struct gpuring *ring, const struct gr_settings *settings)
{
    const char *inherited = settings->inherited_gpu.text;

    if (ring->flags & GPURING_NO_CUDA)
        return gr_fail(EINVAL, "a device ring cannot be created with GPURING_NO_CUDA");
    if (*inherited || !*ring->gpu.name) {
        gr_context_unbind(&ring->gpu);
        int error = gr_gpu_find(&ring->gpu, *inherited ? inherited : NULL);
        if (error)
            return error;
    }
    return gr_ring_has_cuda(ring) || ring->flags & GPURING_NO_CONTEXT ? 0
                                                                      : gr_context_bind(&ring->gpu);
}

/* Gives the attachment the files of a new ring. Its listener is open. */
static int allocate(struct gpuring *ring, const struct gr_settings *settings)
{
    bool on_host = settings->memory == GPURING_MEMORY_HOST;

    gr_ring_drop_files(ring);
    int error = on_host ? 0 : bind_gpu(ring, settings);
    if (error)
        return error;
    struct gr_shape shape = gr_settings_shape(settings, &ring->gpu);
    struct gr_extent extent = gr_extent_of(&shape, gr_settings_slot_size(settings));
    int fd = gr_memory_allocate(ring, settings->memory, &extent);
    if (fd < 0)
        return fd;
    gr_generations_add(&ring->files.generations, 0, fd);
    ring->files.generations.extents[0] = extent;
    shape.ring_id = gr_random() | 1;
    shape.created_ns = gr_now() - gr_clock_offset();
    error = gr_shared_files_create_control(
        &ring->files, &shape, ring->flags & GR_CARRIES_PACKETS ? 0 : ring->listener.id);
    if (!error)
        gr_growth_complete(&ring->files.control, 0, extent);
    GR_STEP(CREATE_ALLOCATED);
    return error;
}

/* The timeout is for other members' answers, so our own slow work does not count against it. */
static void extend_deadline(struct gr_attach *attach, int64_t began)
{
    attach->deadline.at_ns = gr_time_after(attach->deadline.at_ns, gr_now() - began);
}

static int take_free_name(struct creation *creation)
{
    struct gpuring *ring = creation->attach->ring;

    if (!creation->settings.memory_is_chosen) {
        /* Not while listening: others would wait for our answer until CUDA had started. */
        int64_t began = gr_now();
        gr_listener_close(&ring->listener, &ring->dir);
        gr_settings_choose_memory(&creation->settings, ring);
        extend_deadline(creation->attach, began);
        return -EAGAIN;
    }
    GR_STEP(CREATE_ALONE);
    ring->origin = creation->replaced.block ? GPURING_REPLACED_ANOTHER : GPURING_CREATED;
    int error = gr_ring_dir_share(&ring->dir, creation->settings.group);
    if (!error && !ring->files.block)
        error = allocate(ring, &creation->settings);
    return error ? error : gr_shared_files_lock(&ring->files, ring->listener.id);
}

/* Whatever can fail comes first, so that the old ring runs on if it does. */
static int replace(struct creation *creation)
{
    struct gr_attach *attach = creation->attach;
    struct gpuring *ring = attach->ring;
    int64_t began = gr_now();
    int error = allocate(ring, &creation->settings);

    if (!error)
        error = gr_ring_prepare(ring);
    extend_deadline(attach, began);
    if (!error)
        error = gr_await_newcomers(&ring->dir, &ring->listener, &attach->found, &attach->deadline);
    if (error)
        return error;

    /* From here, giving up would leave the name with no ring. */
    attach->deadline = (struct gr_deadline){
        .at_ns = gr_later(attach->deadline.at_ns, gr_now() + GR_TIME_TO_ANSWER)};
    gr_lineage_continue(&ring->files.control, &attach->found.control);
    gr_evict_ring(&ring->dir, &attach->found);
    gr_group_inherit(&ring->files.control, &attach->found.control, ring->listener.id);
    gr_shared_files_close(&creation->replaced);
    creation->replaced = attach->found;
    attach->found = GR_SHARED_FILES_CLOSED;
    gr_shared_files_keep_only_mapping(&creation->replaced);
    return -EAGAIN;
}

static int enter_directory(struct gpuring *ring, const struct gr_settings *settings)
{
    bool takes_any_group = ring->flags & GPURING_INHERIT && !settings->given.unix_group;
    int error = takes_any_group ? gr_ring_dir_open(&ring->dir) : -ENOENT;

    if (error == -ENOENT)
        error = gr_ring_dir_make(&ring->dir, settings->group);
    return error == -ENOENT ? -EAGAIN : error;
}

static int try_create(struct creation *creation)
{
    struct gr_attach *attach = creation->attach;
    struct gpuring *ring = attach->ring;
    int error = gr_deadline_check(&attach->deadline);

    if (!error)
        error = enter_directory(ring, &creation->settings);
    if (!error)
        error = gr_find_ring(&ring->dir, &ring->listener, &attach->found, &attach->deadline);
    if (error)
        return error == -ESRCH ? take_free_name(creation) : error;
    error = gr_settings_match(&creation->settings, ring, &attach->found.control.shape);
    if (error)
        return ring->flags & GPURING_REPLACE ? replace(creation) : error;
    ring->origin = GPURING_JOINED;
    return gr_attach_accept(attach);
}

static int keep_trying(struct creation *creation)
{
    struct gr_attach *attach = creation->attach;

    for (bool overdue = false;; overdue = gr_now() >= attach->deadline.at_ns) {
        int error = try_create(creation);
        if (error != -EAGAIN)
            return error;
        if (overdue && gr_now() >= attach->deadline.at_ns)
            return gr_attach_never_settled(attach);
        gr_attach_back_off(attach);
    }
}

/* Lets those who are on their way to a new ring get there before its first frame. */
static void await_readers(const struct creation *creation)
{
    const struct gpuring *ring = creation->attach->ring;
    const struct gr_control *old = &creation->replaced.control;
    int64_t began = gr_now();

    while (
        creation->replaced.block && gr_now() < began + TIME_TO_FOLLOW &&
        (gr_membership_awaits_followers(old) || gr_waiters_exist(&ring->dir, old->shape.ring_id)))
        gr_nap(GR_MS);
    while (gr_now() < began + TIME_TO_ATTACH && gr_waiters_exist(&ring->dir, 0))
        gr_nap(GR_MS);
}

static int create_ring(struct gr_attach *attach, void *unused)
{
    struct creation creation = {.attach = attach, .replaced = GR_SHARED_FILES_CLOSED};
    int64_t timeout = attach->options.timeout_ns;
    int error = gr_settings_init(&creation.settings, &attach->options, attach->ring);

    (void)unused;
    attach->deadline.at_ns = gr_time_after(gr_now(), timeout ? timeout : DEFAULT_TIMEOUT);
    if (!error)
        error = keep_trying(&creation);
    if (!error)
        error = gr_ring_start(attach->ring);
    if (!error)
        error = gr_memory_grow(attach->ring, attach->options.slot_size);
    if (!error && !(attach->ring->flags & GR_CARRIES_PACKETS))
        await_readers(&creation);
    gr_shared_files_close(&creation.replaced);
    if (!error && *creation.settings.why_host.text)
        gr_error_restore(&creation.settings.why_host);
    return error;
}

int gpuring_create(const char *name, const struct gpuring_options *options, struct gpuring **ring)
{
    return gr_attach_run(name, options, create_ring, NULL, ring);
}

int gr_ring_create(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                   struct gpuring **ring)
{
    return gr_attach_run_in(dir, options, create_ring, NULL, ring);
}
