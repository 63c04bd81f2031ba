/* One process publishes a frame on every ring, and another then makes a batch of them. The frames
 * are written once beforehand, so that only the second process uses the GPU while it is timed. */
#include "scenarios/batch.h"

#include "runner/children.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/worker.h"
#include "toolkit/program.h"

#include <gpuring_batch.h>
#include <gpuring_set.h>

enum { MOST_RINGS = 128, RING_SLOTS = 4, WARM_UP = 2 * RING_SLOTS, BATCHES = 100 };

/* Long enough to queue a batch's work behind it, so that the GPU never waits for the CPU. */
#define HEAD_START_NS (500 * MICROSECOND)
#define TRIAL_NS (60 * SECOND)

enum timing { GPU_TIME, CPU_TIME, WALL_TIME };

static const struct batch_case {
    const char *name;
    enum timing timing;
    unsigned rings;
    uint32_t memory, ring_flags, converter_flags;
    bool has_floor;
    uint8_t transfer; /* an H.273 code of HDR, whose frames are P010 */
} cases[] = {
    {"kernel", GPU_TIME, 16, .converter_flags = GPURING_CONVERT_KEEP_FRAMES, .has_floor = true},
    {"antialias", GPU_TIME, 16,
     .converter_flags = GPURING_CONVERT_KEEP_FRAMES | GPURING_CONVERT_ANTIALIAS},
    {"pq", GPU_TIME, 16, .converter_flags = GPURING_CONVERT_KEEP_FRAMES, .transfer = 16},
    {"hlg", GPU_TIME, 16, .converter_flags = GPURING_CONVERT_KEEP_FRAMES, .transfer = 18},
    {"stream", GPU_TIME, .rings = 16},
    {"cpu", CPU_TIME, .rings = 16},
    {"cpu", CPU_TIME, .rings = 32},
    {"cpu", CPU_TIME, .rings = 64},
    {"cpu", CPU_TIME, .rings = MOST_RINGS},
    {"pinned-rings", WALL_TIME, 16, GPURING_MEMORY_HOST, GPURING_FOR_GPU, .has_floor = true},
    {"host-rings", WALL_TIME, 16, .memory = GPURING_MEMORY_HOST},
};

static const struct batch_case *this_case(void)
{
    return &cases[shared->trial.load.count];
}

/* A quick run has a tenth of each side. */
static struct gpuring_desc camera_frame(void)
{
    struct gpuring_desc desc;

    must_ring(gpuring_desc_image(&desc, this_case()->transfer ? GPURING_P010 : GPURING_NV12,
                                 scaled(1920), scaled(1080), 0));
    desc.image.transfer = this_case()->transfer;
    return desc;
}

/* == The cameras == */

struct camera {
    struct gpuring *ring;
    struct gpuring_producer *producer;
};

static struct camera camera_open(unsigned index, size_t size)
{
    struct gpuring_options options = {.struct_size = sizeof(options),
                                      .slot_size = size,
                                      .slots = RING_SLOTS,
                                      .memory = this_case()->memory};
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};
    struct camera camera;

    must_ring(gpuring_create(ring_name(index).chars, &options, &camera.ring));
    camera.producer = join_producer(camera.ring);
    must_ring(gpuring_get_memory(camera.ring, &memory));
    if (memory.kind == GPURING_MEMORY_HOST)
        kit_cpu_fill(memory.writable_base, RING_SLOTS * memory.slot_stride, index);
    else
        must_kit(kit_fill(self.kit, GPURING_NO_STREAM, memory.writable_base,
                          RING_SLOTS * memory.slot_stride, index));
    return camera;
}

static void cameras_job(void)
{
    struct gpuring_desc desc = camera_frame();
    struct camera cameras[MOST_RINGS];
    unsigned count = this_case()->rings;

    raise_descriptor_limit();
    worker_open();
    for (unsigned i = 0; i < count; i++)
        cameras[i] = camera_open(i, gpuring_desc_size(&desc));
    barrier(2);
    for (unsigned i = 0; i < count; i++)
        must_ring(gpuring_producer_wait_consumers(cameras[i].producer, 1, RING_TIMEOUT_NS));
    for (unsigned turn = 0; turn < WARM_UP + shared->trial.load.frames; turn++) {
        for (unsigned i = 0; i < count; i++) {
            struct gpuring_frame *frame;

            must_ring(gpuring_reserve(cameras[i].producer, RING_TIMEOUT_NS, &frame));
            frame->desc = desc;
            must_ring(gpuring_publish(frame, GPURING_NO_STREAM));
        }
        barrier(2);
        barrier(2);
    }
    for (unsigned i = 0; i < count; i++) {
        gpuring_producer_free(cameras[i].producer);
        gpuring_close(cameras[i].ring);
    }
}

/* == The model's process == */

static struct {
    struct gpuring_set *set;
    struct gpuring_converter *converter;
    struct gpuring_frame *frames[MOST_RINGS];
    volatile uint64_t *stamps;
    void *source, *target; /* of the floor's copy */
    size_t size;
} model;

static void make_batch(void)
{
    const struct gpuring_set_request request = {.struct_size = sizeof(request),
                                                .fill_ns = RING_TIMEOUT_NS};
    int count = gpuring_set_acquire(model.set, &request, RING_TIMEOUT_NS, model.frames, NULL,
                                    this_case()->rings);
    struct gpuring_batch *batch;

    must_ring(count);
    must_ring(gpuring_convert(model.converter, model.frames, count, NULL, self.stream, &batch));
    if (batch->count - batch->failed != this_case()->rings)
        fail_trial("a batch had %u good frames of %u", batch->count - batch->failed,
                   this_case()->rings);
    must_ring(gpuring_batch_release(batch, self.stream));
}

