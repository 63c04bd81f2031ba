#include "recording/video_recorder.h"

#include "carry/video_tap.h"
#include "media/clock.h"

#include <stdlib.h>
#include <sys/param.h>

#define TIME_FOR_PACKET (2 * MILLISECOND) /* after its frame, before other rings get their turn */
#define TIME_FOR_LAST_PACKETS SECOND      /* which B-frames hold up */
#define BACKLOG (20 * MILLISECOND) /* an older event may lie among frames that were skipped */

struct recorded_video {
    struct video_tap tap;
    struct gpuring *ring; /* which says who may read the files */
    uint64_t file;        /* the last that has any of it */
};

static void close_video(struct recorded_video *video)
{
    video_tap_close(&video->tap);
    gpuring_close(video->ring);
    video->ring = NULL;
}

/* Writes the packet that is due, after those that it needs and that this file lacks. */
static enum media_result write_video(struct video_recorder *recorder, struct recorded_video *video)
{
    struct video_tap *tap = &video->tap;
    struct file_series *series = recorder->series;
    int64_t time_ns = tap->next.publish_time_ns;
    uint64_t size = video->file == series->files ? tap->next.size : tap->kept.size + tap->next.size;
    enum media_result result = video_tap_take(tap, recorder->packet);

    if (result || !tap->has_carried)
        return result;
    result = file_series_prepare(series, time_ns, size);
    if (video->file != series->files) {
        video_tap_rewind(tap);
        file_series_pass_time(series, time_ns);
    }
    video->file = series->files;
    while (!result && video_tap_give(tap, recorder->packet))
        result = recorder->write(recorder->user, video->ring);
    return result;
}

static enum media_result write_due_video(struct video_recorder *recorder,
                                         struct recorded_video *video, int64_t deadline_ns)
{
    enum media_result result = MEDIA_OK;

    while (!result && video_tap_is_due(&video->tap, 0, deadline_ns))
        result = write_video(recorder, video);
    return result;
}

enum media_result video_recorder_catch_up(struct video_recorder *recorder, int64_t until_ns)
{
    enum media_result result = MEDIA_OK;
    struct recorded_video *earliest;

    do {
        earliest = NULL;
        for (uint32_t i = 0; i < recorder->count; i++) {
            struct video_tap *tap = &recorder->videos[i].tap;

            if (video_tap_is_live(tap) && video_tap_is_due(tap, until_ns, 0) &&
                (!earliest || tap->next.publish_time_ns < earliest->tap.next.publish_time_ns))
                earliest = &recorder->videos[i];
        }
    } while (earliest && !(result = write_video(recorder, earliest)));
    return result;
}

enum media_result video_recorder_follow(struct video_recorder *recorder,
                                        const struct gpuring_event *event,
                                        const struct tally_keeper *keeper, bool *has_frame)
{
    struct recorded_video *video = &recorder->videos[event->index];
    struct video_tap *tap = &video->tap;
    int64_t now = now_ns();
    int64_t wait_ns = !event->frame ? TIME_FOR_LAST_PACKETS : tap->reorders ? 0 : TIME_FOR_PACKET;
    enum media_result result = MEDIA_OK;

    tap->context = recorder->context;
    recorder->count = MAX(recorder->count, event->index + 1);
    if (event->kind == GPURING_EVENT_JOINED)
        result = write_due_video(recorder, video, now + wait_ns);
    else if (now - event->time_ns > BACKLOG)
        result = video_recorder_catch_up(recorder, event->time_ns);
    if (!result && event->kind == GPURING_EVENT_JOINED) {
        close_video(video);
        result = media_check(recorder->context,
                             gpuring_set_ring(recorder->set, event->index, &video->ring));
    }
    if (!result)
        result = video_tap_note(tap, event, keeper);
    if (!result)
        result = write_due_video(recorder, video, now_ns() + wait_ns);
    *has_frame = event->frame && video_tap_has_frame(tap);
    return result;
}

enum media_result video_recorder_finish(struct video_recorder *recorder)
{
    int64_t end_ns = recorder->context->interrupted_ns;
    int64_t deadline_ns = now_ns() + TIME_FOR_LAST_PACKETS;

    for (uint32_t i = 0; i < recorder->count; i++)
        recorder->videos[i].tap.end_ns = end_ns;

    enum media_result result = video_recorder_catch_up(recorder, end_ns);
    for (uint32_t i = 0; !result && i < recorder->count; i++)
        result = write_due_video(recorder, &recorder->videos[i], deadline_ns);
    return result;
}

void video_recorder_pass(struct video_recorder *recorder, uint32_t index, struct packet *packet)
{
    video_tap_pass(&recorder->videos[index].tap, packet);
}

void video_recorder_leave(struct video_recorder *recorder, uint32_t index)
{
    close_video(&recorder->videos[index]);
}

enum media_result video_recorder_open(struct video_recorder *recorder)
{
    recorder->videos = calloc(GPURING_SET_MAX_RINGS, sizeof *recorder->videos);
    return recorder->videos ? MEDIA_OK : media_fail(recorder->context, "out of memory");
}

void video_recorder_close(struct video_recorder *recorder)
{
    for (uint32_t i = 0; i < recorder->count; i++)
        close_video(&recorder->videos[i]);
    free(recorder->videos);
}
