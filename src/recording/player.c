/* Frames are read and copied into their slots ahead of time, one for each ring, so that frames that
 * were published together are published together again. A ring is made just before its first frame,
 * and left at each ending. */
#include "recording/player.h"

#include "carry/ring_names.h"
#include "media/clock.h"
#include "media/text.h"
#include "recording/name_map.h"
#include "recording/timeline.h"

#include <gpuring_set.h>
#include <string.h>
#include <unistd.h>

#define LEAD (100 * MILLISECOND)         /* a slot is filled no sooner than this before its time */
#define MAX_CATCH_UP (250 * MILLISECOND) /* after a longer delay, the clock starts afresh */
#define LONG_PAUSE (10 * SECOND)
#define CLOCK_JUMP (3600 * SECOND)
#define DEFAULT_STEP (40 * MILLISECOND)
#define FAR_FUTURE 1e18
#define MAX_RINGS GPURING_SET_MAX_RINGS /* at one time, which no recorder exceeds */

struct queued {
    struct target_ring *ring;
    struct player_progress progress;
};

struct player {
    struct media_context *context;
    const struct player_options *options;
    struct recording_reader reader;
    struct timeline timeline;
    const char *cut_path;

    struct name_map rings; /* struct target_ring, by recorded name */
    struct target_ring *open[MAX_RINGS];
    size_t open_count;
    uint64_t most_frames; /* that one ring has published */

    /* The rings that have a filled frame, in the order to publish them. */
    struct queued queue[MAX_RINGS];
    size_t first, queued;

    bool has_time;
    uint64_t log_time; /* the latest so far */
    int64_t played_ns; /* of that time */
    int64_t origin_ns; /* when a played_ns of 0 is due, once there is a ring */
    int64_t seam_ns;   /* the pause before the next packet, which starts a loop; or 0 */
};

static int64_t bounded(double ns)
{
    return (int64_t)(ns < FAR_FUTURE ? ns : FAR_FUTURE);
}

/* A bag's clock may be set while it is recorded, or stay at 0 until a simulator starts. */
static bool is_clock_jump(const struct player *player, uint64_t step)
{
    return player->reader.is_bag && step > (uint64_t)(player->log_time ? CLOCK_JUMP : SECOND);
}

