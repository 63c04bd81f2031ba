#include "commands/commands.h"
#include "stream/camera_log.h"
#include "stream/camera_table.h"
#include "stream/history_flags.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/ring_options.h"
#include "toolkit/signals.h"

#include <limits.h>
#include <sys/resource.h>
#include <unistd.h>

#define TABLE_PERIOD (500 * MILLISECOND)

/* For a camera with its history, a few readers and a recorder. */
#define DESCRIPTORS_A_CAMERA 16

static const char *list_path;
static struct camera_threads threads;
static uint64_t tick_ms;
static struct feed_options options = {
    .source = {.timeout_ns = GPURING_FOREVER,
               .silence_ns = 3 * SECOND,
               .decode = DECODE_AUTO,
               .threads = 1, /* the cameras themselves fill the cores */
               .gpu_formats = true},
    .writer = {.owns_name = true, .live = true, .drop = true},
    .realtime = true,
    .reconnect = true,
};

static const struct flag flags[] = {
    {"list", "FILE", "read one NAME=SOURCE a line, and again at SIGHUP", parse_string,
     .target = &list_path},
    {"decode", "WHERE", "auto (the default), gpu, vulkan, cuda or cpu", parse_decode,
     .target = &options.source.decode},
    {"gpu-tick", "MS", "decode together every MS ms, to slow other GPU work less", parse_number,
     .target = &tick_ms, .min = 0, .max = 100},
    {"loop", NULL, "start each file again at its end", parse_switch,
     .target = &options.source.loop},
    {"fps", "RATE", "thin cameras to this rate, and play files at it", parse_rate,
     .target = &options.rate},
    {"format", "FORMAT", "ask V4L2 cameras for this pixel format, mjpeg or h264",
     parse_camera_format, .target = &options.source},
    {"size", "WxH", "and for this frame size", parse_dimensions, .target = &options.source.size},
    {"timeout", "SECONDS", "reconnect a camera that is silent this long (default 3)", parse_seconds,
     .target = &options.source.silence_ns},
    {"insecure", NULL, "accept any TLS certificate", parse_switch,
     .target = &options.source.insecure},
    {0},
};

static enum media_result read_cameras(struct camera_list *list, struct media_context *context,
                                      char **operands)
{
    enum media_result result = MEDIA_OK;

    for (; !result && *operands; operands++)
        result = camera_list_add(list, context, *operands);
    if (!result && list_path)
        result = camera_list_read(list, context, list_path);
    if (result || list->count)
        return result;
    return list_path ? media_fail(context, "%s names no camera", list_path)
                     : media_fail_usage(context, "give NAME=SOURCE, or --list FILE");
}

/* Histories that nobody asked for must not take the descriptors that later cameras need. */
static void fit_histories(size_t cameras)
{
    static bool said;
    struct rlimit limit;

    options.history = given_history_options;
    if (options.history.keep_ns != HISTORY_DEFAULT || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        limit.rlim_cur >= cameras * DESCRIPTORS_A_CAMERA)
        return;
    options.history.keep_ns = 0;
    if (said)
        return;
    said = true;
    say("cameras that start now keep no history for clips: that takes a limit of %zu descriptors "
        "(ulimit -n), or --history",
        cameras * DESCRIPTORS_A_CAMERA);
}

static void reread(struct media_context *context, char **operands)
{
    struct camera_list list = {0};
    enum media_result result = read_cameras(&list, context, operands);

    if (!result) {
        fit_histories(list.count);
        camera_threads_apply(&threads, &list, true);
        camera_log_print_all();
        say("reread %s: %s", list_path, text_count(list.count, "camera").chars);
    } else if (result != MEDIA_END) {
        fail("%s; nothing was changed", context->message);
    }
    camera_list_free(&list);
}

/* Either may be GPURING_FOREVER. */
static int64_t sooner(int64_t a_ns, int64_t b_ns)
{
    return a_ns < 0 || (b_ns >= 0 && b_ns < a_ns) ? b_ns : a_ns;
}

static enum status watch(struct media_context *context, char **operands)
{
    int64_t wait_ns = 0;

    while (wait_readable(threads.wake_fd, wait_ns) != STATUS_END) {
        wait_ns = camera_threads_reap(&threads) ? CAMERA_TIME_TO_STOP : GPURING_FOREVER;
        if (signals_take_hangup()) {
            reread(context, operands);
            wait_ns = 0;
            continue;
        }
        if (threads.gpu_failed) {
            camera_log_print_all();
            return fail("the GPU has failed for the whole process");
        }
        if (!camera_threads_count(&threads, CAMERA_RUNNING)) {
            bool all_ended = camera_threads_count(&threads, CAMERA_ENDED) &&
                             !camera_threads_count(&threads, CAMERA_FAILED);

            return all_ended ? STATUS_END : STATUS_ERROR;
        }
        wait_ns = sooner(wait_ns, camera_log_print_due());
        if (progress_shown()) {
            camera_table_show(&threads);
            wait_ns = sooner(wait_ns, TABLE_PERIOD);
        }
    }
    return STATUS_END;
}

static enum status run(char **operands)
{
    struct camera_list list = {0};
    struct media_context context;
    struct gpu *gpu = NULL;

    if (options.source.silence_ns == 0)
        return fail_usage("--timeout must be more than 0");
    options.source.gpu_tick_ns = (int64_t)tick_ms * MILLISECOND;
    options.source.rate = options.rate;
    options.writer.ring = given_ring_options;
    raise_descriptor_limit(); /* the usual 1,024 are spent by some eighty cameras */

    enum status status = camera_threads_init(&threads, &options);
    if (!status && list_path)
        signals_keep_hangups(threads.wake_fd);
    if (!status)
        status = console_never_wait();
    if (!status)
        status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context, read_cameras(&list, &context, operands));
    if (!status)
        status = media_io_open_gpu(&context, options.source.decode, &given_ring_options, &gpu);
    options.source.gpu = gpu;
    if (!status) {
        if (!gpu)
            camera_log_no_gpu(context.message);
        fit_histories(list.count);
        camera_threads_apply(&threads, &list, false);
        status = watch(&context, operands);
    }
    camera_log_print_all(); /* closing may take long enough for a second Ctrl-C */
    bool all_stopped = camera_threads_close(&threads);
    camera_log_print_all();
    /* The streams have ended, and exit() would take the libraries away from under a thread. */
    if (!all_stopped)
        _exit(program_end(status));
    gpu_close(gpu);
    camera_list_free(&list);
    media_io_end(&context);
    return status;
}

const struct command cameras_command = {
    .name = "cameras",
    .operands = "[NAME=SOURCE]...",
    .max_operands = INT_MAX,
    .summary = "publish many cameras from one process, and keep them running",
    .details = "Publishes each SOURCE to its own ring NAME, as nv12 or p010. A source is an RTSP\n"
               "or HTTP stream, a V4L2 device or a file. A camera that is off or silent is tried\n"
               "for ever, and none waits for a reader. Put sources with passwords in a list.\n",
    .examples = "  gpuring cameras door=rtsp://10.0.0.7/main desk=/dev/video0\n"
                "  gpuring cameras --list /etc/gpuring/cameras.list --unix-group video\n"
                "  gpuring cameras a=clip.mp4 b=clip.mp4 --loop --memory host\n",
    .flags = {flags, history_flags, ring_option_flags},
    .run = run,
};
