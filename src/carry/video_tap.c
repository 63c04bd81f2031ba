#include "carry/video_tap.h"

#include "carry/packet_frame.h"
#include "media/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define WAIT_SLICE (5 * MILLISECOND)    /* between looks at whether the producer has gone */
#define MOST_AWAITED 64                 /* frames, which is more than B-frames hold a packet up */
#define MOST_KEPT (UINT64_C(256) << 20) /* bytes, for a stream that sends no key frames */

void video_tap_close(struct video_tap *tap)
{
    gpuring_packet_reader_free(tap->reader);
    packet_list_free(&tap->kept);
    *tap = (struct video_tap){.context = tap->context, .most_delay_ns = tap->most_delay_ns};
}

/* Gives the count that a tally has with this packet's frame, or 0 if it was not published. */
static uint64_t count_of(const struct video_tap *tap, const struct gpuring_packet *packet)
{
    return packet->id.ring ? tap->published_before + packet->id.sequence + 1 : 0;
}

static bool is_too_old(const struct video_tap *tap, const struct gpuring_packet *packet)
{
    if (tap->passed_over && !(packet->flags & GPURING_PACKET_KEY))
        return true;
    return tap->most_delay_ns && tap->has_carried &&
           now_ns() - packet->publish_time_ns > tap->most_delay_ns;
}

static bool peek(struct video_tap *tap, int64_t timeout_ns)
{
    struct gpuring_packet next = {.struct_size = sizeof next};

    while (!tap->next.struct_size && tap->reader) {
        int error = gpuring_read_packet(tap->reader, timeout_ns, &next);

        tap->is_absent = error && error != -ETIMEDOUT;
        if (error)
            break;
        if (is_too_old(tap, &next)) {
            tap->passed_over += 1 + next.skipped;
            timeout_ns = 0;
            continue;
        }
        next.skipped += tap->passed_over;
        tap->passed_over = 0;
        tap->next = next;
    }
    return tap->next.struct_size;
}

static enum media_result open_reader(struct video_tap *tap, struct gpuring *ring, uint32_t flags)
{
    gpuring_packet_reader_free(tap->reader);
    tap->next.struct_size = 0;
    return media_check(tap->context, gpuring_packet_reader_new(ring, flags, &tap->reader));
}

/* The newest key frame serves, unless the set's first frame lies before it. */
static enum media_result join(struct video_tap *tap, const struct gpuring_event *event,
                              const struct tally_keeper *keeper)
{
    video_tap_close(tap);
    tap->ring_id = keeper->ring_id;
    tap->published_before = keeper->published_before;
    tap->tally = keeper->tally;
    tap->start = keeper->tally.published;
    tap->follows_lap = true;
    tap->serial = (uint64_t)now_ns(); /* so that no earlier sender's seem to lead up to it */
    if (tap->start > tap->published_before) {
        if (open_reader(tap, event->ring, GPURING_START_NEWEST))
            return MEDIA_ERROR;
        if (peek(tap, 0) && tap->next.id.ring && count_of(tap, &tap->next) <= tap->start + 1)
            return MEDIA_OK;
    }
    return open_reader(tap, event->ring, 0);
}

enum media_result video_tap_note(struct video_tap *tap, const struct gpuring_event *event,
                                 const struct tally_keeper *keeper)
{
    struct gpuring_source_info source = {.struct_size = sizeof source};
    enum media_result result =
        event->kind == GPURING_EVENT_JOINED ? join(tap, event, keeper) : MEDIA_OK;

    tap->seen = keeper->tally;
    if (event->frame)
        tap->times[tap->seen.published % TAP_TIMES] =
            (struct seen_frame){tap->seen.published, event->time_ns};
    if (event->ring)
        tap->shape = ring_shape_of(event->ring, event->name);
    if (event->frame && !tap->has_carried &&
        gpuring_get_source(event->ring, event->frame->producer, &source) == 0)
        tap->is_by_cpu = source.decoder == GPURING_DECODER_CPU;
    return result;
}

bool video_tap_is_behind(const struct video_tap *tap)
{
    return tap->tally.published < tap->seen.published || tap->holes;
}

