#include "recording/recorder.h"

#include "carry/packet_frame.h"
#include "carry/ring_names.h"
#include "media/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define FLUSH_DELAY (100 * MILLISECOND) /* the longest that small frames wait for company */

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
    bool may_end; /* something was written, or a ring that was named has failed */

    int64_t epoch_offset_ns; /* fixed, so that setting the clock does not bend the pace */
    int64_t flush_ns;        /* or 0 when nothing waits to be written */
};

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
    struct timespec now;
    uint32_t count = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    recorder->epoch_offset_ns = now.tv_sec * SECOND + now.tv_nsec - now_ns();
    /* A pattern may match new names without end, so its rings must be let go. */
    for (; names[count]; count++) {
        if (ring_name_is_pattern(names[count]))
            options.linger_ns = 0;
    }

    int error = gpuring_set_new((const char *const *)names, count, &options, &recorder->set);
    recorder->set_fd = error ? error : gpuring_set_fd(recorder->set);
    if (media_check(recorder->context, recorder->set_fd))
        return MEDIA_ERROR;
    return file_series_open(&recorder->series);
}

static enum media_result write_event(struct recorder *recorder, const struct gpuring_event *event)
{
    const struct recorder_options *options = recorder->options;
    struct packet *packet = &recorder->packet;
    enum media_result result =
        packet_from_event(recorder->context, event, &recorder->stagings[event->index], packet);

    packet->time_ns = event->time_ns + recorder->epoch_offset_ns;
    if (!result)
        result = file_series_write(&recorder->series, packet);
    if (result)
        return result;

    if (event->frame) {
        options->on_frame(options->user, packet, now_ns() - event->time_ns);
    } else if (event->kind == GPURING_EVENT_CRASHED) {
        media_say(recorder->context, MEDIA_EVENT, "the producer of ring '%s' crashed or failed",
                  event->name);
        recorder->outcome->saw_crash = true;
    }
    recorder->may_end = true;
    if (!recorder->series.writer.mcap.chunk_size)
        recorder->flush_ns = 0;
    else if (!recorder->flush_ns)
        recorder->flush_ns = now_ns() + FLUSH_DELAY;
    return MEDIA_OK;
}

static enum media_result take_frame(struct recorder *recorder, const struct gpuring_event *event)
{
    int64_t interrupted_ns = recorder->context->interrupted_ns;
    bool is_too_late = interrupted_ns && event->time_ns > interrupted_ns;
    enum media_result result = is_too_late ? MEDIA_END : write_event(recorder, event);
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

    if (event->kind == GPURING_EVENT_FRAME) {
        *state = RING_AWAITED;
        return take_frame(recorder, event);
    }
    if (event->kind == GPURING_EVENT_ENDED || event->kind == GPURING_EVENT_CRASHED) {
        recorder->outcome->missed_ring |= *state == RING_FAILED;
        *state = RING_ENDED;
        return write_event(recorder, event);
    }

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

    if (recorder->flush_ns && flush_in_ns <= 0) {
        recorder->flush_ns = 0;
        return recording_flush(&recorder->series.writer);
    }

    int error = gpuring_set_next(recorder->set, 0, &event);
    if (error == -ENOSPC) {
        media_say(context, MEDIA_EVENT, "%s", gpuring_error());
        recorder->outcome->missed_ring = true;
        return MEDIA_OK;
    }
    if (error != -ETIMEDOUT)
        return error ? media_check(context, error) : take_event(recorder, &event);
    if (was_interrupted || (!recorder->options->follow && all_have_ended(recorder)))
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
    for (size_t i = 0; i < GPURING_SET_MAX_RINGS; i++) {
        outcome->missed_ring |= recorder.states[i] == RING_FAILED;
        staging_free(&recorder.stagings[i]);
    }
    if (file_series_close(&recorder.series))
        result = MEDIA_ERROR;
    outcome->frames = recorder.series.frames;
    return result;
}
