/* Creating and opening: looking for the ring until it is found or made. */
#include "base/clock.h"
#include "base/struct_size.h"
#include "base/test_steps.h"
#include "discovery/find_ring.h"
#include "ring/create.h"

#define KNOWN_FLAGS (GPURING_REPLACE | GPURING_NO_CUDA | GPURING_SYNC_STREAMS)
#define DEFAULT_CREATE_TIMEOUT (10 * GR_SECOND)
#define TIME_TO_ANSWER GR_SECOND
#define FIRST_PAUSE (250 * GR_US)
#define LONGEST_PAUSE (20 * GR_MS)

static int begin(const char *name, const struct gpuring_options *given,
                 struct gpuring_options *options, struct gpuring **result, struct gpuring **ring)
{
    if (!result)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *result = NULL;
    int error = gr_struct_size_read(options, sizeof *options, given);
    if (!error && options->flags & ~KNOWN_FLAGS)
        error = gr_fail(EINVAL, "the flags 0x%x are not known", options->flags & ~KNOWN_FLAGS);
    return error ? error : gr_ring_new(name, options->flags, ring);
}

static int finish(int error, struct gpuring *ring, struct gpuring **result)
{
    if (!error)
        error = gr_ring_start(ring);
    if (error)
        gpuring_close(ring);
    else
        *result = ring;
    return error;
}

/* Leaves the ring directory for a random while, so that those who race do not meet again. */
static void back_off(struct gpuring *ring, int64_t *pause)
{
    gr_listener_close(&ring->listener, &ring->dir);
    gr_ring_dir_close(&ring->dir);
    gr_shared_files_close(&ring->files);
    gr_nap((int64_t)(gr_random_id() % (uint64_t)*pause));
    *pause = gr_earlier(*pause * 2, LONGEST_PAUSE);
}

static int never_settled(const struct gpuring *ring)
{
    return gr_fail(ETIMEDOUT, "the processes in %s keep hanging up: are they out of descriptors?",
                   ring->dir.path);
}

static int found_ring(struct gpuring *ring, struct gr_creation *creation)
{
    GR_STEP(CREATE_ALONE);
    int error = gr_ring_dir_share(&ring->dir, creation->group);
    if (!error)
        error = gr_creation_build(creation, ring);
    if (error)
        return error;
    ring->files = creation->built;
    creation->built = GR_SHARED_FILES_CLOSED;
    return gr_shared_files_lock(&ring->files, ring->listener.id);
}

static int try_create(struct gpuring *ring, struct gr_creation *creation,
                      struct gr_deadline *deadline)
{
    int error = gr_deadline_check(deadline);

    if (!error)
        error = gr_ring_dir_make(&ring->dir, creation->group);
    if (error)
        return error == -ENOENT ? -EAGAIN : error;
    error = gr_find_ring(&ring->dir, &ring->listener, &ring->files, deadline);
    if (error == -ESRCH)
        return found_ring(ring, creation);
    if (error)
        return error;
    gr_ring_dir_refresh(&ring->dir);
    error = gr_creation_match(creation, ring);
    if (error != -EEXIST || !(ring->flags & GPURING_REPLACE))
        return error;

    /* Build first, so that a replacement that fails leaves the old ring running. */
    int64_t began = gr_now();
    error = gr_creation_build(creation, ring);
    if (error)
        return error;
    /* The timeout is for answers. Running out of it now would leave the name with no ring. */
    deadline->at_ns = gr_time_after(deadline->at_ns, gr_now() - began);
    gr_evict_ring(&ring->dir, &ring->files);
    return -EAGAIN;
}

static int create(struct gpuring *ring, struct gr_creation *creation)
{
    int64_t timeout = creation->options.timeout_ns;
    struct gr_deadline deadline = {
        .at_ns = gr_time_after(gr_now(), timeout ? timeout : DEFAULT_CREATE_TIMEOUT),
        .interrupt = creation->options.interrupt,
    };
    int64_t pause = FIRST_PAUSE;

    for (bool overdue = false;; overdue = gr_now() >= deadline.at_ns) {
        int error = try_create(ring, creation, &deadline);
        if (error != -EAGAIN)
            return error;
        if (overdue)
            return never_settled(ring);
        back_off(ring, &pause);
    }
}

int gpuring_create(const char *name, const struct gpuring_options *options, struct gpuring **ring)
{
    struct gpuring_options known;
    struct gr_creation creation;
    struct gpuring *attachment;
    int error = begin(name, options, &known, ring, &attachment);

    if (error)
        return error;
    error = gr_creation_init(&creation, &known, attachment);
    if (!error)
        error = create(attachment, &creation);
    gr_shared_files_close(&creation.built);
    return finish(error, attachment, ring);
}

/* One who only waits opens no listener, which would keep a creator from seeing that it is alone. */
static int try_open(struct gpuring *ring, const struct gr_deadline *deadline)
{
    int error = gr_deadline_check(deadline);

    if (!error)
        error = gr_ring_dir_open(&ring->dir);
    if (error)
        return error;
    error = gr_listener_find_anyone(&ring->dir);
    if (error == -ENOENT)
        return gr_fail(ENOENT, "there is no ring '%s' (nobody is in %s)", ring->dir.name,
                       ring->dir.path);
    if (!error)
        error = gr_find_ring(&ring->dir, &ring->listener, &ring->files, deadline);
    if (!error)
        gr_ring_dir_refresh(&ring->dir);
    return error == -ESRCH ? -EAGAIN : error;
}

static int join(struct gpuring *ring, const volatile int *interrupt, int64_t timeout_ns)
{
    int64_t end = gr_time_after(gr_now(), timeout_ns);
    int64_t pause = FIRST_PAUSE;

    for (;;) {
        int64_t now = gr_now();
        struct gr_deadline deadline = {
            .at_ns = gr_later(end, now + TIME_TO_ANSWER),
            .interrupt = interrupt,
        };
        int error = try_open(ring, &deadline);
        if (error != -ENOENT && error != -EAGAIN)
            return error;
        if (error == -ENOENT && now >= end)
            return timeout_ns ? gr_fail(ETIMEDOUT, "timed out: %s", gpuring_error()) : error;
        if (now - TIME_TO_ANSWER >= end)
            return never_settled(ring);
        back_off(ring, &pause);
    }
}

int gpuring_open(const char *name, const struct gpuring_options *options, int64_t timeout_ns,
                 struct gpuring **ring)
{
    struct gpuring_options known;
    struct gpuring *attachment;
    int error = begin(name, options, &known, ring, &attachment);

    return error ? error : finish(join(attachment, known.interrupt, timeout_ns), attachment, ring);
}
