#include "media/feed.h"

#include "media/clock.h"
#include "media/text.h"
#include "media/url.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* From the start of one attempt to connect to the start of the next. */
#define FIRST_BACK_OFF (250 * MILLISECOND)
#define LONGEST_BACK_OFF (2 * SECOND)
#define STEADY_CONNECTION (10 * SECOND) /* after which the back-off starts afresh */

/* After each timeout, a camera gets this many times as long, up to a limit. */
#define PATIENCE_GROWTH 3
#define LONGEST_PATIENCE (60 * SECOND)

#define RATE_PERIOD SECOND
#define LONGEST_GAP 1e7 /* frames */
#define LIKELY_FRAME_SIZE (1920 * 1080 * 3 / 2)

/* Whoever moves a feed out of IN_SOURCE has its writer, and the ring's side of its history. */
enum feed_place { WITH_WRITER, IN_SOURCE, ABANDONED, FINISHED };

bool names_device(const char *path)
{
    struct stat info;

    /* An unplugged camera has no device file. */
    return stat(path, &info) == 0 ? S_ISCHR(info.st_mode) : strncmp(path, "/dev/", 5) == 0;
}

static bool may_come_back(const char *path)
{
    return path && (is_url(path) || names_device(path));
}

enum media_result feed_init(struct feed *feed, struct media_context *context,
                            const struct feed_options *options)
{
    *feed = (struct feed){
        .context = context,
        .options = *options,
        .writer = {.context = context,
                   .options = &feed->options.writer,
                   .source_gpu = options->source.gpu},
        .status.source = {.struct_size = sizeof feed->status.source,
                          .state = GPURING_SOURCE_CONNECTING},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    feed->shown = feed->status;
    history_init(&feed->history, context, &options->history);
    feed->options.source.history = &feed->history;
    feed->options.reconnect &= may_come_back(options->source.path);
    feed->options.source.asks_again = feed->options.reconnect;
    return ring_options_check(context, &options->writer.ring);
}

void feed_close(struct feed *feed)
{
    history_close(&feed->history);
    ring_writer_leave(&feed->writer, false);
    gpu_close(feed->ring_gpu);
    pthread_mutex_destroy(&feed->lock);
}

void feed_interrupt(struct feed *feed)
{
    media_interrupt(feed->context);
    ring_writer_interrupt(&feed->writer);
}

void feed_fail(struct feed *feed)
{
    feed->must_fail = true; /* partner: end_stream() */
}

static void end_stream(struct feed *feed, bool failed)
{
    history_leave_ring(&feed->history);
    ring_writer_leave(&feed->writer, failed || feed->must_fail); /* partner: feed_fail() */
}

void feed_abandon(struct feed *feed)
{
    /* Partner: the store in enter_source(). */
    if (atomic_compare_exchange_strong(&feed->place, &(int){IN_SOURCE}, ABANDONED))
        end_stream(feed, false);
}

bool feed_has_left_ring(struct feed *feed)
{
    return feed->place >= ABANDONED; /* partner: the store in leave_ring() */
}

static void enter_source(struct feed *feed)
{
    feed->place = IN_SOURCE; /* partner: feed_abandon() */
}

static enum media_result leave_source(struct feed *feed, enum media_result result)
{
    bool kept = atomic_compare_exchange_strong(&feed->place, &(int){IN_SOURCE}, WITH_WRITER);

    return kept ? result : MEDIA_END;
}

struct feed_status feed_get_status(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    struct feed_status status = feed->shown;
    pthread_mutex_unlock(&feed->lock);
    return status;
}

static void show_status(struct feed *feed)
{
    feed->status.published = feed->writer.published;
    pthread_mutex_lock(&feed->lock);
    feed->shown = feed->status;
    pthread_mutex_unlock(&feed->lock);
    if (feed->writer.ring && (feed->options.writer.owns_name || feed->status.source.decoder))
        gpuring_producer_set_source(feed->writer.producer, &feed->status.source);
}

void feed_join_ring(struct feed *feed, bool takes_over)
{
    /* What fails here is tried again, and reported, later. */
    if (takes_over)
        ring_writer_take_over(&feed->writer);
    else
        ring_writer_join(&feed->writer, 0);
    show_status(feed);
}

static void show_retrying(struct feed *feed)
{
    feed->status.source.state = GPURING_SOURCE_RETRYING;
    feed->status.source.rate = 0;
    show_status(feed);
}

/* == One frame == */

/* A file is not opened again as a camera is, so it keeps its frame until the ring can be had. */
static enum media_result make_room(struct feed *feed)
{
    bool persists = feed->options.writer.owns_name && !feed->options.reconnect;

    for (bool first = true;; first = false) {
        enum media_result result = ring_writer_make_room(&feed->writer, &feed->source.picture);

        if (result != MEDIA_TIMEOUT || !persists)
            return result;
        if (first)
            media_say(feed->context, MEDIA_EVENT, "retrying: %s", feed->context->message);
        show_retrying(feed);
        if (media_sleep(feed->context, FIRST_BACK_OFF))
            return MEDIA_END;
    }
}

/* Does all that can be done before the frame is due. */
static enum media_result load(struct feed *feed)
{
    struct picture *picture = &feed->source.picture;
    bool may_replace = feed->options.writer.ring.replace || feed->options.writer.owns_name;
    enum media_result result = MEDIA_OK;

    /* Replacing a ring destroys its frames, so first make sure of a whole one to put there. */
    if (may_replace && !gpu_of_picture(picture) &&
        picture->size > feed->writer.memory.max_slot_size)
        result = source_read_ahead(&feed->source);
    if (!result)
        result = make_room(feed);
    if (result || ring_writer_shares_gpu(&feed->writer, picture))
        return result;
    result = ring_writer_lend_buffer(&feed->writer, picture);
    return result ? result : source_read(&feed->source);
}

static double declared_rate(const struct feed *feed)
{
    const struct gpuring_image *image = &feed->source.picture.desc.image;

    return image->rate_num ? (double)image->rate_num / image->rate_den : 0;
}

/* Gives false for a frame that a live source has too many. */
static bool thin(struct feed *feed)
{
    int64_t time_ns = feed->source.facts.source_time_ns;
    struct ratio rate = feed->options.rate;

    if (!feed->source.live || !rate.num)
        return true;
    if (declared_rate(feed) > (double)rate.num / rate.den) {
        feed->source.picture.desc.image.rate_num = rate.num;
        feed->source.picture.desc.image.rate_den = rate.den;
    }
    return thinning_keeps(&feed->thinning, rate, time_ns == GPURING_NO_TIME ? now_ns() : time_ns);
}

static enum media_result keep_pace(struct feed *feed)
{
    struct ratio rate = feed->options.rate;
    int64_t now = now_ns();
    int64_t due = now;

    if (!feed->source.live && rate.num)
        due = pace_at_rate(&feed->pace, rate, now);
    else if (!feed->source.live && feed->options.realtime)
        due = pace_by_time(&feed->pace, feed->source.facts.source_time_ns, now);
    if (due > now)
        return media_sleep(feed->context, due - now);
    return media_interrupted(feed->context) ? MEDIA_END : MEDIA_OK;
}

/* The CPU decodes a paced frame ahead of its time. The GPU is quick enough not to, so that decoding
 * and copying share one turn on the GPU, and nothing has to wait for the copy before. */
static enum media_result wait_to_decode(struct feed *feed)
{
    int64_t early_ns = feed->pace.next_ns - now_ns();

    return gpu_of_picture(&feed->source.picture) && early_ns > 0
               ? media_sleep(feed->context, early_ns)
               : MEDIA_OK;
}

static struct frame_moments moments_of_frame(const struct feed *feed)
{
    int64_t now = now_ns();

    return feed->source.moments.due_ns ? feed->source.moments : (struct frame_moments){now, now};
}

/* Carries numbers and times over an outage, as if the frames of it had been lost on the way. */
static void span_outage(struct feed *feed, const struct picture_facts *next)
{
    const struct picture_facts *last = &feed->last;
    struct frame_moments moments = moments_of_frame(feed);
    int64_t outage_ns = MAX(moments.timed_ns - feed->last_moments.timed_ns, 1);
    double seconds = (double)(moments.due_ns - feed->last_moments.due_ns) / 1e9;
    double frames = seconds * feed->usual_rate - 0.5;
    uint64_t gap = (uint64_t)(frames < 1 ? 1 : frames > LONGEST_GAP ? LONGEST_GAP : frames);

    feed->missed = gap;
    feed->number_offset = last->source_number + 1 + gap - next->source_number;
    if (last->source_time_ns != GPURING_NO_TIME && next->source_time_ns != GPURING_NO_TIME)
        feed->time_offset_ns =
            (uint64_t)last->source_time_ns + (uint64_t)outage_ns - (uint64_t)next->source_time_ns;
    feed->status.source.reconnections++;
}

static const char *how_decoded(const struct gpuring_source_info *info)
{
    if (info->decoder != GPURING_DECODER_GPU)
        return info->decoder ? ", decoded on the CPU" : "";
    return info->decoder_api == GPURING_DECODER_API_VULKAN ? ", decoded on the GPU through Vulkan"
                                                           : ", decoded on the GPU through CUDA";
}

static void note_picture(struct feed *feed)
{
    const struct gpuring_desc *desc = &feed->source.picture.desc;
    struct gpuring_source_info *info = &feed->status.source;
    uint32_t decoder = feed->source.decoded_by;
    bool changed = info->state != GPURING_SOURCE_RUNNING || info->decoder != decoder ||
                   info->decoder_api != feed->source.decoder_api ||
                   info->width != desc->image.width || info->height != desc->image.height;

    if (info->state != GPURING_SOURCE_RUNNING) {
        feed->rate_since_ns = now_ns();
        feed->rate_since_due_ns = moments_of_frame(feed).due_ns;
        feed->rate_since_taken = feed->taken + 1;
        if (!feed->usual_rate)
            feed->usual_rate = declared_rate(feed);
    }
    info->state = GPURING_SOURCE_RUNNING;
    info->decoder = decoder;
    info->decoder_api = feed->source.decoder_api;
    info->width = desc->image.width;
    info->height = desc->image.height;
    if (changed && (feed->options.reconnect || feed->options.writer.owns_name))
        media_say(feed->context, MEDIA_EVENT, "running: %s%s", text_desc(desc, 0).chars,
                  how_decoded(info));
}

static void count_frame(struct feed *feed)
{
    int64_t now = now_ns(), elapsed_ns = now - feed->rate_since_ns;

    feed->taken++;
    feed->last_moments = moments_of_frame(feed);
    if (elapsed_ns >= RATE_PERIOD) {
        double frames = (double)(feed->taken - feed->rate_since_taken);
        int64_t due_elapsed_ns = feed->last_moments.due_ns - feed->rate_since_due_ns;

        feed->status.source.rate = frames * 1e9 / (double)elapsed_ns;
        if (due_elapsed_ns >= RATE_PERIOD / 2)
            feed->usual_rate = frames * 1e9 / (double)due_elapsed_ns;
        feed->rate_since_ns = now;
        feed->rate_since_due_ns = feed->last_moments.due_ns;
        feed->rate_since_taken = feed->taken;
    }
    show_status(feed);
}

static void report_missed(struct feed *feed)
{
    if (feed->missed && feed->writer.ring)
        gpuring_producer_drop_many(feed->writer.producer, feed->missed);
    feed->status.dropped += feed->missed;
    feed->missed = 0;
}

static void carry_on_counting(struct feed *feed)
{
    struct picture_facts *facts = &feed->source.facts;

    facts->source_number += feed->number_offset;
    if (facts->source_time_ns != GPURING_NO_TIME)
        facts->source_time_ns = (int64_t)((uint64_t)facts->source_time_ns + feed->time_offset_ns);
}

static void add_to_history(struct feed *feed, bool published)
{
    const struct source *source = &feed->source;
    struct gpuring_packet frame = {.flags = source->facts.damaged ? GPURING_PACKET_DAMAGED : 0,
                                   .capture_clock = source->facts.capture_clock,
                                   .capture_time_ns = source->facts.capture_time_ns,
                                   .source_time_ns = source->facts.source_time_ns,
                                   .source_number = source->facts.source_number,
                                   .publish_time_ns = now_ns(),
                                   .image = source->picture.desc.image};

    if (published) {
        gpuring_producer_last_id(feed->writer.producer, &frame.id);
        frame.dropped = feed->status.dropped - feed->dropped_before;
        feed->dropped_before = feed->status.dropped;
    }
    history_add_picture(&feed->history, source->packet, &frame);
}

static enum media_result publish(struct feed *feed)
{
    const struct feed_options *options = &feed->options;
    const struct picture *picture = &feed->source.picture;
    struct picture_facts *facts = &feed->source.facts;
    uint64_t stamp = options->stamp ? options->stamp(picture) : 0;
    int64_t ready_ns = now_ns();
    bool dropped;

    if (options->reconnect && feed->taken && feed->status.source.state != GPURING_SOURCE_RUNNING)
        span_outage(feed, facts);
    note_picture(feed);
    report_missed(feed);

    carry_on_counting(feed);
    history_follow_ring(&feed->history, feed->writer.ring, feed->writer.ring_id);
    enum media_result result = ring_writer_publish(&feed->writer, picture, facts,
                                                   options->stamp ? &stamp : NULL, &dropped);
    if (result)
        return result;
    feed->last = *facts;
    feed->status.dropped += dropped;
    add_to_history(feed, !dropped);
    count_frame(feed);
    if (dropped && options->on_drop)
        options->on_drop(options->user);
    if (!dropped && options->on_publish)
        options->on_publish(options->user, picture->size, now_ns() - ready_ns);
    return MEDIA_OK;
}

static enum media_result take_frame(struct feed *feed)
{
    struct source *source = &feed->source;
    enum media_result result = wait_to_decode(feed);

    if (result)
        return result;
    enter_source(feed);
    result = leave_source(feed, source_next(source));
    if (result)
        return result;

    feed->missed += source->missed;
    if (!thin(feed)) {
        carry_on_counting(feed);
        add_to_history(feed, false);
        return MEDIA_OK;
    }
    result = load(feed);
    if (!result)
        result = keep_pace(feed);
    return result ? result : publish(feed);
}

/* == Connections == */

static bool has_enough(const struct feed *feed)
{
    return feed->options.count && feed->taken >= feed->options.count;
}

/* Other live streams come in bursts, which a reader that keeps up on average must not lose. */
static bool cannot_wait(const struct feed *feed)
{
    const struct source *source = &feed->source;

    return !feed->options.backpressure &&
           (source->is_camera || (source->live && feed->options.writer.drop));
}

/* If that GPU cannot be opened, pictures reach it through host memory. */
static void decode_on_rings_gpu(struct feed *feed)
{
    struct ring_writer *writer = &feed->writer;
    struct gpu *gpu;

    if (!writer->source_gpu || !writer->ring || writer->memory.kind != GPURING_MEMORY_DEVICE ||
        feed->ring_gpu || gpu_holds(writer->source_gpu, &writer->memory) ||
        gpu_open_like(feed->context, writer->source_gpu, &writer->memory, &gpu))
        return;
    writer->source_gpu = feed->options.source.gpu = feed->ring_gpu = gpu;
}

/* Close the source whatever the result. */
static enum media_result run_connection(struct feed *feed)
{
    feed->writer.error = 0;
    feed->thinning = (struct thinning){0};
    decode_on_rings_gpu(feed);
    enter_source(feed);
    enum media_result result =
        leave_source(feed, source_open(&feed->source, feed->context, &feed->options.source));

    if (!result && cannot_wait(feed))
        feed->options.writer.live = true;
    while (!result)
        result = has_enough(feed) ? MEDIA_END : take_frame(feed);
    if (feed->place != ABANDONED)
        history_end_stream(&feed->history);
    if (result != MEDIA_END || !feed->options.reconnect || has_enough(feed) ||
        media_interrupted(feed->context))
        return result;
    if (feed->source.live)
        return media_fail(feed->context, "the stream has ended");
    if (feed->source.next_number == 1)
        return media_fail(feed->context, "it gave only one picture");
    return result;
}

static void grow_patience(struct feed *feed)
{
    int64_t patience_ns = MIN(feed->source.waited_ns, LONGEST_PATIENCE) * PATIENCE_GROWTH;

    feed->options.source.patience_ns =
        MAX(feed->options.source.patience_ns, MIN(patience_ns, LONGEST_PATIENCE));
}

static bool may_retry(const struct feed *feed, enum media_result result)
{
    if (!feed->options.reconnect || result == MEDIA_END || result == MEDIA_USAGE ||
        gpu_has_failed(feed->writer.source_gpu))
        return false;

    int error = feed->writer.error;
    if (error == -EBUSY && !feed->taken)
        return false; /* the name is another camera's */
    return !error || (feed->options.writer.owns_name && error != -EINVAL && error != -EIO &&
                      error != -ENODEV);
}

/* Keeps the ring, or finds one, for readers to wait in and for stat to show. */
static enum media_result tend_ring(struct feed *feed)
{
    struct ring_writer *writer = &feed->writer;
    enum media_result result = ring_writer_check(writer);

    if (!feed->options.writer.owns_name)
        return result;
    if (writer->error == -ESTALE) {
        history_leave_ring(&feed->history);
        ring_writer_leave(writer, false);
        feed->options.writer.ring.replace = false; /* or two would take turns for ever */
    }
    if (!writer->ring)
        result = ring_writer_join(writer, LIKELY_FRAME_SIZE);
    return may_retry(feed, result) ? MEDIA_OK : result;
}

static enum media_result run_connections(struct feed *feed)
{
    struct gpuring_source_info *info = &feed->status.source;
    char reason[sizeof feed->context->message] = "";
    int64_t back_off_ns = FIRST_BACK_OFF;

    for (;;) {
        int64_t began_ns = now_ns();
        enum media_result result = run_connection(feed);

        if (media_interrupted(feed->context) && feed->options.reconnect)
            return MEDIA_END;
        if (!may_retry(feed, result))
            return result;
        if (info->state == GPURING_SOURCE_RUNNING || strcmp(reason, feed->context->message) != 0) {
            memcpy(reason, feed->context->message, sizeof reason);
            media_say(feed->context, MEDIA_EVENT, "retrying: %s", reason);
        }
        if (info->state == GPURING_SOURCE_RUNNING && now_ns() - began_ns > STEADY_CONNECTION)
            back_off_ns = FIRST_BACK_OFF;
        grow_patience(feed);

        enter_source(feed);
        source_close(&feed->source);
        if (leave_source(feed, MEDIA_OK))
            return MEDIA_END;
        result = tend_ring(feed);
        show_retrying(feed);
        if (!result)
            result = media_sleep(feed->context, began_ns + back_off_ns - now_ns());
        if (result)
            return result;
        back_off_ns = 2 * back_off_ns < LONGEST_BACK_OFF ? 2 * back_off_ns : LONGEST_BACK_OFF;
    }
}

static void leave_ring(struct feed *feed, bool failed)
{
    struct gpuring_status ring = {.struct_size = sizeof ring};

    feed->status.unread =
        feed->writer.ring && gpuring_get_status(feed->writer.ring, &ring) == 0 && !ring.consumers;
    feed->status.gpu_failed = feed->writer.error == -EIO || gpu_has_failed(feed->writer.source_gpu);
    feed->status.source.rate = 0;
    report_missed(feed);
    end_stream(feed, failed);
    show_status(feed);
    feed->place = FINISHED; /* partner: feed_has_left_ring() */
}

enum media_result feed_run(struct feed *feed)
{
    enum media_result result = run_connections(feed);

    if (feed->place == ABANDONED)
        result = MEDIA_END;
    else
        leave_ring(feed, result != MEDIA_END);
    /* This comes last, since the GPU takes seconds to close a hundred decoders. */
    source_close(&feed->source);
    return result;
}
