/* One worker process's hold on the GPU. Every call here fails the trial instead of returning an
 * error. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "media/text.h"
#include "runner/pool.h"

struct worker {
    struct kit *kit;
    gpuring_stream stream;
    /* The rest is for device memory only. */
    const struct cu_driver *driver;
    struct kit_kernel *produce, *consume, *occupy;
    struct counters *counters;         /* the trial's, as the GPU addresses them */
    struct stamp *produced, *consumed; /* MAX_FRAMES of each, in device memory */
};

extern struct worker self;

/* Calls a function of the driver that the kit does not wrap. */
#define CU(name, ...)                                                                              \
    do {                                                                                           \
        if (!self.driver->name)                                                                    \
            fail_trial("the driver has no %s", #name);                                             \
        must_kit(kit_result(self.kit, #name, self.driver->name(__VA_ARGS__)));                     \
    } while (0)

void must_kit(int result);
void must_ring(int result);

/* Starts CUDA if the run is on device memory. Later calls do nothing. */
void worker_open(void);
void worker_close(void);
void worker_sync(void);

/* Private device memory. */
void *worker_alloc(size_t size);
void worker_free(void *memory);

/* Lets the stream run dry before a failed worker exits. */
void worker_drain(void);

/* Queues bench_produce or bench_consume, on a grid that suits the size. */
void worker_launch(struct kit_kernel *kernel, struct kernel_arguments arguments);

/* In the coordinator: makes the bystander keep kernels running between these two calls. They take
 * every multiprocessor if the trial's load is busy, and otherwise one, to count context switches.
 */
bool occupy_begin(uint64_t deadline_ns);
bool occupy_end(uint64_t deadline_ns);

/* Frames of a camera, in pinned memory. Frame i has the pattern of i % CAMERA_FRAMES, a count
 * that shares no factor with the ring's slots, so that a stale slot cannot pass. */
enum { CAMERA_FRAMES = 7 };
const void *worker_camera_frame(uint64_t frame);

/* Creates the trial's ring, or opens it. */
struct gpuring *ring_create(void);
struct gpuring *ring_open(uint32_t flags);

/* Creates a ring of small frames in host memory, whatever memory the run is on. */
struct gpuring *host_ring_create(const char *name, unsigned slots, unsigned stages);

/* The name of one of a trial's many rings. */
struct text ring_name(unsigned index);

struct gpuring_producer *join_producer(struct gpuring *ring);

/* holds may be 0, for the default. */
struct gpuring_consumer *join_consumer(struct gpuring *ring, uint32_t role, uint32_t holds);

/* For every wait in the library. The coordinator's deadline ends a worker sooner if it must. */
#define RING_TIMEOUT_NS (15 * SECOND)

#endif
