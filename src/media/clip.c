/* Packets go onto one timeline, and are held until the event and the clip's first key packet are
 * found. From there they pass straight to the file. */
#include "media/clip.h"

#include "media/annex_b.h"
#include "media/clip_file.h"
#include "media/clock.h"
#include "media/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Sums of a few such times cannot overflow. It is the year 2116. */
#define LARGEST_TIME (INT64_MAX / 2)
#define LONGEST_STEP (INT64_MAX / 8)

/* Across a break, the source's time counts if it agrees so well with the time of day. */
#define AGREEMENT SECOND

/* How long after its stated time the event's frame is still looked for. */
#define TIME_TO_FIND (2 * SECOND)

struct instant {
    int64_t time_ns; /* on the timeline */
    int64_t wall_ns;
};

struct clip {
    struct media_context *context;
    struct clip_request request;
    struct clip_packets held;
    struct clip_file file;

    bool has_begun, needs_key, reorders;
    struct instant newest;
    int64_t newest_source_ns;
    int64_t longest_step_ns;

    struct instant anchor; /* the last picture before the event's time, or else the first */
    bool has_event;
    int64_t event_ns, start_ns;

    bool has_started, has_ended;
    bool left_out;                  /* the last packet */
    bool has_loss;                  /* since the last key packet */
    int64_t resumed_ns, reached_ns; /* of the packets in the file, counted from the event */
};

enum media_result clip_open(struct clip **result, struct output *output,
                            const struct clip_request *request)
{
    struct clip *clip = *result = calloc(1, sizeof *clip);

    if (!clip)
        return media_fail(output->context, "out of memory");
    clip->context = output->context;
    clip->request = *request;
    clip->needs_key = true;
    STAILQ_INIT(&clip->held);
    return clip_file_open(&clip->file, output, &clip->request);
}

static void drop_held_until(struct clip *clip, const struct clip_packet *kept)
{
    while (STAILQ_FIRST(&clip->held) != kept)
        clip_packets_drop_first(&clip->held);
}

void clip_close(struct clip *clip)
{
    if (!clip)
        return;
    drop_held_until(clip, NULL);
    clip_file_close(&clip->file);
    free(clip);
}

static bool is_key(const struct gpuring_packet *packet)
{
    return packet->flags & GPURING_PACKET_KEY;
}

/* == The timeline == */

static int64_t within(int64_t value, int64_t limit)
{
    return MIN(MAX(value, -limit), limit);
}

static int64_t difference(int64_t a, int64_t b)
{
    return within(within(a, LARGEST_TIME) - within(b, LARGEST_TIME), LONGEST_STEP);
}

/* It follows the source's times. Those start again with a new process, and may in a file. */
static void place(struct clip *clip, struct clip_packet *held)
{
    const struct gpuring_packet *packet = &held->packet;
    int64_t step_ns = difference(packet->source_time_ns, clip->newest_source_ns);
    int64_t wall_step_ns = difference(packet->wall_time_ns, clip->newest.wall_ns);

    held->resumes = clip->needs_key;
    if (!clip->has_begun)
        step_ns = 0;
    else if ((held->resumes && llabs(step_ns - wall_step_ns) > AGREEMENT) ||
             (is_key(packet) && step_ns <= 0))
        step_ns = MAX(wall_step_ns, MILLISECOND);
    held->time_ns = within(clip->newest.time_ns + step_ns, LONGEST_STEP);
    if (is_key(packet) || (step_ns > 0 && packet->flags & GPURING_PACKET_DECODED)) {
        clip->newest = (struct instant){held->time_ns, packet->wall_time_ns};
        clip->newest_source_ns = packet->source_time_ns;
    }
    clip->reorders |= step_ns < 0 && packet->flags & GPURING_PACKET_DECODED;
    clip->longest_step_ns = clip_longest_step(&packet->image);
    clip->needs_key = false;
}

/* == Finding the event == */

static bool same_id(struct gpuring_frame_id a, struct gpuring_frame_id b)
{
    return a.ring && a.ring == b.ring && a.sequence == b.sequence;
}

static bool has_time(const struct clip *clip)
{
    return clip->request.wall_time_ns != GPURING_NO_TIME;
}

