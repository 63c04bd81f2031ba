/* Frames are read and copied into their slots ahead of time, one for each ring, so that frames that
 * were published together are published together again. */
#include "recording/player.h"

#include "media/clock.h"
#include "media/text.h"
#include "recording/format.h"
#include "recording/recording_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAD (100 * MILLISECOND)         /* a slot is filled no sooner than this before its time */
#define MAX_CATCH_UP (250 * MILLISECOND) /* after a longer delay, the clock starts afresh */
#define LONG_PAUSE (10 * SECOND)
#define DEFAULT_STEP (40 * MILLISECOND)
#define FAR_FUTURE 1e18

struct queued {
    struct target_ring *ring;
    struct player_progress progress;
};

struct player {
    struct media_context *context;
    const struct player_options *options;
    struct recording_reader reader;
    const char *cut_path;
    uint64_t total_size, played_size; /* of all files, and of those that this pass has finished */

    struct target_ring rings[RECORDING_MAX_RINGS];
    size_t count;

    /* The rings that have a filled frame, in the order to publish them. */
    struct queued queue[RECORDING_MAX_RINGS];
    size_t first, queued;

    bool has_time, has_origin;
    uint64_t log_time; /* the latest so far */
    int64_t played_ns; /* of that time */
    int64_t origin_ns; /* when a played_ns of 0 is due */
    int64_t seam_ns;   /* the pause before the next packet, which starts a loop; or 0 */
};

static int64_t bounded(double ns)
{
    return (int64_t)(ns < FAR_FUTURE ? ns : FAR_FUTURE);
}

/* Pauses within a file are kept. Between files, only what could be a split's is. */
static void advance_clock(struct player *player, bool starts_file)
{
    uint64_t time = player->reader.log_time;
    uint64_t step = player->has_time && time > player->log_time ? time - player->log_time : 0;

    if (starts_file && player->has_time && (!step || step > LONG_PAUSE))
        step = (uint64_t)(player->seam_ns ? player->seam_ns : DEFAULT_STEP);
    if (starts_file || time > player->log_time)
        player->log_time = time;
    if (step > LONG_PAUSE && player->options->speed > 0)
        media_say(player->context, MEDIA_EVENT, "the recording pauses for %.0f s",
                  (double)step / SECOND);
    player->played_ns += bounded((double)step);
    if ((double)player->played_ns > FAR_FUTURE)
        player->played_ns = (int64_t)FAR_FUTURE;
    player->has_time = true;
    player->seam_ns = 0;
}

/* Until the first frame goes out, and with no pace, everything is due now. */
static int64_t due_at(const struct player *player, int64_t played_ns)
{
    if (!player->has_origin)
        return 0;
    return player->origin_ns + bounded((double)played_ns / player->options->speed);
}

static enum media_result sleep_until(struct player *player, int64_t due_ns)
{
    int64_t left_ns = due_ns - now_ns();

    if (left_ns > 0)
        return media_sleep(player->context, left_ns);
    return media_interrupted(player->context) ? MEDIA_END : MEDIA_OK;
}

static enum media_result publish_first(struct player *player)
{
    const struct player_options *options = player->options;
    struct queued *next = &player->queue[player->first];
    int64_t due_ns = due_at(player, next->progress.played_ns);
    enum media_result result = sleep_until(player, due_ns);
    int64_t now = now_ns();

    if (!result)
        result = target_ring_publish(next->ring);
    if (result)
        return result;
    next->progress.late_ns = player->has_origin ? now - due_ns : -1;
    if (options->speed > 0 && (!player->has_origin || now - due_ns > MAX_CATCH_UP)) {
        player->origin_ns = now - bounded((double)next->progress.played_ns / options->speed);
        player->has_origin = true;
    }
    player->first = (player->first + 1) % RECORDING_MAX_RINGS;
    player->queued--;
    options->on_frame(options->user, &next->progress);
    return MEDIA_OK;
}

/* Publishes, each at its time, the frames that are due by a moment. */
static enum media_result publish_until(struct player *player, int64_t until_ns)
{
    enum media_result result = MEDIA_OK;

    while (!result && player->queued &&
           due_at(player, player->queue[player->first].progress.played_ns) <= until_ns)
        result = publish_first(player);
    return result;
}

static enum media_result publish_all(struct player *player)
{
    return publish_until(player, INT64_MAX);
}

static enum media_result play_frame(struct player *player, struct target_ring *ring)
{
    const struct packet *packet = &player->reader.packet;
    enum media_result result = MEDIA_OK;

    while (!result && ring->frame)
        result = publish_first(player);
    if (!result)
        result = publish_until(player, due_at(player, player->played_ns) - LEAD);
    if (!result)
        result = sleep_until(player, due_at(player, player->played_ns) - LEAD);
    if (!result)
        result = target_ring_fill(ring, packet, false);
    if (result == MEDIA_TIMEOUT) {
        /* The reader that keeps this ring full may be waiting for a frame of another. */
        result = publish_all(player);
        if (!result)
            result = target_ring_fill(ring, packet, true);
    }
    if (result)
        return result;

    uint64_t position = player->played_size + player->reader.mcap.position;
    player->queue[(player->first + player->queued++) % RECORDING_MAX_RINGS] =
        (struct queued){ring,
                        {.size = packet_slot_size(packet),
                         .played_ns = player->played_ns,
                         .fraction = (double)position / (double)player->total_size}};
    return publish_until(player, now_ns());
}

static enum media_result play_ending(struct player *player, struct target_ring *ring)
{
    enum media_result result = publish_all(player);

    if (!result)
        result = sleep_until(player, due_at(player, player->played_ns));
    return result ? result : target_ring_end(ring, player->reader.packet.ending != ENDING_CLEAN);
}