static void copy_floor(void)
{
    CU(cuMemcpyAsync, cuda_address(model.target), cuda_address(model.source), model.size,
       self.stream);
}

static void stamp(unsigned index)
{
    must_kit(kit_stamp(self.kit, self.stream, &model.stamps[index]));
}

/* The first two stamps show what a stamp itself takes. */
static uint64_t gpu_time_of(void (*work)(void))
{
    must_kit(kit_delay(self.kit, self.stream, HEAD_START_NS));
    stamp(0);
    stamp(1);
    work();
    stamp(2);
    worker_sync();
    uint64_t gross = model.stamps[2] - model.stamps[1], empty = model.stamps[1] - model.stamps[0];

    return gross > empty ? gross - empty : 0;
}

static uint64_t time_of(void (*work)(void))
{
    if (this_case()->timing == GPU_TIME)
        return gpu_time_of(work);
    uint64_t start = kit_now_ns();

    work();
    uint64_t queued = kit_now_ns();

    worker_sync();
    return (this_case()->timing == CPU_TIME ? queued : kit_now_ns()) - start;
}

/* The floor copies the tensor's size on the GPU, or uploads the frames' size from pinned memory. */
static void model_open(void)
{
    const struct batch_case *it = this_case();
    const struct gpuring_desc desc = camera_frame();
    const struct gpuring_set_options reading = {.struct_size = sizeof(reading),
                                                .ring_flags = it->ring_flags};
    const struct gpuring_converter_options converting = {.struct_size = sizeof(converting),
                                                         .flags = it->converter_flags,
                                                         .height = scaled(640),
                                                         .width = scaled(640),
                                                         .element = GPURING_FLOAT16};
    const struct text pattern = text_format("%s-*", shared->trial.ring_name);
    volatile uint64_t *pinned;

    must_ring(gpuring_converter_new(&converting, &model.converter));
    must_ring(gpuring_set_new((const char *[]){pattern.chars}, 1, &reading, &model.set));
    must_kit(kit_words_new(self.kit, 3, &model.stamps));
    if (it->memory == GPURING_MEMORY_HOST) {
        model.size = it->rings * gpuring_desc_size(&desc);
        must_kit(kit_words_new(self.kit, model.size / sizeof(*pinned), &pinned));
        model.source = (void *)pinned;
    } else {
        model.size = sizeof(uint16_t) * it->rings * 3 * converting.height * converting.width;
        model.source = worker_alloc(model.size);
    }
    model.target = worker_alloc(model.size);
}

static void model_close(void)
{
    gpuring_set_free(model.set);
    gpuring_converter_free(model.converter);
    kit_words_free(self.kit, model.stamps);
    worker_free(model.target);
    if (this_case()->memory == GPURING_MEMORY_HOST)
        kit_words_free(self.kit, model.source);
    else
        worker_free(model.source);
}

/* The floor takes turns with the batches, and leaves its times with the next worker's. */
static void model_job(void)
{
    raise_descriptor_limit();
    worker_open();
    barrier(2);
    model_open();
    for (unsigned turn = 0; turn < WARM_UP + shared->trial.load.frames; turn++) {
        barrier(2);
        shared->measured[this_worker].call_ns[turn] = time_of(make_batch);
        if (this_case()->converter_flags & GPURING_CONVERT_KEEP_FRAMES)
            must_ring(gpuring_release_many(model.frames, this_case()->rings, GPURING_NO_STREAM));
        if (this_case()->has_floor)
            shared->measured[this_worker + 1].call_ns[turn] = time_of(copy_floor);
        barrier(2);
    }
    model_close();
}

/* == The coordinator == */

static void report(const char *method, const struct measurements *measured)
{
    struct result result = result_new(method);
    struct samples times = {0};

    for (unsigned i = 0; i < shared->trial.load.frames; i++)
        samples_add(&times, (double)measured->call_ns[WARM_UP + i]);
    result.case_name = this_case()->name;
    result.values[RINGS] = this_case()->rings;
    result_set_quantiles(&result, &times);
    samples_free(&times);
    if (method_selected(method))
        report_result(&result);
}

void run_batch(void)
{
    for (unsigned i = 0;
         i < sizeof(cases) / sizeof(*cases) && method_selected("gpuring") && !pool_signal(); i++) {
        uint64_t batches = scaled((uint64_t)settings.rounds * BATCHES);
        struct workload load = {
            .count = i, .frames = batches < MAX_FRAMES - WARM_UP ? batches : MAX_FRAMES - WARM_UP};

        if (settings.quick && cases[i].rings > cases[0].rings)
            continue;
        trial_prepare(NULL, &load);
        pool_post(PRODUCER, 1, cameras_job);
        pool_post(FIRST_CONSUMER, 1, model_job);
        if (!pool_wait(0, WORKERS, pool_deadline(TRIAL_NS + batches * 20 * MILLISECOND))) {
            report_failed("gpuring", pool_recover());
            continue;
        }
        report("gpuring", &shared->measured[FIRST_CONSUMER]);
        if (cases[i].has_floor)
            report("floor", &shared->measured[FIRST_CONSUMER + 1]);
    }
}
