/* Creating and opening: trying the rendezvous until it gives a ring. */
#include "blueprint.h"
#include "clock.h"
#include "rendezvous.h"
#include "sized.h"
#include "steps.h"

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
    int error = gr_sized_read(options, sizeof *options, given);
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

/* Leaves the venue for a random while, so that those who race do not meet again. */
static void back_off(struct gpuring *ring, int64_t *pause)
{
    gr_door_close(&ring->door, &ring->venue);
    gr_venue_close(&ring->venue);
    gr_store_close(&ring->store);
    gr_nap((int64_t)(gr_random_id() % (uint64_t)*pause));
    *pause = gr_earlier(*pause * 2, LONGEST_PAUSE);
}

static int never_settled(const struct gpuring *ring)
{
    return gr_fail(ETIMEDOUT, "the processes in %s keep hanging up: are they out of descriptors?",
                   ring->venue.path);
}

static int found_ring(struct gpuring *ring, struct gr_blueprint *blueprint)
{
    GR_STEP(CREATE_ALONE);
    int error = gr_venue_share(&ring->venue, blueprint->group);
    if (!error)
        error = gr_blueprint_build(blueprint, ring);
    if (error)
        return error;
    ring->store = blueprint->built;
    blueprint->built = GR_STORE_CLOSED;
    return gr_store_sign_in(&ring->store, ring->door.id);
}

static int try_create(struct gpuring *ring, struct gr_blueprint *blueprint,
                      struct gr_patience *patience)
{
    int error = gr_patience_check(patience);

    if (!error)
        error = gr_venue_make(&ring->venue, blueprint->group);
    if (error)
        return error == -ENOENT ? -EAGAIN : error;
    error = gr_rendezvous(&ring->venue, &ring->door, &ring->store, patience);
    if (error == -ESRCH)
        return found_ring(ring, blueprint);
    if (error)
        return error;
    gr_venue_refresh(&ring->venue);
    error = gr_blueprint_match(blueprint, ring);
    if (error != -EEXIST || !(ring->flags & GPURING_REPLACE))
        return error;

    /* Build first, so that a replacement that fails leaves the old ring running. */
    int64_t began = gr_now();
    error = gr_blueprint_build(blueprint, ring);
    if (error)
        return error;
    /* The timeout is for answers. Running out of it now would leave the name with no ring. */
    patience->deadline = gr_deadline(patience->deadline, gr_now() - began);
    gr_rendezvous_evict(&ring->venue, &ring->store);
    return -EAGAIN;
}

static int create(struct gpuring *ring, struct gr_blueprint *blueprint)
{
    int64_t timeout = blueprint->options.timeout_ns;
    struct gr_patience patience = {
        .deadline = gr_deadline(gr_now(), timeout ? timeout : DEFAULT_CREATE_TIMEOUT),
        .interrupt = blueprint->options.interrupt,
    };
    int64_t pause = FIRST_PAUSE;

    for (bool overdue = false;; overdue = gr_now() >= patience.deadline) {
        int error = try_create(ring, blueprint, &patience);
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
    struct gr_blueprint blueprint;
    struct gpuring *attachment;
    int error = begin(name, options, &known, ring, &attachment);

    if (error)
        return error;
    error = gr_blueprint_init(&blueprint, &known, attachment);
    if (!error)
        error = create(attachment, &blueprint);
    gr_store_close(&blueprint.built);
    return finish(error, attachment, ring);
}

/* One who only waits opens no door, which would keep a creator from seeing that it is alone. */
static int try_open(struct gpuring *ring, const struct gr_patience *patience)
{
    int error = gr_patience_check(patience);

    if (!error)
        error = gr_venue_open(&ring->venue);
    if (error)
        return error;
    error = gr_door_find_anyone(&ring->venue);
    if (error == -ENOENT)
        return gr_fail(ENOENT, "there is no ring '%s' (nobody is in %s)", ring->venue.name,
                       ring->venue.path);
    if (!error)
        error = gr_rendezvous(&ring->venue, &ring->door, &ring->store, patience);
    if (!error)
        gr_venue_refresh(&ring->venue);
    return error == -ESRCH ? -EAGAIN : error;
}

static int join(struct gpuring *ring, const volatile int *interrupt, int64_t timeout_ns)
{
    int64_t deadline = gr_deadline(gr_now(), timeout_ns);
    int64_t pause = FIRST_PAUSE;

    for (;;) {
        int64_t now = gr_now();
        struct gr_patience patience = {
            .deadline = gr_later(deadline, now + TIME_TO_ANSWER),
            .interrupt = interrupt,
        };
        int error = try_open(ring, &patience);
        if (error != -ENOENT && error != -EAGAIN)
            return error;
        if (error == -ENOENT && now >= deadline)
            return timeout_ns ? gr_fail(ETIMEDOUT, "timed out: %s", gpuring_error()) : error;
        if (now - TIME_TO_ANSWER >= deadline)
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
