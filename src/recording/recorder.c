#include "recording/recorder.h"

#include "carry/packet_frame.h"
#include "carry/ring_names.h"
#include "media/clock.h"
#include "recording/name_map.h"
#include "recording/video_recorder.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define FLUSH_DELAY (100 * MILLISECOND) /* the longest that small frames wait for company */

/* A chunk costs some 250 bytes, so the video of a slow camera gathers for longer. */
#define VIDEO_FLUSH_DELAY SECOND
#define WORTHWHILE_VIDEO 16384

/* After an interrupt, for a ring that is still being joined, which may take starting CUDA. */
#define TIME_TO_JOIN (5 * SECOND)
#define LOOK_PERIOD (10 * MILLISECOND)

/* Without --follow, the recording ends when no ring is awaited. */
enum ring_state { RING_AWAITED, RING_ENDED, RING_GONE, RING_FAILED };

struct recorder {
    struct media_context *context;
    const struct recorder_options *options;
    struct recorder_outcome *outcome;
    struct file_series series;
    struct packet packet;

    struct gpuring_set *set;
    int set_fd;
    enum ring_state states[GPURING_SET_MAX_RINGS + 1]; /* by index; the last stays awaited */
    struct staging stagings[GPURING_SET_MAX_RINGS];
    struct tally_keeper keepers[GPURING_SET_MAX_RINGS];
    struct video_recorder video;                   /* all zero without --encoded */
    bool is_past_interrupt[GPURING_SET_MAX_RINGS]; /* so that no more of it is written */
    bool may_end; /* something was written, or a ring that was named has failed */

    int64_t flush_ns; /* or 0 when nothing waits to be written */
    int64_t gathering_since_ns;
    int64_t look_ns; /* when to look again for rings that are being joined */
};

static enum media_result write_packet(void *user, struct gpuring *ring)
{
    struct recorder *recorder = user;
    const struct recorder_options *options = recorder->options;
    int64_t time_ns = recorder->packet.time_ns;
    enum media_result result = file_series_write(&recorder->series, &recorder->packet, ring);
    int64_t now = now_ns();

    if (result)
        return result;
    options->on_packet(options->user, &recorder->packet, now - time_ns);
    recorder->may_end = true;
    if (!recorder->series.writer.mcap.chunk_size)
        recorder->gathering_since_ns = 0;
    else if (!recorder->gathering_since_ns)
        recorder->gathering_since_ns = now;
    if (!recorder->flush_ns)
        recorder->flush_ns = now + FLUSH_DELAY;
    return MEDIA_OK;
}

static enum media_result begin(struct recorder *recorder)
{
    char *const *names = recorder->options->names;
    struct gpuring_consumer_options reader = {.struct_size = sizeof reader,
                                              .role = recorder->options->lossy ? GPURING_LOSSY
                                                                               : GPURING_LOSSLESS,
                                              .max_holds = 1};
    /* Nothing here is ordered by a stream, so any driver will do. */
    struct gpuring_set_options options = {.struct_size = sizeof options,
                                          .flags = GPURING_SET_EVENTS,
                                          .ring_flags = GPURING_SYNC_STREAMS,
                                          .linger_ns = GPURING_FOREVER,
                                          .reader = &reader};
    uint32_t count = 0;

    /* A pattern may match new names without end, so its rings must be let go. */
    for (; names[count]; count++) {
        if (ring_name_is_pattern(names[count]))
            options.linger_ns = 0;
    }

    int error = gpuring_set_new((const char *const *)names, count, &options, &recorder->set);
    recorder->set_fd = error ? error : gpuring_set_fd(recorder->set);
    if (media_check(recorder->context, recorder->set_fd))
        return MEDIA_ERROR;
    if (recorder->options->encoded) {
        recorder->video =
            (struct video_recorder){recorder->context, recorder->set, &recorder->series,
                                    &recorder->packet, write_packet,  .user = recorder};
        if (video_recorder_open(&recorder->video))
            return MEDIA_ERROR;
    }
    return file_series_open(&recorder->series);
}

static enum media_result flush(struct recorder *recorder)
{
    const struct recording_writer *writer = &recorder->series.writer;
    enum media_result result = video_recorder_catch_up(&recorder->video, 0);
    int64_t now = now_ns();

    recorder->flush_ns = 0;
    if (result || !writer->mcap.chunk_size)
        return result;
    if (!writer->has_raw && writer->mcap.chunk_size < WORTHWHILE_VIDEO &&
        now + FLUSH_DELAY - recorder->gathering_since_ns < VIDEO_FLUSH_DELAY) {
        recorder->flush_ns = now + FLUSH_DELAY;
        return MEDIA_OK;
    }
    recorder->gathering_since_ns = 0;
    return file_series_flush(&recorder->series);
}

