/* A set of rings (gpuring_set.h) would find and follow them, but it gives no ending in its place
 * among the frames, and has no lossy mode that keeps their order. */
#include "recording/recorder.h"

#include "carry/recorded_ring.h"
#include "carry/ring_names.h"
#include "media/clock.h"
#include "recording/format.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SEARCH_PERIOD (100 * MILLISECOND)
#define FLUSH_DELAY (100 * MILLISECOND) /* the longest that small frames wait for company */
#define NEVER INT64_MAX

struct recorder {
    struct media_context *context;
    const struct recorder_options *options;
    struct recorder_outcome *outcome;
    struct file_series series;
    struct packet packet;

    struct recorded_ring rings[RECORDING_MAX_RINGS];
    size_t count;
    bool has_begun, is_full;
    int opened_fd;

    int64_t epoch_offset_ns; /* fixed, so that setting the clock does not bend the pace */
    int64_t search_ns, flush_ns;
};

/* Gives NULL when there is no room. */
static struct recorded_ring *find_ring(struct recorder *recorder, const char *name)
{
    struct recorded_ring *ring = recorder->rings;

    for (; ring < recorder->rings + recorder->count; ring++) {
        if (strcmp(ring->name, name) == 0)
            return ring;
    }
    if (recorder->count == RECORDING_MAX_RINGS)
        return NULL;
    recorder->count++;
    ring->context = recorder->context;
    ring->role = recorder->options->lossy ? GPURING_LOSSY : GPURING_LOSSLESS;
    ring->verb = "record";
    ring->is_new = true;
    ring->opened_fd = recorder->opened_fd;
    snprintf(ring->name, sizeof ring->name, "%s", name);
    return ring;
}

static int note_ring(const char *name, void *user)
{
    struct recorder *recorder = user;

    if (!ring_names_match(recorder->options->names, name))
        return MEDIA_OK;

    struct recorded_ring *ring = find_ring(recorder, name);
    if (!ring && !recorder->is_full) {
        media_say(recorder->context, MEDIA_EVENT,
                  "leaving out ring '%s' and any others beyond the limit of %d", name,
                  RECORDING_MAX_RINGS);
        recorder->is_full = recorder->outcome->missed_ring = true;
    }
    if (!ring || ring->state != RECORDED_ABSENT)
        return MEDIA_OK;
    ring->is_new &= recorder->has_begun;
    return recorded_ring_join(ring);
}

static enum media_result search(struct recorder *recorder)
{
    int result = gpuring_list(note_ring, recorder);

    return result < 0 ? media_check(recorder->context, result) : (enum media_result)result;
}

static enum media_result begin(struct recorder *recorder)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    recorder->epoch_offset_ns = now.tv_sec * SECOND + now.tv_nsec - now_ns();
    recorder->search_ns = recorder->flush_ns = NEVER;
    if (ring_names_check(recorder->context, recorder->options->names))
        return MEDIA_ERROR;
    for (char *const *name = recorder->options->names; *name; name++) {
        if (ring_name_is_pattern(*name)) {
            recorder->search_ns = now_ns() + SEARCH_PERIOD;
            continue;
        }

        struct recorded_ring *ring = find_ring(recorder, *name);
        if (!ring)
            return media_fail_usage(recorder->context, "there are more than %d rings",
                                    RECORDING_MAX_RINGS);
        ring->is_named = true;
    }

    enum media_result result = search(recorder);
    recorder->has_begun = true;
    for (size_t i = 0; !result && i < recorder->count; i++) {
        if (recorder->rings[i].state == RECORDED_ABSENT)
            result = recorded_ring_join(&recorder->rings[i]);
    }
    return result ? result : file_series_open(&recorder->series);
}

/* A ring that had nothing may since have got a frame that is older than one found after it, so
 * this looks until a whole round finds nothing new. */
static enum media_result find_oldest(struct recorder *recorder, struct recorded_ring **oldest)
{
    for (bool found = true; found;) {
        found = false;
        *oldest = NULL;
        for (size_t i = 0; i < recorder->count; i++) {
            struct recorded_ring *ring = &recorder->rings[i];
            bool had_next = ring->has_next;

            if (recorded_ring_look(ring))
                return MEDIA_ERROR;
            found |= ring->has_next && !had_next;
            if (ring->has_next && (!*oldest || ring->next_time_ns < (*oldest)->next_time_ns))
                *oldest = ring;
        }
    }
    return MEDIA_OK;
}

static enum media_result write_next(struct recorder *recorder, struct recorded_ring *ring)
{
    const struct recorder_options *options = recorder->options;
    struct packet *packet = &recorder->packet;
    enum media_result result = recorded_ring_describe(ring, packet);

