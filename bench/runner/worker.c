#include "runner/worker.h"

#include <errno.h>

enum { BLOCK_THREADS = 256, BLOCK_BYTES = 16384, MAX_BLOCKS = 1024 };

extern const char bench_ptx[];

struct worker self;

static volatile uint64_t *camera;

void must_kit(int result)
{
    if (result < 0)
        fail_trial("%s", kit_error());
}

void must_ring(int result)
{
    if (result < 0)
        fail_trial("%s", gpuring_error());
}

void *worker_alloc(size_t size)
{
    cu_pointer address;

    CU(cuMemAlloc, &address, size);
    return cuda_pointer(address);
}

void worker_free(void *memory)
{
    CU(cuMemFree, cuda_address(memory));
}

void worker_open(void)
{
    void *memory;

    if (self.kit)
        return;
    must_kit(kit_open(shared->memory, 0, &self.kit));
    must_kit(kit_stream_new(self.kit, &self.stream));
    if (!on_device())
        return;
    self.driver = kit_driver(self.kit);
    must_kit(kit_make_current(self.kit));
    must_kit(kit_load(self.kit, bench_ptx, "bench_produce", &self.produce));
    must_kit(kit_load(self.kit, bench_ptx, "bench_consume", &self.consume));
    must_kit(kit_load(self.kit, bench_ptx, "bench_occupy", &self.occupy));
    must_kit(kit_register(self.kit, &shared->trial.counters, PAGE_ALIGN, &memory));
    self.counters = memory;
    self.produced = worker_alloc(2 * sizeof(struct stamp) * MAX_FRAMES);
    self.consumed = self.produced + MAX_FRAMES;
}

void worker_close(void)
{
    if (!self.kit)
        return;
    if (camera)
        kit_words_free(self.kit, camera);
    if (on_device()) {
        worker_free(self.produced);
        kit_unregister(self.kit, &shared->trial.counters);
    }
    kit_stream_free(self.kit, self.stream);
    kit_close(self.kit);
}

void worker_sync(void)
{
    must_kit(kit_stream_sync(self.kit, self.stream));
}

void worker_drain(void)
{
    uint64_t deadline = kit_now_ns() + SECOND;

    while (self.produced && kit_stream_query(self.kit, self.stream) == -EINPROGRESS &&
           kit_now_ns() < deadline) {
        /* Frees a rival's stream that waits for a frame which will never come. */
        shared->trial.counters.published.value = INT64_MAX;
        kit_sleep(MILLISECOND);
    }
}

static void launch(struct kit_kernel *kernel, unsigned blocks, struct kernel_arguments *arguments)
{
    must_kit(
        kit_launch(self.kit, self.stream, kernel, blocks, BLOCK_THREADS, (void *[]){arguments}));
}

void worker_launch(struct kit_kernel *kernel, struct kernel_arguments arguments)
{
    uint64_t blocks = (arguments.size + BLOCK_BYTES - 1) / BLOCK_BYTES;

    launch(kernel, blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS, &arguments);
}

static unsigned blocks_to_fill_gpu(void)
{
    int multiprocessors, threads;

    CU(cuDeviceGetAttribute, &multiprocessors, CU_MULTIPROCESSORS, 0);
    CU(cuDeviceGetAttribute, &threads, CU_MULTIPROCESSOR_THREADS, 0);
    return multiprocessors * (threads / BLOCK_THREADS);
}

static void occupy_job(void)
{
    bool busy = shared->trial.load.busy;

    worker_open();
    unsigned blocks = busy ? blocks_to_fill_gpu() : 1;
    /* A switch between two kernels goes uncounted, so counting takes long ones. */
    struct kernel_arguments arguments = {
        .duration_ns = busy ? MILLISECOND : 50 * MILLISECOND,
        .signal = (uint64_t *)&self.counters->switches,
    };

    while (!shared->trial.over) {
        fail_if_stopping();
        for (uint64_t queued = 0; queued < 50 * MILLISECOND; queued += arguments.duration_ns)
            launch(self.occupy, blocks, &arguments);
        shared->trial.begun = true;
        worker_sync();
    }
}

bool occupy_begin(uint64_t deadline_ns)
{
    pool_post(BYSTANDER, 1, occupy_job);
    return pool_wait_begun(deadline_ns);
}

bool occupy_end(uint64_t deadline_ns)
{
    shared->trial.over = true;
    return pool_wait(BYSTANDER, 1, deadline_ns);
}

const void *worker_camera_frame(uint64_t frame)
{
    const size_t words = CAMERA_FRAME_SIZE / sizeof(*camera);

    if (!camera) {
        must_kit(kit_words_new(self.kit, CAMERA_FRAMES * words, &camera));
        for (unsigned i = 0; i < CAMERA_FRAMES; i++)
            pattern_fill((uint64_t *)camera + i * words, CAMERA_FRAME_SIZE, pattern_key(i));
    }
    return (const uint64_t *)camera + frame % CAMERA_FRAMES * words;
}

struct gpuring *ring_create(void)
{
    struct gpuring_options options = {
        .struct_size = sizeof(options),
        .slot_size = shared->trial.load.size,
        .slots = shared->trial.load.slots,
        .stages = shared->trial.load.stages,
        .memory = shared->memory,
    };
    struct gpuring *ring;

    must_ring(gpuring_create(shared->trial.ring_name, &options, &ring));
    return ring;
}

struct gpuring *ring_open(uint32_t flags)
{
    struct gpuring_options options = {.struct_size = sizeof(options), .flags = flags};
    struct gpuring *ring;

    must_ring(gpuring_open(shared->trial.ring_name, &options, RING_TIMEOUT_NS, &ring));
    return ring;
}

struct gpuring *host_ring_create(const char *name, unsigned slots, unsigned stages)
{
    struct gpuring_options options = {
        .struct_size = sizeof(options),
        .slot_size = 64,
        .slots = slots,
        .stages = stages,
        .memory = GPURING_MEMORY_HOST,
    };
    struct gpuring *ring;

    must_ring(gpuring_create(name, &options, &ring));
    return ring;
}

struct text ring_name(unsigned index)
{
    return text_format("%s-%u", shared->trial.ring_name, index);
}

struct gpuring_producer *join_producer(struct gpuring *ring)
{
    struct gpuring_producer *producer;

    must_ring(gpuring_producer_new(ring, NULL, &producer));
    return producer;
}

struct gpuring_consumer *join_consumer(struct gpuring *ring, uint32_t role, uint32_t holds)
{
    struct gpuring_consumer_options options = {
        .struct_size = sizeof(options),
        .role = role,
        .max_holds = holds,
        .group = role == GPURING_WORKER ? "workers" : NULL,
    };
    struct gpuring_consumer *consumer;

    must_ring(gpuring_consumer_new(ring, &options, &consumer));
    return consumer;
}
