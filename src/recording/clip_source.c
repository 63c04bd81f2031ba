#include "recording/clip_source.h"

#include "carry/ring_names.h"
#include "media/text.h"
#include "recording/recording_reader.h"

#include <string.h>
#include <sys/param.h>

#define SLACK SECOND

struct reading {
    struct clip *clip;
    const char *ring;
    struct recording_reader reader;
    uint64_t last_serial, packets;
    struct gpuring_frame_id last_id; /* of the last packet that was given */
    bool has_ring, has_frames;
};

static enum media_result note_ring(void *user, const struct ring_shape *ring)
{
    struct reading *reading = user;

    reading->has_ring |= strcmp(ring->name, reading->ring) == 0;
    return MEDIA_OK;
}

static struct gpuring_packet as_kept(const struct packet *packet)
{
    const struct video_fields *video = &packet->video;
    struct gpuring_packet kept = {.struct_size = sizeof kept,
                                  .codec = video->codec,
                                  .data = packet->part->data,
                                  .size = packet->part->used,
                                  .flags = video->flags & VIDEO_PACKET_FLAGS,
                                  .capture_clock = packet->facts.capture_clock,
                                  .capture_time_ns = packet->facts.capture_time_ns,
                                  .source_time_ns = packet->facts.source_time_ns,
                                  .source_number = packet->facts.source_number,
                                  .dropped = packet->gap.dropped,
                                  .source_id = packet->source_id,
                                  .publish_time_ns = packet->time_ns,
                                  .wall_time_ns = packet->time_ns,
                                  .image = video->desc.image};

    if (video->flags & VIDEO_PUBLISHED)
        kept.id = (struct gpuring_frame_id){packet->ring_id, packet->sequence};
    return kept;
}

static enum media_result take_packet(void *user)
{
    struct reading *reading = user;
    const struct packet *packet = &reading->reader.packet;
    uint64_t serial = packet->video.serial, last = reading->last_serial;

    if (strcmp(packet->ring.name, reading->ring) != 0)
        return MEDIA_OK;
    reading->has_frames |= packet->kind == PACKET_FRAME;
    if (packet->kind != PACKET_VIDEO || (reading->packets && video_is_repeat(serial, last)))
        return MEDIA_OK;

    struct gpuring_packet kept = as_kept(packet);
    if (!reading->packets || serial != last + 1) {
        /* A recorder that was started again may begin with packets that the last one had. */
        bool is_old = kept.id.ring && kept.id.ring == reading->last_id.ring &&
                      kept.id.sequence <= reading->last_id.sequence;

        if (is_old && kept.id.sequence == reading->last_id.sequence)
            reading->last_serial = serial;
        if (is_old || !(kept.flags & GPURING_PACKET_KEY))
            return MEDIA_OK;
        kept.flags |= GPURING_PACKET_FIRST;
    }
    reading->last_serial = serial;
    reading->last_id = kept.id;
    reading->packets++;
    return clip_add(reading->clip, &kept);
}

/* The clip says what it could not cover. */
static enum media_result take_cut(void *user, const char *path)
{
    (void)user;
    (void)path;
    return MEDIA_OK;
}

static enum media_result explain_no_packets(const struct reading *reading, int64_t time_ns)
{
    struct media_context *context = reading->reader.context;
    struct time_span extent = reading->reader.playlist.extent;
    uint64_t time = (uint64_t)time_ns;

    if (reading->has_frames)
        return media_fail(context,
                          "ring '%s' was recorded as frames, and a clip needs 'record --encoded'",
                          reading->ring);
    /* The distance shows a wrong time zone, or files that are gone. */
    if (time < extent.first && extent.first <= INT64_MAX)
        return media_fail(context, "the recordings start %s after the event",
                          text_duration((int64_t)(extent.first - time)).chars);
    if (time > extent.last && extent.last)
        return media_fail(context, "the recordings stop %s before the event",
                          text_duration((int64_t)(time - extent.last)).chars);
    return media_fail(context, "the recordings have no %s '%s' at that time",
                      reading->has_ring ? "video of ring" : "ring", reading->ring);
}

/* Gives a pattern that matches only that name. */
static void quote(const char *name, char pattern[2 * RING_NAME_ROOM])
{
    for (const char *next = name; *next; next++) {
        if (ring_name_is_pattern(name) && strchr("*?[\\", *next))
            *pattern++ = '\\';
        *pattern++ = *next;
    }
    *pattern = '\0';
}

enum media_result clip_source_fill(struct media_context *context, struct clip *clip,
                                   const struct clip_request *request, const char *ring,
                                   char *const *paths)
{
    static const struct recording_visitor visitor = {note_ring, take_packet, take_cut};
    struct reading reading = {.clip = clip, .ring = ring};
    struct recording_reader *reader = &reading.reader;
    int64_t time_ns = request->wall_time_ns;
    char pattern[2 * RING_NAME_ROOM];

    if (ring_names_check(context, (char *const[]){(char *)ring, NULL}))
        return MEDIA_ERROR;
    quote(ring, pattern);
    /* The clip goes by the camera's own times, which may lie somewhat beside the file's. */
    *reader = (struct recording_reader){
        .context = context,
        .only = pattern,
        .start = {MOMENT_TIME_OF_DAY, MAX(time_ns - request->before_ns - SLACK, 0)},
        .end = {MOMENT_TIME_OF_DAY, time_ns + request->after_ns + (int64_t)LONGEST_REORDERING},
        .by_time = true,
        .limit = RECORDING_MAX_CHUNK,
        .visitor = &visitor,
        .user = &reading};

    enum media_result result = recording_open(reader, paths);
    if (!result)
        result = recording_read(reader);
    recording_close(reader);
    if (result == MEDIA_END && !media_interrupted(context))
        return MEDIA_OK;
    return result || reading.packets ? result : explain_no_packets(&reading, time_ns);
}