/* Leaves NULL for a ring that is not wanted. */
static enum media_result find_ring(struct player *player, const char *name,
                                   struct target_ring **found)
{
    const char *only = player->options->only;
    struct target_ring *ring = player->rings;

    *found = NULL;
    if (only && strcmp(only, name) != 0 && fnmatch(only, name, 0) != 0)
        return MEDIA_OK;
    while (ring < player->rings + player->count && strcmp(ring->shape.name, name) != 0)
        ring++;
    if (ring == player->rings + RECORDING_MAX_RINGS)
        return media_fail(player->context,
                          "there are more than %d rings; --only chooses among them",
                          RECORDING_MAX_RINGS);
    if (ring == player->rings + player->count) {
        player->count++;
        ring->context = player->context;
        ring->options = &player->options->rings;
        memcpy(ring->shape.name, name, strlen(name) + 1);
    }
    *found = ring;
    return MEDIA_OK;
}

static enum media_result play_packet(struct player *player, bool *starts_file)
{
    const struct packet *packet = &player->reader.packet;
    struct target_ring *ring;
    enum media_result result = find_ring(player, packet->ring.name, &ring);

    if (result || !ring || (packet->kind == PACKET_ENDING && player->options->loop))
        return result;
    advance_clock(player, *starts_file);
    *starts_file = false;
    if (!target_ring_fits(ring, packet)) {
        result = publish_all(player);
        if (!result)
            result = target_ring_make(ring, true);
        if (!result)
            result = target_ring_wait_consumers(ring);
    }
    if (result)
        return result;
    return packet->kind == PACKET_FRAME ? play_frame(player, ring) : play_ending(player, ring);
}

/* Call close_file() whatever the result. */
static enum media_result open_file(struct player *player, const char *path)
{
    player->reader = (struct recording_reader){
        .mcap = {.context = player->context,
                 .name = path,
                 .fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                 .limit = RECORDING_MAX_CHUNK}};
    if (player->reader.mcap.fd < 0)
        return media_fail(player->context, "cannot open %s: %s", path, strerror(errno));
    return recording_reader_open(&player->reader);
}

static void close_file(struct player *player)
{
    recording_reader_close(&player->reader);
    if (player->reader.mcap.fd >= 0)
        close(player->reader.mcap.fd);
}

static enum media_result play_file(struct player *player, const char *path)
{
    enum media_result result = open_file(player, path), reading = MEDIA_OK;
    bool starts_file = true;

    while (!result && !(reading = recording_read(&player->reader)))
        result = play_packet(player, &starts_file);
    close_file(player);
    player->played_size += player->reader.mcap.size;
    if (reading == MEDIA_ERROR) {
        /* The frames before the damage are good. */
        publish_all(player);
        return MEDIA_ERROR;
    }
    return !result && media_interrupted(player->context) ? MEDIA_END : result;
}

/* Leaves a loop the pause that its busiest ring has between frames, on average. */
static enum media_result play_pass(struct player *player)
{
    int64_t start_ns = player->played_ns + player->seam_ns;
    enum media_result result = MEDIA_OK;
    uint64_t most = 0;

    player->played_size = 0;
    for (char *const *path = player->options->paths; !result && *path; path++)
        result = play_file(player, *path);
    if (!result)
        result = publish_all(player);
    for (size_t i = 0; i < player->count; i++) {
        most = player->rings[i].frames > most ? player->rings[i].frames : most;
        player->rings[i].frames = 0;
    }
    if (!result && !most)
        return media_fail(player->context, "%s no whole frame of a ring, and no raw ROS image%s",
                          player->options->paths[1] ? "the files have"
                          : player->cut_path        ? "the file is cut short, and has"
                                                    : "the file has",
                          player->options->only ? ", whose name --only matches" : "");
    player->seam_ns = most > 1 ? (player->played_ns - start_ns) / (int64_t)(most - 1) : 0;
    return result;
}

static enum media_result note_ring(void *player, const struct ring_shape *shape)
{
    struct target_ring *ring;
    enum media_result result = find_ring(player, shape->name, &ring);

    if (ring)
        target_ring_widen(ring, shape);
    return result;
}

/* Every ring is there before anyone is waited for, since one reader may open several. */
static enum media_result make_rings(struct player *player)
{
    enum media_result result = ring_options_check(player->context, &player->options->rings.ring);

    for (char *const *path = player->options->paths; !result && *path; path++) {
        result = open_file(player, *path);
        if (!result)
            result = recording_survey(&player->reader, note_ring, player);
        if (!result && !player->reader.mcap.is_whole)
            player->cut_path = *path;
        player->total_size += player->reader.mcap.size;
        close_file(player);
    }
    for (size_t i = 0; !result && i < player->count; i++) {
        result = target_ring_make(&player->rings[i], i > 0);
        if (!result)
            media_say(player->context, MEDIA_EVENT, "replaying ring '%s'", player->rings[i].name);
    }
    for (size_t i = 0; !result && i < player->count; i++)
        result = target_ring_wait_consumers(&player->rings[i]);
    return result;
}

enum media_result player_run(struct media_context *context, const struct player_options *options)
{
    struct player *player = calloc(1, sizeof *player);

    if (!player)
        return media_fail(context, "out of memory");
    player->context = context;
    player->options = options;

    enum media_result result = make_rings(player);
    for (bool again = true; !result && again; again = options->loop)
        result = play_pass(player);
    if (!result && player->cut_path)
        result = media_fail(context, "%s is cut short; its whole frames were replayed",
                            player->cut_path);
    for (size_t i = 0; i < player->count; i++)
        target_ring_leave(&player->rings[i], result != MEDIA_OK && result != MEDIA_END);
    free(player);
    return result;
}
