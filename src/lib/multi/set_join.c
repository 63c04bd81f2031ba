#include "multi/set_join.h"

#include <dlfcn.h>

#include "base/clock.h"
#include "base/struct_size.h"
#include "cuda/context.h"

#define RING_FLAGS (GPURING_NO_CUDA | GPURING_SYNC_STREAMS | GPURING_FOR_GPU)
#define DEFAULT_LINGER (10 * GR_SECOND)

/* A set of host rings must not be what loads the driver. */
static bool program_has_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (library)
        dlclose(library);
    return library && gr_driver_load() == 0;
}

int gr_set_terms_init(struct gr_set_terms *terms, const struct gpuring_set_options *options)
{
    struct gpuring_set_options *known = &terms->options;
    int error = gr_struct_size_read(known, sizeof *known, options);

    if (error)
        return error;
    if (known->flags & ~GPURING_SET_LOSSLESS)
        return gr_fail(EINVAL, "the set flags 0x%x are not known", known->flags);
    if (known->ring_flags & ~RING_FLAGS)
        return gr_fail(EINVAL, "the flags 0x%x are not for opening a ring",
                       known->ring_flags & ~RING_FLAGS);
    if (known->max_holds > GPURING_MAX_SLOTS)
        return gr_fail(EINVAL, "max_holds is more than a ring's %d slots", GPURING_MAX_SLOTS);
    if (!known->linger_ns)
        known->linger_ns = DEFAULT_LINGER;
    if (known->ring_flags & GPURING_NO_CUDA || !program_has_driver() ||
        gr_cu.cuCtxGetCurrent(&terms->context) != CU_OK)
        terms->context = NULL;
    return 0;
}

static int join_with(const struct gr_set_terms *terms, const char *name, uint32_t ring_flags,
                     struct gpuring_consumer **consumer)
{
    bool lossless = terms->options.flags & GPURING_SET_LOSSLESS;
    struct gpuring_options opening = {
        .struct_size = sizeof opening,
        .flags = ring_flags,
        .interrupt = &terms->giving_up,
    };
    struct gpuring_consumer_options reading = {
        .role = lossless ? GPURING_LOSSLESS : GPURING_LATEST,
        .flags = GPURING_FOLLOW,
        .max_holds = terms->options.max_holds,
    };
    struct gpuring *ring;
    int error = gpuring_open(name, &opening, 0, &ring);

    if (!error)
        error =
            gr_consumer_new(ring, &reading, lossless ? GR_START_OLDEST : GR_START_NEWEST, consumer);
    gpuring_close(ring);
    return error;
}

/* In a ring that it has been in before, a set gets no frame twice, and counts those it missed. */
static void resume(struct gr_reader *reader, uint64_t next)
{
    struct gr_cursor *cursor = reader->cursor;
    uint64_t position = atomic_load(&cursor->position);
    uint64_t start = position >> GR_LOW_BITS;

    if (start < next) /* partner: gr_position() in a producer */
        atomic_store(&cursor->position, next << GR_LOW_BITS | (position & GR_LOW_MASK));
    reader->skipped = start > next ? start - next : 0;
    atomic_store(&cursor->first, next);
    atomic_store(&cursor->skipped, reader->skipped);
    gr_wake(reader->control, GR_PRODUCERS);
}

int gr_set_join(const struct gr_set_terms *terms, const char *name, struct gr_bookmark bookmark,
                struct gpuring_consumer **consumer)
{
    uint32_t flags = terms->options.ring_flags;

    if (program_has_driver())
        gr_context_relax_capture();
    int entered =
        terms->context ? gr_context_enter(&(struct gr_gpu){.context = terms->context}) : 0;
    int error = entered < 0 ? entered : join_with(terms, name, flags, consumer);
    gr_context_leave(entered);
    if (!error && gr_set_bookmark(*consumer).ring_id == bookmark.ring_id)
        resume(&gr_consumer_current(*consumer)->reader, bookmark.next);
    return error;
}

void gr_set_leave(struct gpuring_consumer *consumer)
{
    if (program_has_driver())
        gr_context_relax_capture();
    gpuring_consumer_free(consumer);
}

struct gr_bookmark gr_set_bookmark(struct gpuring_consumer *consumer)
{
    const struct gr_member *member = &gr_consumer_current(consumer)->member;

    return (struct gr_bookmark){member->control->shape.ring_id,
                                gr_position(member->control, member->id)};
}

static bool has_follower(const struct gr_control *control, uint64_t attachment)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_owner(control, member) == attachment &&
            atomic_load(&control->header->members[member].yet_to_follow))
            return true;
    return false;
}

bool gr_set_can_leave(struct gpuring_consumer *consumer)
{
    const struct gpuring *ring = gr_consumer_current(consumer)->member.ring;
    struct gr_listener_ids others;

    if (gr_is_replaced(&ring->files.control))
        return true;
    if (gr_listener_list(&ring->dir, ring->listener.id, &others))
        return false;
    for (size_t i = 0; i < others.count; i++) {
        if (has_follower(&ring->files.control, others.ids[i]))
            continue;
        int socket = gr_listener_connect(&ring->dir, others.ids[i]);
        if (socket >= 0)
            gr_fd_close(&socket);
        if (socket != -ENOENT)
            return false;
    }
    return true;
}