static bool is_beyond_event(const struct clip *clip, const struct gpuring_packet *packet)
{
    struct gpuring_frame_id wanted = clip->request.frame, id = packet->id;
    bool same_ring = wanted.ring && id.ring == wanted.ring;

    if (!(packet->flags & GPURING_PACKET_DECODED) || (same_ring && id.sequence < wanted.sequence))
        return false;
    if (same_ring && (!clip->has_begun || id.sequence - wanted.sequence > CLIP_LOOKAHEAD))
        return true;
    return has_time(clip) && difference(packet->wall_time_ns, clip->request.wall_time_ns) >
                                 (wanted.ring ? TIME_TO_FIND : 0);
}

static enum media_result take_time_as_event(struct clip *clip)
{
    if (!has_time(clip))
        return media_fail(clip->context, "that frame is not among the packets that are kept");
    clip->event_ns =
        clip->anchor.time_ns + difference(clip->request.wall_time_ns, clip->anchor.wall_ns);
    clip->start_ns = clip->event_ns - clip->request.before_ns;
    clip->has_event = true;
    return MEDIA_OK;
}

/* A decoder hides damage with what it remembers, even from before a key frame. So it makes the same
 * of a damaged frame only if it gets the same packets, spoilt ones too, from the key before last.
 */
static void keep_way_to_event(struct clip *clip)
{
    struct clip_packet *held, *keys[2] = {STAILQ_FIRST(&clip->held), STAILQ_FIRST(&clip->held)};

    STAILQ_FOREACH(held, &clip->held, link)
    {
        if (is_key(&held->packet)) {
            keys[0] = held->resumes ? held : keys[1];
            keys[1] = held;
        }
    }
    if (keys[0])
        clip->start_ns = MIN(clip->start_ns, keys[0]->time_ns);
    for (held = keys[0]; held; held = STAILQ_NEXT(held, link))
        held->leads_to_event = true;
}

static enum media_result look_for_event(struct clip *clip, struct clip_packet *held)
{
    const struct gpuring_packet *packet = &held->packet;

    if (!clip->has_begun || !has_time(clip) ||
        (packet->flags & GPURING_PACKET_DECODED &&
         packet->wall_time_ns <= clip->request.wall_time_ns))
        clip->anchor = (struct instant){held->time_ns, packet->wall_time_ns};
    if (same_id(clip->request.frame, packet->id) ||
        same_id(clip->request.frame, packet->source_id)) {
        clip->event_ns = held->time_ns;
        clip->start_ns = clip->event_ns - clip->request.before_ns;
        clip->has_event = held->is_event = true;
        if (packet->flags & GPURING_PACKET_DAMAGED)
            keep_way_to_event(clip);
        return MEDIA_OK;
    }
    return is_beyond_event(clip, packet) ? take_time_as_event(clip) : MEDIA_OK;
}

/* == Cutting == */

/* Drops what comes before the last key packet at or before a time, and any video that ends well
 * before that time. Gives whether a later packet could drop no more. */
static bool trim(struct clip *clip, int64_t start_ns)
{
    int64_t reached_ns = INT64_MIN;
    struct clip_packet *held;

    STAILQ_FOREACH(held, &clip->held, link)
    {
        if (is_key(&held->packet) &&
            (held->time_ns <= start_ns ||
             (held->resumes && reached_ns < start_ns - clip->longest_step_ns)))
            drop_held_until(clip, held);
        if (held->time_ns > start_ns)
            return true;
        reached_ns = MAX(reached_ns, held->time_ns);
    }
    return false;
}

/* With B-frames, the packets that follow the last one to be shown belong to the clip too. */
static bool is_beyond_end(const struct clip *clip, const struct clip_packet *held)
{
    int64_t end_ns = clip->request.after_ns;
    uint32_t codec = clip->file.report.codec;

    if (!codec)
        return held->time_ns > end_ns;
    return held->packet.codec != codec ||
           (held->time_ns > clip->reached_ns &&
            (clip->reached_ns >= end_ns || (held->resumes && held->time_ns > end_ns)));
}

/* Browsers stop at a packet that is cut. They play on past a missing one, except in H.264 with
 * B-frames, of which the rest goes too, up to the next key packet. */
static bool is_spoilt(struct clip *clip, const struct clip_packet *held)
{
    uint32_t flags = held->packet.flags;
    bool gave_none = flags & GPURING_PACKET_DAMAGED && !(flags & GPURING_PACKET_DECODED);

    clip->has_loss = !is_key(&held->packet) &&
                     (clip->has_loss || gave_none || flags & GPURING_PACKET_AFTER_LOSS);
    if (!(flags & GPURING_PACKET_DAMAGED) || held->resumes || held->leads_to_event ||
        held->is_event)
        return false;
    return gave_none ||
           (clip->has_loss && clip->reorders && held->packet.codec == GPURING_CODEC_H264);
}

