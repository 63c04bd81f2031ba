/* gpuring itself, through its public header. */
#include "methods/method.h"

#include <inttypes.h>

static struct gpuring_producer *producer;
static struct gpuring_consumer *consumer;
static struct gpuring_frame *held;

static void join(struct link *link, uint32_t flags, int64_t spin_ns)
{
    if (link->producing) {
        struct gpuring_producer_options options = {.struct_size = sizeof(options),
                                                   .spin_ns = spin_ns};

        link->ring = ring_create();
        must_ring(gpuring_producer_new(link->ring, &options, &producer));
    } else {
        struct gpuring_consumer_options options = {
            .struct_size = sizeof(options),
            .role = link_is_stage(link) ? GPURING_STAGE : GPURING_LOSSLESS,
            .flags = flags,
            .spin_ns = spin_ns,
        };

        link->ring = ring_open(0);
        must_ring(gpuring_consumer_new(link->ring, &options, &consumer));
    }
}

static void open_default(struct link *link)
{
    join(link, 0, 0);
}

static void open_early(struct link *link)
{
    join(link, GPURING_EARLY, 0);
}

static void open_spinning(struct link *link)
{
    join(link, 0, SECOND);
}

static void leave(struct link *link)
{
    if (link->producing)
        gpuring_producer_free(producer);
    else
        gpuring_consumer_free(consumer);
    gpuring_close(link->ring);
}

static void *reserve(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
    must_ring(gpuring_reserve(producer, RING_TIMEOUT_NS, &held));
    return held->data;
}

static void publish(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
    must_ring(gpuring_publish(held, self.stream));
}

static void *acquire(struct link *link, uint64_t frame)
{
    must_ring(gpuring_acquire(consumer, self.stream, RING_TIMEOUT_NS, &held));
    link->drops += held->skipped + held->lost + held->dropped;
    if (held->sequence != frame)
        fail_trial("frame %" PRIu64 " came in place of frame %" PRIu64, held->sequence, frame);
    return held->data;
}

static void release(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
    must_ring(gpuring_release(held, self.stream));
}

#define RING_STEPS(opener)                                                                         \
    .open = (opener), .close = leave, .reserve = reserve, .publish = publish, .acquire = acquire,  \
    .release = release
#define RING_METHOD(label, opener)                                                                 \
    {                                                                                              \
        .name = (label), RING_STEPS(opener)                                                        \
    }

const struct method gpuring_default = RING_METHOD("gpuring", open_default);
const struct method gpuring_early = RING_METHOD("gpuring-early", open_early);
const struct method gpuring_spin = RING_METHOD("gpuring-spin", open_spinning);
const struct method gpuring_stage = {
    .name = "gpuring-stage", .stages = 1, RING_STEPS(open_default)};

/* On host memory every rival spins, so the plain name does too. */
const struct method host_gpuring = RING_METHOD("gpuring", open_spinning);
const struct method host_gpuring_sleep = RING_METHOD("gpuring-sleep", open_default);