    packet->time_ns = ring->next_time_ns + recorder->epoch_offset_ns;
    if (!result)
        result = file_series_write(&recorder->series, packet);
    if (result)
        return result;

    if (packet->kind == PACKET_FRAME) {
        options->on_frame(options->user, packet, now_ns() - ring->next_time_ns);
    } else if (packet->ending == ENDING_CRASHED) {
        media_say(recorder->context, MEDIA_EVENT, "the producer of ring '%s' crashed or failed",
                  ring->name);
        recorder->outcome->saw_crash = true;
    }
    if (!recorder->series.writer.mcap.chunk_size)
        recorder->flush_ns = NEVER;
    else if (recorder->flush_ns == NEVER)
        recorder->flush_ns = now_ns() + FLUSH_DELAY;
    return recorded_ring_advance(ring);
}

static bool all_have_ended(const struct recorder *recorder)
{
    bool has_read = false;

    for (const struct recorded_ring *ring = recorder->rings;
         ring < recorder->rings + recorder->count; ring++) {
        if (ring->state == RECORDED_READING
                ? !ring->has_ended
                : ring->state == RECORDED_JOINING && !ring->has_failed_to_join)
            return false;
        has_read |= ring->state == RECORDED_READING;
    }
    return has_read;
}

static enum media_result wait_for_work(struct recorder *recorder)
{
    struct pollfd watches[2 + RECORDING_MAX_RINGS] = {
        {.fd = recorder->context->interrupt_fd, .events = POLLIN},
        {.fd = recorder->opened_fd, .events = POLLIN}};
    int64_t due_ns =
        recorder->search_ns < recorder->flush_ns ? recorder->search_ns : recorder->flush_ns;
    nfds_t count = 2;
    eventfd_t joins;

    for (size_t i = 0; i < recorder->count; i++) {
        if (recorder->rings[i].state != RECORDED_READING)
            continue;

        int fd = gpuring_consumer_fd(recorder->rings[i].consumer);
        if (fd < 0)
            return media_check(recorder->context, fd);
        watches[count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
    if (count == 2)
        media_say(recorder->context, MEDIA_WAITING, "waiting for a ring");

    int64_t left_ms = (due_ns - now_ns()) / MILLISECOND + 1;
    poll(watches, count, due_ns == NEVER ? -1 : left_ms > 0 ? (int)left_ms : 0);
    eventfd_read(recorder->opened_fd, &joins);
    return MEDIA_OK;
}

static enum media_result do_what_is_due(struct recorder *recorder)
{
    int64_t now = now_ns();

    if (now >= recorder->flush_ns) {
        recorder->flush_ns = NEVER;
        return recording_flush(&recorder->series.writer);
    }
    if (now < recorder->search_ns)
        return MEDIA_OK;

    enum media_result result = search(recorder);
    recorder->search_ns = now_ns() + SEARCH_PERIOD;
    return result;
}

static enum media_result step(struct recorder *recorder)
{
    int64_t interrupted_ns = recorder->context->interrupted_ns;
    enum media_result result = do_what_is_due(recorder);
    struct recorded_ring *ring;

    if (!result)
        result = find_oldest(recorder, &ring);
    if (result)
        return result;
    if (interrupted_ns && (!ring || ring->next_time_ns > interrupted_ns))
        return MEDIA_END;
    if (ring)
        return write_next(recorder, ring);
    return !recorder->options->follow && all_have_ended(recorder) ? MEDIA_END
                                                                  : wait_for_work(recorder);
}

enum media_result recorder_run(struct media_context *context,
                               const struct recorder_options *options,
                               struct recorder_outcome *outcome)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);

    *outcome = (struct recorder_outcome){0};
    if (!recorder)
        return media_fail(context, "out of memory");
    recorder->context = recorder->series.context = context;
    recorder->options = options;
    recorder->series.options = &options->files;
    recorder->outcome = outcome;
    recorder->opened_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    enum media_result result =
        recorder->opened_fd < 0 ? media_fail(context, "cannot make an eventfd: %s", strerror(errno))
                                : begin(recorder);
    while (!result)
        result = step(recorder);

    /* The rings go first, so that no producer waits while the index is written. */
    for (size_t i = 0; i < recorder->count; i++) {
        outcome->missed_ring |= recorder->rings[i].has_failed_to_join;
        recorded_ring_leave(&recorder->rings[i]);
    }
    if (file_series_close(&recorder->series))
        result = MEDIA_ERROR;
    outcome->frames = recorder->series.frames;
    close(recorder->opened_fd);
    free(recorder);
    return result;
}
