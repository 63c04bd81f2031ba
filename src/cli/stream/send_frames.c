#include "stream/send_frames.h"

#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/signals.h"

static void count_published(void *stats, size_t size, int64_t latency_ns)
{
    stats_frame(stats, size, latency_ns);
}

static void count_dropped(void *stats)
{
    ((struct stats *)stats)->skipped++;
}

static enum status run_feed(struct media_context *context, const struct feed_options *options,
                            struct stats *stats)
{
    struct feed feed;
    enum status status = check_media(context, feed_init(&feed, context, options));

    if (!status && options->reconnect && !feed.options.reconnect)
        status = fail_usage("--reconnect needs a camera or a URL");
    if (!status) {
        signals_watch_feed(&feed);
        status = check_media(context, feed_run(&feed));
        signals_watch_feed(NULL);
    }

    struct feed_status ending = feed_get_status(&feed);
    stats->dropped = ending.dropped - stats->skipped;
    if (ending.unread && !options->writer.consumers && stats->frames && exit_code(status) == 0 &&
        !stop_requested)
        say("nobody is reading: --wait-consumers waits for readers, and 'gpuring hold' keeps the "
            "newest frame for later ones");
    feed_close(&feed);
    return status;
}

enum status send_frames(struct feed_options options, struct stats *stats)
{
    struct media_context context;
    struct gpu *gpu;
    enum status status = media_io_begin(&context);

    if (status)
        return status;
    stats->verb = "sent";
    /* Without a terminal, an idle process never wakes. */
    options.writer.progress_ns = progress_shown() ? SECOND : 0;
    options.on_publish = count_published;
    options.on_drop = count_dropped;
    options.user = stats;
    status = media_io_open_gpu(&context, options.source.decode, &options.writer.ring, &gpu);
    options.source.gpu = gpu;
    if (!status)
        status = run_feed(&context, &options, stats);
    gpu_close(gpu);
    media_io_end(&context);
    return status;
}