/* A frame's packet may come after its event, and is then written at the next flush. */
static enum media_result follow_video(struct recorder *recorder, const struct gpuring_event *event,
                                      bool *has_frame)
{
    if (!recorder->options->encoded)
        return MEDIA_OK;
    if (event->frame && !recorder->flush_ns)
        recorder->flush_ns = now_ns() + FLUSH_DELAY;
    return video_recorder_follow(&recorder->video, event, &recorder->keepers[event->index],
                                 has_frame);
}

static enum media_result write_event(struct recorder *recorder, const struct gpuring_event *event)
{
    struct packet *packet = &recorder->packet;
    bool is_video = false;
    enum media_result result = follow_video(recorder, event, &is_video);

    if (result || is_video)
        return result;
    result = packet_from_event(recorder->context, event, &recorder->keepers[event->index],
                               &recorder->stagings[event->index], packet);
    packet->time_ns = event->time_ns;
    if (recorder->options->encoded)
        video_recorder_pass(&recorder->video, event->index, packet);
    if (!result)
        result = write_packet(recorder, event->ring);
    if (!result && packet->ending == ENDING_CRASHED) {
        media_say(recorder->context, MEDIA_EVENT, "the producer of ring '%s' crashed or failed",
                  event->name);
        recorder->outcome->saw_crash = true;
    }
    return result;
}

struct search {
    const struct recorder *recorder;
    struct name_map settled; /* the rings that the set is in, or has failed to join */
};

static int is_unjoined(const char *ring, void *user)
{
    const struct search *search = user;
    char *const *name = search->recorder->options->names;

    while (*name && !ring_name_matches(*name, ring))
        name++;
    return *name && !name_map_find(&search->settled, ring);
}

static bool has_unjoined_ring(const struct recorder *recorder)
{
    struct search search = {.recorder = recorder};
    struct gpuring_set_info info = {.struct_size = sizeof info};

    for (uint32_t index = 0; gpuring_set_describe(recorder->set, index, &info) == 0; index++) {
        struct gpuring_status status = {.struct_size = sizeof status, .replaced = true};
        struct gpuring *ring;

        if (gpuring_set_ring(recorder->set, index, &ring) == 0) {
            gpuring_get_status(ring, &status);
            gpuring_close(ring);
        }
        if (!status.replaced || recorder->states[index] == RING_FAILED)
            name_map_add(&search.settled, info.name, 0);
    }

    bool has_any = gpuring_list(is_unjoined, &search) > 0;
    name_map_free(&search.settled);
    return has_any;
}

/* The rings that the set is in have no more frames from before the interrupt. Another still may. */
static enum media_result end_if_all_are_joined(struct recorder *recorder)
{
    int64_t now = now_ns();

    if (now < recorder->look_ns)
        return MEDIA_OK;
    recorder->look_ns = now + LOOK_PERIOD;
    if (!has_unjoined_ring(recorder))
        return MEDIA_END;
    if (now - recorder->context->interrupted_ns < TIME_TO_JOIN)
        return MEDIA_OK;
    media_say(recorder->context, MEDIA_EVENT, "a ring could not be joined in time");
    recorder->outcome->missed_ring = true;
    return MEDIA_END;
}

static enum media_result take_frame(struct recorder *recorder, const struct gpuring_event *event)
{
    int64_t interrupted_ns = recorder->context->interrupted_ns;
    bool *is_too_late = &recorder->is_past_interrupt[event->index];

    *is_too_late |= interrupted_ns && event->time_ns > interrupted_ns;

    enum media_result result =
        *is_too_late ? end_if_all_are_joined(recorder) : write_event(recorder, event);
    int error = gpuring_release(event->frame, GPURING_NO_STREAM);

    return result ? result : media_check(recorder->context, error);
}

static bool is_named(const struct recorder *recorder, const char *ring)
{
    char *const *name = recorder->options->names;

    while (*name && strcmp(*name, ring) != 0)
        name++;
    return *name && !ring_name_is_pattern(*name);
}

static enum media_result take_event(struct recorder *recorder, const struct gpuring_event *event)
{
    enum ring_state *state = &recorder->states[event->index];

