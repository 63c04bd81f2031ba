#include "recording/timeline.h"

#include <sys/param.h>

#define STEPS_AHEAD 3 /* for a stream that is so slow that LONGEST_REORDERING is too short */
#define LONGEST_STEP (UINT64_C(60) * SECOND)
#define MOST_WAITING (UINT64_C(256) << 20) /* bytes */

struct listed_decoder {
    struct video_decoder decoder;
    struct listed_decoder *next;
};

static struct video_decoder *find_decoder(const struct timeline *timeline, const char *ring)
{
    struct listed_decoder *listed = name_map_find(&timeline->decoders, ring);

    return listed ? &listed->decoder : NULL;
}

static enum media_result add_video(struct timeline *timeline, struct packet *packet, uint64_t time)
{
    if (!find_decoder(timeline, packet->ring.name)) {
        struct listed_decoder *listed =
            name_map_add(&timeline->decoders, packet->ring.name, sizeof *listed);

        if (!listed)
            return media_fail(timeline->reader->context, "out of memory");
        *listed = (struct listed_decoder){{.shared = &timeline->decoding}, timeline->first};
        timeline->first = listed;
    }

    struct video_decoder *decoder = find_decoder(timeline, packet->ring.name);
    enum media_result result = video_decoder_add(decoder, packet, time);
    const struct packet_copy *last = decoder->packets.last;

    if (!result && last && last->previous && !last->is_start &&
        last->video.flags & VIDEO_REORDERS && last->time > last->previous->time)
        timeline->longest_step =
            MAX(timeline->longest_step, MIN(last->time - last->previous->time, LONGEST_STEP));
    return result;
}

static enum media_result give_first(struct timeline *timeline)
{
    struct recording_reader *reader = timeline->reader;
    struct packet *packet = &reader->packet;
    const struct packet_copy *first = timeline->waiting.first;
    enum media_result result = MEDIA_OK;

    packet_of_copy(first, packet);
    reader->log_time = first->time;
    reader->fraction = first->fraction;
    reader->follows_seam = timeline->follows_seam;

    struct video_decoder *decoder = find_decoder(timeline, packet->ring.name);
    if (packet->kind == PACKET_VIDEO)
        result = video_decoder_next(decoder, first->time, true, packet);
    else if (decoder && packet->kind == PACKET_ENDING && !decoder->last_serial && !decoder->unfed &&
             !decoder->pictured)
        video_decoder_close(decoder); /* which frees its memory on the GPU */
    if (!result && packet->kind)
        result = timeline->on_packet(timeline->user);
    timeline->follows_seam = reader->follows_seam;
    reader->follows_seam = false;
    packet_list_drop_before(&timeline->waiting, first->next);
    return result;
}

enum media_result timeline_flush(struct timeline *timeline)
{
    enum media_result result = MEDIA_OK;

    while (!result && timeline->waiting.first)
        result = give_first(timeline);
    for (struct listed_decoder *listed = timeline->first; listed; listed = listed->next)
        video_decoder_close(&listed->decoder);
    return result;
}

/* The files of one series follow each other as if they were one. */
static bool starts_afresh(const struct timeline *timeline)
{
    const struct recording_reader *reader = timeline->reader;

    return reader->follows_seam &&
           (!timeline->waiting.first || reader->is_bag || reader->log_time <= timeline->log_time ||
            reader->log_time - timeline->log_time >= LONGEST_REORDERING);
}

/* Giving packets overwrites the reader's, so that is put aside, for the caller to free. */
static enum media_result start_afresh(struct timeline *timeline, struct packet_list *aside)
{
    struct recording_reader *reader = timeline->reader;
    uint64_t log_time = reader->log_time;
    double fraction = reader->fraction;

    if (!packet_list_insert(aside, NULL, &reader->packet))
        return media_fail(reader->context, "out of memory");

    enum media_result result = timeline_flush(timeline);
    packet_of_copy(aside->first, &reader->packet);
    reader->log_time = log_time;
    reader->fraction = fraction;
    timeline->follows_seam = true;
    return result;
}

static enum media_result add(struct timeline *timeline, struct packet *packet)
{
    struct recording_reader *reader = timeline->reader;
    struct video_decoder *decoder = find_decoder(timeline, packet->ring.name);
    struct packet_copy *after = timeline->waiting.last;
    uint64_t time = recording_frame_time(reader);

    if (packet->kind == PACKET_VIDEO) {
        if (add_video(timeline, packet, time))
            return MEDIA_ERROR;
        if (!packet_has_frame(packet))
            return MEDIA_OK;
        packet->part[0] = (struct packet_part){0};
        while (after && after->time > time)
            after = after->previous;
    } else if (decoder) {
        video_decoder_end(decoder);
    }

    struct packet_copy *copy = packet_list_insert(&timeline->waiting, after, packet);
    if (!copy)
        return media_fail(reader->context, "out of memory");
    copy->time = time;
    copy->fraction = reader->fraction;
    return MEDIA_OK;
}

static bool is_first_due(const struct timeline *timeline)
{
    const struct packet_list *waiting = &timeline->waiting;
    uint64_t ahead = MAX(LONGEST_REORDERING, STEPS_AHEAD * timeline->longest_step);

    return waiting->first &&
           (waiting->size > MOST_WAITING || timeline->log_time - waiting->first->time >= ahead);
}

enum media_result timeline_take(struct timeline *timeline)
{
    struct recording_reader *reader = timeline->reader;
    struct packet_list aside = {0};

    if (!reader->has_video)
        return timeline->on_packet(timeline->user);

    enum media_result result = starts_afresh(timeline) ? start_afresh(timeline, &aside) : MEDIA_OK;
    reader->follows_seam = false;
    timeline->log_time = reader->log_time;
    if (!result)
        result = add(timeline, &reader->packet);
    packet_list_free(&aside);
    while (!result && is_first_due(timeline))
        result = give_first(timeline);
    return result;
}

void timeline_close(struct timeline *timeline)
{
    packet_list_free(&timeline->waiting);
    timeline_flush(timeline);
    name_map_free(&timeline->decoders);
    video_decoding_close(&timeline->decoding);
}
