/* gpuring itself, through its public header. */
#include "methods/method.h"

#include <inttypes.h>

static struct gpuring_producer *producer;
static struct gpuring_consumer *consumer;
static struct gpuring_frame *held;
static struct gpuring_drive *drive;
static char *input; /* of the drive's graph, which counts its runs just after it */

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

/* The graph is the usual kernel, on a copy of the frame. */
static void open_driving(struct link *link)
{
    size_t size = link->load->size;
    struct gpuring_drive_options options = {
        .struct_size = sizeof(options), .stream = self.stream, .size = size};

    join(link, 0, 0);
    if (link->producing)
        return;
    options.buffer = input = worker_alloc(size + sizeof(uint64_t));
    CU(cuMemsetD8Async, cuda_address(input + size), 0, sizeof(uint64_t), self.stream);
    must_kit(kit_graph_begin(self.kit, self.stream));
    worker_launch(self.consume, (struct kernel_arguments){
                                    .data = options.buffer,
                                    .size = size,
                                    .key = pattern_key(0),
                                    .stamp = self.consumed,
                                    .signal = (uint64_t *)&self.counters->checked[link->consumer],
                                    .value = 1,
                                    .runs = (void *)(input + size),
                                });
    must_kit(kit_graph_end(self.kit, self.stream, &options.graph));
    must_ring(gpuring_drive_new(consumer, &options, &drive));
    kit_graph_free(self.kit, options.graph);
}

static void leave(struct link *link)
{
    if (drive) {
        gpuring_drive_free(drive);
        worker_free(input);
        drive = NULL;
    }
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
    must_ring(drive ? gpuring_drive_next(drive, RING_TIMEOUT_NS, &held)
                    : gpuring_acquire(consumer, self.stream, RING_TIMEOUT_NS, &held));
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
const struct method gpuring_driven = {
    .name = "gpuring-graph", .launches = true, RING_STEPS(open_driving)};
const struct method gpuring_stage = {
    .name = "gpuring-stage", .stages = 1, RING_STEPS(open_default)};

/* On host memory every rival spins, so the plain name does too. */
const struct method host_gpuring = RING_METHOD("gpuring", open_spinning);
const struct method host_gpuring_sleep = RING_METHOD("gpuring-sleep", open_default);
