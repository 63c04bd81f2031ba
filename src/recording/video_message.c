#include "recording/video_message.h"

#include "media/clock.h"

#include <stdlib.h>
#include <string.h>

#define NO_FRAME UINT32_MAX               /* as a message's sequence */
#define TIME_TOLERANCE (20 * MILLISECOND) /* for a publish time that only the log time gives */
#define LAST_STAMP (INT32_MAX * SECOND)

struct video_track *video_tracks_find(struct video_tracks *tracks, const char *ring)
{
    struct video_track *track = name_map_find(&tracks->by_ring, ring);

    if (!track && (track = name_map_add(&tracks->by_ring, ring, sizeof *track))) {
        track->next = tracks->first;
        tracks->first = track;
    }
    return track;
}

void video_tracks_free(struct video_tracks *tracks)
{
    for (; tracks->first; tracks->first = tracks->first->next)
        buffer_free(&tracks->first->head);
    name_map_free(&tracks->by_ring);
}

/* Whatever a file holds, these sums wrap around. */
static int64_t moved(int64_t value, uint64_t from, uint64_t to)
{
    return (int64_t)((uint64_t)value + to - from);
}

bool video_track_predict(const struct video_track *track, const struct video_message *message,
                         struct packet *packet)
{
    struct written_facts *facts = &packet->facts;
    struct video_fields *video = &packet->video;

    if (!track->head.size || packet_decode(buffer_slice(&track->head), packet))
        return false;

    uint64_t step = (uint64_t)(int32_t)(message->sequence - (uint32_t)packet->sequence);
    video->serial++;
    video->late_ns = message->fields.late_ns;
    video->flags &= ~(uint32_t)(GPURING_PACKET_KEY | GPURING_PACKET_FIRST);
    packet->gap = (struct gap){0};
    packet->time_ns = moved(packet->time_ns, track->frame_time, message->log_time - video->late_ns);
    facts->source_time_ns =
        moved(facts->source_time_ns, (uint64_t)track->stamp_ns, (uint64_t)message->fields.stamp_ns);
    if (facts->capture_clock)
        facts->capture_time_ns = (int64_t)message->publish_time;
    if (message->sequence == NO_FRAME) {
        video->flags &= ~(uint32_t)(VIDEO_PUBLISHED | VIDEO_SHOWN);
        packet->sequence = 0;
        packet->tally = (struct tally){0};
        facts->source_number++;
    } else {
        packet->sequence += step;
        packet->source_id.sequence += packet->source_id.ring ? step : 0;
        packet->tally.published += step;
        facts->source_number += step;
    }
    packet->part[0] = (struct packet_part){.used = message->fields.data.size,
                                           .omitted = {{0, message->fields.data.size}},
                                           .omitted_count = 1,
                                           .data = track->head.data};
    return packet->tally.published <= PACKET_MAX_COUNT && packet->part->used <= PACKET_MAX_CONTENT;
}

bool video_track_keep(struct video_track *track, const struct video_message *message,
                      struct packet *packet)
{
    struct slice pieces[PACKET_MAX_PIECES];

    packet_encode(packet, &track->head, pieces);
    track->stamp_ns = message->fields.stamp_ns;
    track->frame_time = message->log_time - packet->video.late_ns;
    return !track->head.failed;
}

static bool is_close_enough(struct packet *predicted, struct packet *packet)
{
    struct buffer heads[2] = {0};
    struct slice pieces[PACKET_MAX_PIECES];
    int64_t time_ns = packet->time_ns;
    uint64_t late_ns = packet->video.late_ns;

    if (llabs(predicted->time_ns - time_ns) > TIME_TOLERANCE)
        return false;
    packet->time_ns = predicted->time_ns;
    packet->video.late_ns = predicted->video.late_ns;
    packet_encode(packet, &heads[0], pieces);
    packet_encode(predicted, &heads[1], pieces);
    packet->time_ns = time_ns;
    packet->video.late_ns = late_ns;

    bool is_same = !heads[0].failed && !heads[1].failed && heads[0].size == heads[1].size &&
                   !memcmp(heads[0].data, heads[1].data, heads[0].size);
    buffer_free(&heads[0]);
    buffer_free(&heads[1]);
    return is_same;
}

bool video_track_describe(const struct video_track *track, struct packet *packet,
                          struct video_message *message, struct packet *room)
{
    const struct written_facts *facts = &packet->facts;
    int64_t time_ns = facts->capture_clock ? facts->capture_time_ns : packet->time_ns;
    struct ros_image *fields = &message->fields;

    message->sequence =
        packet->video.flags & VIDEO_PUBLISHED ? (uint32_t)packet->sequence : NO_FRAME;
    message->publish_time = (uint64_t)time_ns;
    fields->data = (struct slice){packet->part->data, packet->part->used};
    fields->late_ns = packet->video.flags & VIDEO_REORDERS ? packet->video.late_ns : 0;
    fields->stamp_ns = track->stamp_ns;
    if (video_track_predict(track, message, room)) {
        fields->stamp_ns = moved(track->stamp_ns, (uint64_t)room->facts.source_time_ns,
                                 (uint64_t)facts->source_time_ns);
        room->facts.source_time_ns = facts->source_time_ns;
        if (fields->stamp_ns >= 0 && fields->stamp_ns < LAST_STAMP && is_close_enough(room, packet))
            return true;
    }
    fields->stamp_ns = time_ns >= 0 && time_ns < LAST_STAMP ? time_ns : 0;
    return false;
}