    tally_keep(&recorder->keepers[event->index], recorder->set, event);
    if (event->kind == GPURING_EVENT_FRAME) {
        *state = RING_AWAITED;
        return take_frame(recorder, event);
    }
    if (event_makes_packet(event) && !recorder->is_past_interrupt[event->index]) {
        recorder->outcome->missed_ring |= *state == RING_FAILED;
        *state = RING_ENDED;

        enum media_result result = write_event(recorder, event);
        if (result || event->kind != GPURING_EVENT_LEFT)
            return result;
    }

    bool moves = event->kind == GPURING_EVENT_JOINED || event->kind == GPURING_EVENT_LEFT;
    if (moves && !recorder->is_past_interrupt[event->index] &&
        follow_video(recorder, event, &(bool){false}))
        return MEDIA_ERROR;
    if (recorder->options->encoded && event->kind == GPURING_EVENT_LEFT)
        video_recorder_leave(&recorder->video, event->index);

    /* A ring that was named is waited for, however long it is absent or silent. */
    bool named = is_named(recorder, event->name);
    if (event->kind == GPURING_EVENT_JOINED) {
        media_say(recorder->context, MEDIA_EVENT, "recording ring '%s'", event->name);
        *state = *state == RING_ENDED ? RING_ENDED : RING_AWAITED;
    } else if (event->kind == GPURING_EVENT_LEFT && !named) {
        recorder->outcome->missed_ring |= *state == RING_FAILED;
        *state = RING_GONE;
    } else if (event->kind == GPURING_EVENT_FAILED && !(named && event->error == -ETIMEDOUT)) {
        media_say(recorder->context, MEDIA_EVENT, "cannot record ring '%s' yet: %s", event->name,
                  gpuring_error());
        recorder->may_end |= named;
        *state = RING_FAILED;
    }
    staging_free(&recorder->stagings[event->index]); /* which would keep the old ring alive */
    return MEDIA_OK;
}

/* An index that the set has and that has given no event is still being joined. */
static bool all_have_ended(const struct recorder *recorder)
{
    struct gpuring_set_info info = {.struct_size = sizeof info};
    uint32_t index = 0;

    while (recorder->states[index] != RING_AWAITED)
        index++;
    return recorder->may_end && gpuring_set_describe(recorder->set, index, &info) == -ENOENT;
}

static enum media_result step(struct recorder *recorder)
{
    struct media_context *context = recorder->context;
    struct gpuring_event event = {.struct_size = sizeof event};
    bool was_interrupted = media_interrupted(context);
    int64_t flush_in_ns = recorder->flush_ns ? recorder->flush_ns - now_ns() : GPURING_FOREVER;

    if (recorder->flush_ns && flush_in_ns <= 0)
        return flush(recorder);

    int error = gpuring_set_next(recorder->set,
                                 was_interrupted && recorder->look_ns ? LOOK_PERIOD : 0, &event);
    if (error == -ENOSPC) {
        media_say(context, MEDIA_EVENT, "%s", gpuring_error());
        recorder->outcome->missed_ring = true;
        return MEDIA_OK;
    }
    if (error != -ETIMEDOUT)
        return error ? media_check(context, error) : take_event(recorder, &event);
    if (was_interrupted)
        return end_if_all_are_joined(recorder);
    if (!recorder->options->follow && all_have_ended(recorder))
        return MEDIA_END;
    if (!recorder->may_end)
        media_say(context, MEDIA_WAITING, "waiting for a frame");
    media_wait(context, recorder->set_fd, POLLIN, flush_in_ns);
    return MEDIA_OK;
}

enum media_result recorder_run(struct media_context *context,
                               const struct recorder_options *options,
                               struct recorder_outcome *outcome)
{
    struct recorder recorder = {.context = context,
                                .options = options,
                                .outcome = outcome,
                                .series = {.context = context, .options = &options->files}};

    *outcome = (struct recorder_outcome){0};
    enum media_result result = begin(&recorder);
    while (!result)
        result = step(&recorder);

    /* The rings go first, so that no producer waits while the index is written. */
    gpuring_set_free(recorder.set);
    if (result == MEDIA_END && options->encoded && video_recorder_finish(&recorder.video))
        result = MEDIA_ERROR;
    video_recorder_close(&recorder.video);
    for (size_t i = 0; i < GPURING_SET_MAX_RINGS; i++) {
        outcome->missed_ring |= recorder.states[i] == RING_FAILED;
        staging_free(&recorder.stagings[i]);
    }
    if (file_series_close(&recorder.series, result != MEDIA_END))
        result = MEDIA_ERROR;
    outcome->frames = recorder.series.frames;
    return result;
}