/* Whether the video starts or resumes only after the set's last frame. A sender that passes over
 * old video does not want frames in its place. */
static bool resumes_later(const struct video_tap *tap)
{
    const struct gpuring_packet *next = &tap->next;
    bool follows_hole = tap->follows_lap || next->flags & GPURING_PACKET_FIRST ||
                        (next->skipped && !tap->most_delay_ns);

    return next->struct_size && follows_hole && next->flags & GPURING_PACKET_KEY &&
           count_of(tap, next) > tap->seen.published;
}

bool video_tap_has_frame(struct video_tap *tap)
{
    if (tap->tally.published >= tap->seen.published)
        return true;
    if (!tap->is_absent && !tap->passed_over && !tap->next.struct_size &&
        tap->seen.published - tap->tally.published > (tap->kept.first ? MOST_AWAITED : 1)) {
        media_say(tap->context, MEDIA_EVENT,
                  "the video of ring '%s' has no key frame to start from: taking its frames until "
                  "one comes",
                  tap->shape.name);
        tap->is_useless = true;
    }
    return !tap->is_absent && !tap->is_useless && !resumes_later(tap);
}

bool video_tap_is_live(const struct video_tap *tap)
{
    return !tap->is_absent && (tap->kept.first || video_tap_is_behind(tap));
}

bool video_tap_is_due(struct video_tap *tap, int64_t until_ns, int64_t deadline_ns)
{
    bool is_behind = video_tap_is_behind(tap);

    for (int64_t wait_ns = 0; !peek(tap, MIN(wait_ns, WAIT_SLICE));) {
        wait_ns = is_behind && tap->reader && !tap->is_absent && !tap->is_useless
                      ? deadline_ns - now_ns()
                      : 0;
        if (wait_ns <= 0)
            return false;
    }

    uint64_t count = count_of(tap, &tap->next);
    if (count && tap->times[count % TAP_TIMES].count == count)
        tap->next.publish_time_ns = tap->times[count % TAP_TIMES].time_ns;
    return is_behind ? !resumes_later(tap) : tap->next.publish_time_ns <= until_ns;
}

/* == Taking a packet == */

static void follow_order(struct video_tap *tap, const struct gpuring_packet *next)
{
    bool is_new = next->skipped || next->flags & GPURING_PACKET_FIRST || !tap->kept.first;

    tap->reorders |= !is_new && next->source_time_ns < tap->last_time_ns;
    tap->last_time_ns = next->source_time_ns;
    tap->serial += 1 + next->skipped;
    tap->follows_lap |= next->skipped > 0;
    if (is_new)
        tap->holes = 0;
}

/* Gives whether the frame is to be shown. */
static bool count_frame(struct video_tap *tap, const struct gpuring_packet *next,
                        struct packet *packet)
{
    uint64_t count = count_of(tap, next);

    if (count <= tap->start)
        return false;
    if (count <= tap->tally.published) {
        tap->holes -= tap->holes > 0;
    } else if (tap->follows_lap && next->flags & GPURING_PACKET_KEY) {
        packet->gap.skipped = count - 1 - tap->tally.published;
    } else {
        tap->holes += count - 1 - tap->tally.published;
        tap->reorders |= tap->holes > 0;
    }
    tap->follows_lap = false;
    tap->has_carried = true;
    tap->tally.published = MAX(tap->tally.published, count);
    tap->tally.dropped += next->dropped;
    /* The set also knows of the drops among packets that were lost. */
    if (count == tap->seen.published && !tap->reorders)
        tap->tally.dropped = MAX(tap->tally.dropped, tap->seen.dropped);
    packet->gap.dropped = next->dropped;
    packet->tally = tap->tally;
    packet->tally.published = count;
    return !tap->end_ns || next->publish_time_ns <= tap->end_ns || count <= tap->seen.published;
}

