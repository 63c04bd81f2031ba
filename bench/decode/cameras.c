/* The cameras, which run the loop of `gpuring cameras`, and their readers. */
#include "decode/trial.h"
#include "media/feed.h"
#include "media/text.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum { RATE = 30, SLOTS = 4 };

struct camera {
    const struct trial *trial;
    struct tally *tally;
    const struct gpu *gpu;
    unsigned index;
    bool started, in_phase;
    struct media_context context;
    struct feed feed;
};

static struct text ring_name(const struct camera *camera)
{
    return text_format("bench-decode-%d-%u", (int)camera->tally->owner, camera->index);
}

static void start_threads(struct camera model, void *(*run)(void *))
{
    for (; model.index < model.trial->cameras; model.index++) {
        struct camera *camera = malloc(sizeof *camera);
        pthread_t thread;

        if (!camera)
            errx(EXIT_FAILURE, "out of memory");
        *camera = model;
        if (pthread_create(&thread, NULL, run, camera))
            errx(EXIT_FAILURE, "cannot start a thread");
    }
}

static void note_start(struct camera *camera)
{
    camera->tally->started += !camera->started;
    camera->started = true;
}

/* Real cameras are not in step, so spread these evenly over the period once all of them run. */
static void on_publish(void *user, size_t size, int64_t latency_ns)
{
    struct camera *camera = user;
    const int64_t period = SECOND / RATE;

    (void)size, (void)latency_ns;
    note_start(camera);
    if (camera->in_phase || camera->tally->reading < camera->trial->cameras)
        return;
    sleep_ns(period - now_ns() % period + period * camera->index / camera->trial->cameras);
    camera->feed.pace = (struct pace){0};
    camera->in_phase = true;
}

static void on_drop(void *user)
{
    ((struct camera *)user)->tally->drops++;
}

static void decode_only(struct camera *camera, const struct source_spec *spec)
{
    struct source source;

    if (source_open(&source, &camera->context, spec))
        return;
    while (!source_next(&source) && !source_skip(&source)) {
        note_start(camera);
        camera->tally->frames++;
    }
}

static void *run_camera(void *argument)
{
    struct camera *camera = argument;
    const struct trial *trial = camera->trial;
    struct text name = ring_name(camera);
    struct feed_options options = {
        /* The CPU is spared the conversion to NV12, and has one thread, which is its cheapest. */
        .source = {.path = trial->clip,
                   .timeout_ns = GPURING_FOREVER,
                   .loop = true,
                   .decode = trial->cpu ? DECODE_CPU : DECODE_GPU,
                   .threads = 1,
                   .gpu = camera->gpu,
                   .gpu_tick_ns = trial->tick_ns},
        .writer = {.name = name.chars,
                   .ring = {.slots = SLOTS, .memory = trial->host ? MEMORY_HOST : MEMORY_DEVICE},
                   .drop = !trial->flat_out,
                   .timeout_ns = GPURING_FOREVER},
        .rate = {trial->flat_out ? 0 : RATE, 1},
        .on_publish = on_publish,
        .on_drop = on_drop,
        .user = camera,
    };

    if (media_context_init(&camera->context, NULL, NULL) == MEDIA_OK) {
        if (trial->no_ring)
            decode_only(camera, &options.source);
        else if (feed_init(&camera->feed, &camera->context, &options) == MEDIA_OK)
            feed_run(&camera->feed);
    }
    warnx("%s", camera->context.message);
    _exit(EXIT_FAILURE);
}

void run_cameras(const struct trial *trial, struct tally *tally)
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};
    struct media_context context;
    struct gpu *gpu = NULL;

    if (media_context_init(&context, NULL, NULL) ||
        (!trial->host && gpu_open(&context, NULL, &gpu)))
        errx(EXIT_FAILURE, "%s", context.message);
    start_threads((struct camera){.trial = trial, .tally = tally, .gpu = gpu}, run_camera);
    while (tally->started < trial->cameras)
        sleep_ns(10 * MILLISECOND);
    sleep_ns(trial->duration_ns / 4);
    if (gpu && gpuring_probe(NULL, &info) == 0)
        tally->gpu_bytes = info.memory_total - info.memory_free;
    for (;;)
        pause();
}

/* A lossless reader that waits for each frame's copy, and takes no GPU memory or time. */
static void *run_reader(void *argument)
{
    struct camera *camera = argument;
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    if (gpuring_open(ring_name(camera).chars, &options, GPURING_FOREVER, &ring) == 0 &&
        gpuring_consumer_new(ring, NULL, &consumer) == 0) {
        while (gpuring_acquire(consumer, GPURING_NO_STREAM, GPURING_FOREVER, &frame) == 0 &&
               gpuring_release(frame, GPURING_NO_STREAM) == 0) {
            camera->tally->reading += !camera->started;
            camera->started = true;
            camera->tally->frames++;
        }
    }
    warnx("%s", gpuring_error());
    _exit(EXIT_FAILURE);
}

void run_readers(const struct trial *trial, struct tally *tally)
{
    start_threads((struct camera){.trial = trial, .tally = tally}, run_reader);
    for (;;)
        pause();
}