static enum media_result write_held(struct clip *clip)
{
    enum media_result result = MEDIA_OK;
    struct clip_packet *held;

    while (!result && !clip->has_ended && (held = STAILQ_FIRST(&clip->held))) {
        bool is_first = !clip->file.report.codec;

        STAILQ_REMOVE_HEAD(&clip->held, link);
        held->time_ns -= clip->event_ns;
        clip->has_ended = is_beyond_end(clip, held);
        if (is_first || held->resumes)
            clip->resumed_ns = clip->reached_ns = held->time_ns;
        /* What is shown before such a key packet is predicted from one that the file lacks. */
        if (clip->has_ended || held->time_ns < clip->resumed_ns || is_spoilt(clip, held)) {
            clip->left_out = true;
            free(held);
            continue;
        }
        if (held->packet.flags & GPURING_PACKET_DECODED)
            clip->reached_ns = MAX(clip->reached_ns, held->time_ns);
        if (clip->left_out)
            held->packet.flags |= GPURING_PACKET_AFTER_LOSS;
        clip->left_out = false;
        if (held->resumes && !is_first && held->packet.codec == GPURING_CODEC_HEVC)
            hevc_mark_splice(held->bytes, held->packet.size);
        result = clip_file_add(&clip->file, held);
    }
    return !result && clip->has_ended ? MEDIA_END : result;
}

/* A JPEG that gave no picture is of no use to any other. */
static bool is_usable(const struct clip *clip, const struct gpuring_packet *packet)
{
    return packet->size && (is_key(packet) || !clip->needs_key) &&
           (packet->codec != GPURING_CODEC_MJPEG || packet->flags & GPURING_PACKET_DECODED);
}

static enum media_result hold(struct clip *clip, const struct gpuring_packet *packet)
{
    const struct clip_packet *first = STAILQ_FIRST(&clip->held);
    struct clip_packet *held = malloc(sizeof *held + packet->size);

    if (!held)
        return media_fail(clip->context, "out of memory");
    *held = (struct clip_packet){.packet = *packet};
    held->packet.data = memcpy(held->bytes, packet->data, packet->size);
    place(clip, held);

    enum media_result result = clip->has_event ? MEDIA_OK : look_for_event(clip, held);
    /* A file has one codec: the event's. */
    if (first && first->packet.codec != packet->codec && (!clip->has_event || held->is_event))
        drop_held_until(clip, NULL);
    STAILQ_INSERT_TAIL(&clip->held, held, link);
    clip->has_begun = true;
    return result;
}

enum media_result clip_add(struct clip *clip, const struct gpuring_packet *packet)
{
    clip->needs_key |= packet->skipped || packet->flags & GPURING_PACKET_FIRST;
    if (!is_usable(clip, packet))
        return MEDIA_OK;

    enum media_result result = hold(clip, packet);
    if (result)
        return result;
    /* The event's frame may be shown well before the packets that have come. */
    if (!clip->has_event && is_key(packet))
        trim(clip, clip->anchor.time_ns - clip->request.before_ns -
                       MOST_REORDERED * clip->longest_step_ns);
    if (clip->has_event && !clip->has_started)
        clip->has_started = trim(clip, clip->start_ns);
    return clip->has_started ? write_held(clip) : MEDIA_OK;
}

/* The distance shows a wrong time zone, or a history that is too short. */
static enum media_result fail_as_too_far(const struct clip *clip)
{
    int64_t distance_ns = clip->anchor.time_ns - clip->event_ns;

    return media_fail(clip->context, "there is no video from that time: it %s %s %s",
                      distance_ns > 0 ? "starts" : "stops", text_duration(llabs(distance_ns)).chars,
                      distance_ns > 0 ? "after the event" : "before the event");
}

enum media_result clip_finish(struct clip *clip, const struct clip_report **report)
{
    enum media_result result = clip->has_event ? MEDIA_OK : take_time_as_event(clip);

    *report = &clip->file.report;
    if (!result && !clip->has_started &&
        (trim(clip, clip->start_ns) ||
         clip->newest.time_ns >= clip->start_ns - clip->longest_step_ns))
        result = write_held(clip);
    if (result > MEDIA_END)
        return result;
    return clip->has_begun && !clip->file.report.codec ? fail_as_too_far(clip)
                                                       : clip_file_finish(&clip->file);
}