static void describe(const struct video_tap *tap, const struct gpuring_packet *next,
                     struct packet *packet)
{
    memset(packet, 0, offsetof(struct packet, part));
    packet->kind = PACKET_VIDEO;
    packet->ring = tap->shape;
    packet->time_ns = next->publish_time_ns;
    packet->ring_id = tap->ring_id;
    packet->sequence = next->id.sequence;
    packet->source_id = next->source_id;
    packet->facts = (struct written_facts){.source_number = next->source_number,
                                           .source_time_ns = next->source_time_ns,
                                           .capture_time_ns = next->capture_time_ns,
                                           .capture_clock = next->capture_clock,
                                           .damaged = !!(next->flags & GPURING_PACKET_DAMAGED)};
    packet->video = (struct video_fields){.codec = next->codec,
                                          .flags = (next->flags & VIDEO_PACKET_FLAGS) |
                                                   (next->id.ring ? VIDEO_PUBLISHED : 0) |
                                                   (tap->is_by_cpu ? VIDEO_BY_CPU : 0),
                                          .serial = tap->serial,
                                          .desc = {.content = GPURING_IMAGE, .image = next->image}};
    packet->part[0] = (struct packet_part){.used = next->size, .data = next->data};
}

/* A frame that is shown before a key frame may come after it, and need the one before. */
static void drop_needless(struct video_tap *tap, struct packet_copy *copy)
{
    struct packet_copy *key = tap->last_key;

    if (copy->video.flags & GPURING_PACKET_KEY)
        tap->last_key = copy;
    if (copy == tap->last_key && !tap->reorders)
        key = copy;
    else if (key && copy != tap->last_key && copy->source_time_ns <= key->source_time_ns)
        key = NULL;
    if (tap->kept.size > MOST_KEPT) {
        key = copy;
        tap->last_key = copy == tap->last_key ? copy : NULL;
    }
    if (!key)
        return;
    packet_list_drop_before(&tap->kept, key);
    tap->unsent = tap->unsent ? tap->kept.first : NULL;
}

enum media_result video_tap_take(struct video_tap *tap, struct packet *room)
{
    const struct gpuring_packet *next = &tap->next;

    tap->next.struct_size = 0;
    tap->is_useless = false;
    if (next->size > PACKET_MAX_CONTENT / 2)
        return media_fail(tap->context, "a packet of ring '%s' is beyond the limit of 512 MiB",
                          tap->shape.name);
    follow_order(tap, next);
    describe(tap, next, room);
    room->video.flags |= count_frame(tap, next, room) ? VIDEO_SHOWN : 0;
    room->video.flags |= tap->reorders ? VIDEO_REORDERS : 0;

    struct packet_copy *copy = packet_list_insert(&tap->kept, tap->kept.last, room);
    if (!copy)
        return media_fail(tap->context, "out of memory");
    drop_needless(tap, copy);
    if (!tap->unsent)
        tap->unsent = copy;
    return MEDIA_OK;
}

/* == Giving it == */

bool video_tap_give(struct video_tap *tap, struct packet *packet)
{
    struct packet_copy *copy = tap->unsent;

    if (!copy || !tap->has_carried)
        return false;
    packet_of_copy(copy, packet);
    packet->video.flags |= tap->reorders ? VIDEO_REORDERS : 0;
    if (copy->is_done) {
        packet->video.flags &= ~(uint32_t)VIDEO_SHOWN;
        packet->gap = (struct gap){0};
    }
    copy->is_done = true;
    tap->unsent = copy->next;
    return true;
}

void video_tap_rewind(struct video_tap *tap)
{
    tap->unsent = tap->kept.first;
}

void video_tap_pass(struct video_tap *tap, struct packet *packet)
{
    if (!tap->reader)
        return;
    /* An ending has the time at which it was seen. By then the next producer's video may have
     * begun, and may even have been carried. */
    if (packet->kind == PACKET_ENDING && tap->next.struct_size)
        packet->time_ns = MIN(packet->time_ns, tap->next.publish_time_ns - 1);
    if (packet->tally.lineage == tap->tally.lineage) {
        packet->tally.published = MAX(packet->tally.published, tap->tally.published);
        packet->tally.dropped = MAX(packet->tally.dropped, tap->tally.dropped);
    }
    tap->start = MAX(tap->tally.published, packet->tally.published);
    packet->gap =
        tally_advance(&tap->tally, &packet->tally, tap->has_carried ? (struct gap){0} : packet->gap,
                      packet_has_frame(packet));
    tap->tally.published = tap->start;
    tap->holes = 0;
}
