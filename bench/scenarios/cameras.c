/* The cameras run the loop of `gpuring cameras`. */
#include "scenarios/cameras.h"

#include "media/decode_gpu.h"
#include "media/feed.h"
#include "runner/children.h"
#include "runner/worker.h"
#include "toolkit/console.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RATE = 30, SLOTS = 4 };
enum { KEY_STEP = 37 }; /* a prime, so that neighbours in the period have their key frames apart */

struct camera {
    struct cameras *all;
    const struct gpu *gpu;
    unsigned index, frames;
    bool started, in_phase;
    struct media_context context;
    struct feed feed;
};

static _Thread_local struct camera *this_camera;

/* Only one thread may exit the process. */
static noreturn void fail_thread(const char *cause)
{
    static pthread_mutex_t exiting = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&exiting);
    fail_trial("%s", cause);
}

/* The process is ready once each of its threads has counted itself in running. */
static void start_threads(struct camera model, void *(*run)(void *), _Atomic unsigned *running)
{
    for (; model.index < model.all->count; model.index++) {
        struct camera *camera = malloc(sizeof *camera);
        pthread_t thread;

        if (!camera)
            fail_thread("out of memory");
        *camera = model;
        if (pthread_create(&thread, NULL, run, camera))
            fail_thread("cannot start a thread");
    }
    while (*running < model.all->count)
        kit_sleep(10 * MILLISECOND);
    child_ready();
}

static void note_start(struct camera *camera)
{
    camera->all->started += !camera->started;
    camera->started = true;
}

/* Real cameras are not in step. So once all of these run, spread their frames evenly over the
 * period, and their key frames over the time between two. */
static void on_publish(void *user, size_t size, int64_t latency_ns)
{
    struct camera *camera = user;
    const int64_t period = SECOND / RATE;

    (void)size, (void)latency_ns;
    note_start(camera);
    camera->all->api = camera->feed.source.decoder_api;
    camera->frames++;
    if (camera->in_phase || camera->all->reading < camera->all->count)
        return;

    const int64_t cycle = CAMERAS_KEY_INTERVAL * period, count = camera->all->count;
    int64_t turn = camera->index * KEY_STEP % count * CAMERAS_KEY_INTERVAL / count;
    int64_t due = (turn + camera->frames) * period + period * camera->index / count;
    if (!camera->all->flat_out)
        kit_sleep(cycle - (now_ns() - due) % cycle);
    camera->feed.pace = (struct pace){0};
    camera->in_phase = true;
}

/* A paced camera decodes a packet when it is due, as if it had just arrived. */
static uint64_t stamp_due_time(const struct picture *picture)
{
    (void)picture;
    return (uint64_t)(this_camera->feed.pace.next_ns - SECOND / RATE);
}

static void on_drop(void *user)
{
    ((struct camera *)user)->all->drops++;
}

static void decode_only(struct camera *camera, const struct source_spec *spec)
{
    struct source source;

    if (source_open(&source, &camera->context, spec))
        return;
    while (!source_next(&source)) {
        note_start(camera);
        camera->all->api = source.decoder_api;
        camera->all->frames++;
    }
}

static void *run_camera(void *argument)
{
    struct camera *camera = argument;
    const struct cameras *all = camera->all;
    struct text name = ring_name(camera->index);
    struct feed_options options = {
        /* The CPU is spared the conversion to NV12, and has one thread, which is its cheapest. */
        .source = {.path = all->clip,
                   .timeout_ns = GPURING_FOREVER,
                   .loop = true,
                   .decode = all->decoder,
                   .threads = 1,
                   .gpu = camera->gpu,
                   .gpu_tick_ns = all->tick_ns},
        .writer = {.name = name.chars,
                   .ring = {.slots = SLOTS, .memory = on_device() ? MEMORY_DEVICE : MEMORY_HOST},
                   .drop = !all->flat_out,
                   .timeout_ns = GPURING_FOREVER},
        .rate = {all->flat_out ? 0 : RATE, 1},
        .stamp = stamp_due_time,
        .on_publish = on_publish,
        .on_drop = on_drop,
        .user = camera,
    };

    this_camera = camera;
    if (media_context_init(&camera->context, NULL, NULL) == MEDIA_OK) {
        if (all->no_ring)
            decode_only(camera, &options.source);
        else if (feed_init(&camera->feed, &camera->context, &options) == MEDIA_OK)
            feed_run(&camera->feed);
    }
    fail_thread(camera->context.message);
}

static void print_notice(void *user, enum media_notice kind, const char *text)
{
    (void)user, (void)kind;
    say("%s", text);
}

void cameras_play(struct cameras *all)
{
    struct media_context context;
    struct gpu *gpu = NULL;

    if (media_context_init(&context, print_notice, NULL) ||
        decode_gpu_open(&context, all->decoder, NULL, &gpu))
        fail_trial("%s", context.message);
    start_threads((struct camera){.all = all, .gpu = gpu}, run_camera, &all->started);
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

    if (gpuring_open(ring_name(camera->index).chars, &options, GPURING_FOREVER, &ring) == 0 &&
        gpuring_consumer_new(ring, NULL, &consumer) == 0) {
        while (gpuring_acquire(consumer, GPURING_NO_STREAM, GPURING_FOREVER, &frame) == 0) {
            int64_t due_ns;

            memcpy(&due_ns, frame->metadata, sizeof due_ns);
            camera->all->delays_ns[camera->all->frames++ % CAMERAS_MOST_DELAYS] = now_ns() - due_ns;
            camera->all->reading += !camera->started;
            camera->started = true;
            if (gpuring_release(frame, GPURING_NO_STREAM))
                break;
        }
    }
    fail_thread(gpuring_error());
}

void cameras_read(struct cameras *all)
{
    start_threads((struct camera){.all = all}, run_reader, &all->reading);
    for (;;)
        pause();
}