/* Pauses within a file are kept. Between files, only what could be a split's is. */
static void advance_clock(struct player *player)
{
    bool starts_file = player->reader.follows_seam;
    uint64_t time = player->reader.log_time;
    uint64_t step = player->has_time && time > player->log_time ? time - player->log_time : 0;

    player->reader.follows_seam = false;
    if (!starts_file && is_clock_jump(player, step)) {
        media_say(player->context, MEDIA_EVENT, "the bag's clock jumps by %.0f s: not pausing",
                  (double)step / SECOND);
        step = DEFAULT_STEP;
    }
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

/* With no pace, everything is overdue. */
static int64_t due_at(const struct player *player, int64_t played_ns)
{
    if (player->options->speed == 0)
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

    if (!result && next->ring->frame->origin.id.ring)
        target_ring_renew_origin(next->ring,
                                 name_map_find(&player->rings, next->ring->frame->origin.ring),
                                 player->open, player->open_count);
    if (!result)
        result = target_ring_publish(next->ring);
    if (result)
        return result;
    next->progress.late_ns = options->speed > 0 ? now - due_ns : -1;
    if (next->progress.late_ns > MAX_CATCH_UP)
        player->origin_ns += next->progress.late_ns;
    if (next->ring->frames > player->most_frames)
        player->most_frames = next->ring->frames;
    player->first = (player->first + 1) % MAX_RINGS;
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

/* Shows readers what is missing before the packet, whether or not the recorder knew of it. */
static enum media_result play_gap(struct player *player, struct target_ring *ring)
{
    const struct packet *packet = &player->reader.packet;
    struct tally last = ring->tally;
    struct gap gap =
        tally_advance(&ring->tally, &packet->tally, packet->gap, packet->kind == PACKET_FRAME);

    /* Video that was written late may overtake an ending, and is not missing for that. */
    if (packet->kind == PACKET_ENDING && last.lineage == ring->tally.lineage &&
        last.published > ring->tally.published)
        ring->tally = last;
    return target_ring_drop(ring, &gap);
}

static enum media_result play_frame(struct player *player, struct target_ring *ring)
{
    const struct packet *packet = &player->reader.packet;
    enum media_result result = MEDIA_OK;

    while (!result && ring->frame)
        result = publish_first(player);
    if (!result)
        result = play_gap(player, ring);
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
    player->queue[(player->first + player->queued++) % MAX_RINGS] =
        (struct queued){ring,
                        {.size = packet_slot_size(packet),
                         .played_ns = player->played_ns,
                         .fraction = player->reader.fraction}};
    return publish_until(player, now_ns());
}

/* One ring always stays, since CUDA would stop with the last, and is slow to start again. */
static void leave_finished_rings(struct player *player)
{
    for (size_t i = player->open_count; i-- && player->open_count > 1;) {
        if (player->open[i]->handle && !player->open[i]->producer) {
            target_ring_leave(player->open[i], false);
            player->open[i] = player->open[--player->open_count];
        }
    }
}

static enum media_result play_ending(struct player *player, struct target_ring *ring)
{
    enum media_result result = publish_all(player);

    if (!result)
        result = sleep_until(player, due_at(player, player->played_ns));
    if (!result)
        result = play_gap(player, ring);
    if (!result && !player->options->loop)
        result = target_ring_end(ring, player->reader.packet.ending != ENDING_CLEAN);
    leave_finished_rings(player);
    return result;
}

/* Ends a stream as failed. A loop ends none. */
static enum media_result cut_stream(struct player *player, struct target_ring *ring)
{
    if (player->options->loop)
        return MEDIA_OK;

    enum media_result result = publish_all(player);
    return result ? result : target_ring_end(ring, true);
}

static enum media_result add_open(struct player *player, struct target_ring *ring)
{
    if (player->open_count == MAX_RINGS)
        return media_fail(player->context,
                          "there are more than %d rings at one time; --only chooses among them",
                          MAX_RINGS);
    player->open[player->open_count++] = ring;
    return MEDIA_OK;
}

/* Leaves NULL for a ring that is not wanted. */
static enum media_result find_ring(struct player *player, const char *name,
                                   struct target_ring **ring)
{
    const char *only = player->options->only;

    *ring = name_map_find(&player->rings, name);
    if (*ring || (only && !ring_name_matches(only, name)))
        return MEDIA_OK;
    *ring = name_map_add(&player->rings, name, sizeof **ring);
    if (!*ring)
        return media_fail(player->context, "out of memory");
    **ring = (struct target_ring){.context = player->context, .options = &player->options->rings};
    memcpy((*ring)->shape.name, name, strlen(name) + 1);
    return target_ring_look(*ring, &(bool){false});
}

static enum media_result make_ring(struct player *player, struct target_ring *ring)
{
    bool is_new = !ring->made.slots;
    enum media_result result = target_ring_make(ring, !is_new || ring != player->open[0]);

    if (!result && is_new)
        media_say(player->context, MEDIA_EVENT, "replaying ring '%s'", ring->name);
    leave_finished_rings(player);
    return result;
}

/* Readers are waited for only in a ring that is new. */
static enum media_result prepare_ring(struct player *player, struct target_ring *ring)
{
    const struct packet *packet = &player->reader.packet;
    bool is_new = !ring->made.slots, fits = target_ring_fits(ring, packet);
    enum media_result result =
        ring_check_frame_size(player->context, &ring->options->ring, packet_slot_size(packet));

    if (result || (fits && ring->handle))
        return result;
    if (!fits && (ring->handle || player->options->rings.consumers))
        result = publish_all(player);
    if (!result && !ring->handle)
        result = add_open(player, ring);
    if (!result)
        result = make_ring(player, ring);
    return result || !is_new ? result : target_ring_wait_consumers(ring);
}

static enum media_result play_packet(void *user)
{
    struct player *player = user;
    const struct packet *packet = &player->reader.packet;
    struct target_ring *ring;
    enum media_result result = find_ring(player, packet->ring.name, &ring);

    if (result || !ring)
        return result;
    /* A loop keeps only an ending's gap. */
    if (packet->kind == PACKET_ENDING && player->options->loop && !gap_size(&packet->gap))
        return MEDIA_OK;
    advance_clock(player);
    result = publish_until(player, due_at(player, player->played_ns) - LEAD);
    if (!result)
        result = sleep_until(player, due_at(player, player->played_ns) - LEAD);
    if (!result)
        result = prepare_ring(player, ring);
    if (!result && tally_misses_ending(&ring->tally, &packet->tally, ring->is_open))
        result = cut_stream(player, ring);
    if (result)
        return result;
    if (!player->origin_ns)
        player->origin_ns = now_ns() + LEAD;
    return packet->kind == PACKET_FRAME ? play_frame(player, ring) : play_ending(player, ring);
}

static enum media_result take_packet(void *user)
{
    return timeline_take(&((struct player *)user)->timeline);
}

static enum media_result play_cut(void *user, const char *path)
{
    struct player *player = user;
    enum media_result result = timeline_flush(&player->timeline);

    player->cut_path = path;
    for (size_t i = 0; !result && i < player->open_count; i++) {
        if (player->open[i]->is_open)
            result = cut_stream(player, player->open[i]);
    }
    return result;
}

/* Those frames are good. The message stays that of the damage. */
static void play_before_damage(struct player *player)
{
    char message[sizeof player->context->message];

    memcpy(message, player->context->message, sizeof message);
    timeline_flush(&player->timeline);
    publish_all(player);
    memcpy(player->context->message, message, sizeof message);
}

/* Leaves a loop the pause that its busiest ring has between frames, on average. */
static enum media_result play_pass(struct player *player)
{
    for (size_t i = 0; i < player->open_count; i++)
        player->open[i]->tally = (struct tally){0};

    enum media_result result = recording_read(&player->reader);
    if (result == MEDIA_ERROR && !player->reader.is_stopped)
        play_before_damage(player);
    if (!result)
        result = timeline_flush(&player->timeline);
    if (!result)
        result = media_interrupted(player->context) ? MEDIA_END : publish_all(player);

    uint64_t most = player->most_frames;
    if (!result && !most && player->reader.playlist.has_span)
        return media_fail(player->context, "there is no frame between --start and --end%s",
                          player->options->only ? " of a ring whose name --only matches" : "");
    if (!result && !most)
        return media_fail(player->context,
                          "%s no whole frame of a ring, and no ROS image that plays%s",
                          player->reader.playlist.count > 1 ? "the files have"
                          : player->cut_path                ? "the file is cut short, and has"
                                                            : "the file has",
                          player->options->only ? ", whose name --only matches" : "");
    player->seam_ns = most > 1 ? player->played_ns / (int64_t)(most - 1) : 0;
    return result;
}

/* Rings whose readers are waited for are all made at the start, since one may open several. */
static enum media_result note_ring(void *user, const struct ring_shape *shape)
{
    struct player *player = user;
    struct target_ring *ring = name_map_find(&player->rings, shape->name);
    bool is_new = !ring;
    enum media_result result = find_ring(player, shape->name, &ring);

    if (result || !ring)
        return result;
    target_ring_widen(ring, shape);
    return is_new && player->options->rings.consumers ? add_open(player, ring) : MEDIA_OK;
}

static enum media_result begin(struct player *player)
{
    static const struct recording_visitor visitor = {note_ring, take_packet, play_cut};
    enum media_result result = ring_options_check(player->context, &player->options->rings.ring);

    player->reader = (struct recording_reader){.context = player->context,
                                               .only = player->options->only,
                                               .prefix = player->options->rings.prefix,
                                               .start = player->options->start,
                                               .end = player->options->end,
                                               .limit = RECORDING_MAX_CHUNK,
                                               .visitor = &visitor,
                                               .user = player};
    player->timeline = (struct timeline){
        .reader = &player->reader,
        .on_packet = play_packet,
        .user = player,
        .decoding = {player->context, player->options->decode, &player->options->rings.ring}};
    if (!result)
        result = recording_open(&player->reader, player->options->paths);
    for (size_t i = 0; !result && i < player->open_count; i++)
        result = make_ring(player, player->open[i]);
    for (size_t i = 0; !result && i < player->open_count; i++)
        result = target_ring_wait_consumers(player->open[i]);
    return result;
}

enum media_result player_run(struct media_context *context, const struct player_options *options)
{
    struct player player = {.context = context, .options = options};
    enum media_result result = begin(&player);

    for (bool again = true; !result && again; again = options->loop)
        result = play_pass(&player);
    if (!result && player.cut_path)
        result = media_fail(context, "%s is %s", player.cut_path,
                            access(player.cut_path, F_OK) < 0
                                ? "missing; the rest was replayed"
                                : "cut short; its whole frames were replayed");
    recording_close(&player.reader);
    for (size_t i = 0; i < player.open_count; i++)
        target_ring_leave(player.open[i], result != MEDIA_OK && result != MEDIA_END);
    name_map_free(&player.rings);
    timeline_close(&player.timeline);
    return result;
}
