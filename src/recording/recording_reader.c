#include "recording/recording_reader.h"

#include "carry/ring_names.h"
#include "recording/codec_names.h"

#include <inttypes.h>
#include <sys/param.h>

#define SURVEY_BYTES (UINT64_C(512) << 20) /* read in search of each topic's first image */
#define MAX_PIXELS (UINT64_C(8192) * 8192)
#define SPARE_ROOM 8192 /* that a copy may keep beyond twice its size */

static enum media_result give_packet(void *user)
{
    struct recording_reader *reader = user;
    enum media_result result = MEDIA_OK;
    bool is_needed =
        !reader->is_early || reader->is_surveying || reader->packet.kind == PACKET_VIDEO;

    if (packet_is_known(&reader->packet) && is_needed)
        result = reader->is_surveying ? reader->visitor->on_ring(reader->user, &reader->packet.ring)
                                      : reader->visitor->on_packet(reader->user);
    reader->is_stopped = result;
    return result;
}

/* == A recording's packets == */

static void free_copies(struct recording_reader *reader, uint32_t first)
{
    for (uint32_t i = first; i < GPURING_MAX_PARTS; i++)
        buffer_free(&reader->copies[i]);
}

/* The next message may be in another chunk, which takes this one's place in memory. */
static enum media_result keep(struct recording_reader *reader, uint32_t index, struct slice *bytes)
{
    struct buffer *copy = &reader->copies[index];

    if (copy->capacity / 2 > bytes->size + SPARE_ROOM)
        buffer_free(copy);
    copy->size = 0;
    put_bytes(copy, *bytes);
    *bytes = buffer_slice(copy);
    return copy->failed ? media_fail(reader->context, "out of memory") : MEDIA_OK;
}

static struct video_message video_message_of(const struct message *message, struct ros_image fields)
{
    return (struct video_message){message->sequence, message->log_time, message->publish_time,
                                  fields};
}

/* Reads the message with a part's omitted bytes. Gives MEDIA_END if the file is cut before it. */
static enum media_result read_omitted(struct recording_reader *reader, struct log_file *file,
                                      const struct packet_part *part, struct video_message *found)
{
    const char *ring = reader->packet.ring.name;
    struct message message;
    struct ros_image image;
    enum media_result result = log_file_next(file, &message);

    if (result == MEDIA_END && (!file->is_whole || media_interrupted(reader->context)))
        return MEDIA_END;
    if (result == MEDIA_ERROR)
        return result;
    if (result || message.channel->format.type->content == CONTENT_PACKET ||
        !ros_parse(message.channel->format, message.data, &image) ||
        !slice_is(image.frame_id, ring) || image.data.size != packet_omitted_size(part))
        return log_file_fail(file,
                             "a frame of ring '%s' lacks its image; a file that is "
                             "filtered must keep all of a ring's topics",
                             ring);
    *found = video_message_of(&message, image);
    return MEDIA_OK;
}

static enum media_result read_images(struct recording_reader *reader, struct log_file *file,
                                     struct slice bytes, uint32_t images)
{
    struct packet *packet = &reader->packet;
    uint32_t copies = 0;
    enum media_result result = keep(reader, copies++, &bytes);

    if (!result)
        packet_decode(bytes, packet);
    for (struct packet_part *part = packet->part; !result && images; part++) {
        struct video_message message = {0};
        struct slice *pixels = &message.fields.data;

        if (!part->omitted_count)
            continue;
        result = read_omitted(reader, file, part, &message);
        if (!result && --images)
            result = keep(reader, copies++, pixels);
        part->omitted_data = pixels->data;
    }
    free_copies(reader, copies);
    return result;
}

static bool wants_ring(const struct recording_reader *reader, const char *ring)
{
    return !reader->only || ring_name_matches(reader->only, ring);
}

uint64_t recording_frame_time(const struct recording_reader *reader)
{
    uint64_t late_ns = reader->packet.kind == PACKET_VIDEO ? reader->packet.video.late_ns : 0;

    return reader->log_time - MIN(late_ns, reader->log_time);
}

static bool is_in_span(const struct recording_reader *reader, uint64_t time)
{
    return time >= reader->playlist.span.first && time <= reader->playlist.span.last;
}

static enum media_result give_video(struct recording_reader *reader)
{
    reader->has_video = true;
    if (!is_in_span(reader, recording_frame_time(reader)))
        reader->packet.video.flags &= ~(uint32_t)VIDEO_SHOWN;
    return give_packet(reader);
}

/* Joins the packet to its message. */
static enum media_result take_video(struct recording_reader *reader, struct log_file *file,
                                    struct video_track *track, const struct video_message *message)
{
    struct packet *packet = &reader->packet;

    if (packet->part->used != message->fields.data.size)
        return log_file_fail(file, "a packet of video is partly omitted");
    if (!track || !video_track_keep(track, message, packet))
        return media_fail(reader->context, "out of memory");
    packet_decode(buffer_slice(&track->head), packet);
    packet->part->omitted_count = 0;
    packet->part->data = message->fields.data.data;
    return give_video(reader);
}

static enum media_result take_video_packet(struct recording_reader *reader, struct log_file *file,
                                           struct slice bytes)
{
    struct packet *packet = &reader->packet;
    struct video_message message = {0};

    if (!packet->part->omitted_count)
        return give_video(reader);
    if (keep(reader, 0, &bytes))
        return MEDIA_ERROR;
    packet_decode(bytes, packet);

    enum media_result result = read_omitted(reader, file, packet->part, &message);
    if (result)
        return result == MEDIA_END ? MEDIA_OK : result;
    return take_video(reader, file, video_tracks_find(&reader->tracks, packet->ring.name),
                      &message);
}

/* A message of video that follows no packet stands for one. After a seek, there may be none to go
 * by. An image's packet was passed over. */
static enum media_result take_lone_message(struct recording_reader *reader, struct log_file *file,
                                           const struct message *message)
{
    const struct channel *channel = message->channel;
    struct video_track *track = name_map_find(&reader->tracks.by_ring, channel->ring.name);
    struct ros_image fields;

    if (!track || channel->format.type->content == CONTENT_RAW)
        return MEDIA_OK;
    if (!ros_parse(channel->format, message->data, &fields))
        return log_file_fail(file, "a message of video is cut short");

    struct video_message video = video_message_of(message, fields);
    if (!video_track_predict(track, &video, &reader->packet))
        return log_file_fail(file, "a message of video has damaged fields");
    return take_video(reader, file, track, &video);
}

static enum media_result take_packet(struct recording_reader *reader, struct log_file *file,
                                     const struct message *message)
{
    struct packet *packet = &reader->packet;
    struct ros_image fields;
    uint32_t images = 0;

    const char *problem = ros_parse(message->channel->format, message->data, &fields)
                              ? packet_decode(fields.data, packet)
                              : "a packet is cut short";
    if (problem)
        return log_file_fail(file, "%s", problem);
    if (!wants_ring(reader, packet->ring.name))
        return MEDIA_OK;
    if (packet->kind == PACKET_VIDEO)
        return take_video_packet(reader, file, fields.data);
    if (!is_in_span(reader, message->log_time))
        return MEDIA_OK;
    for (uint32_t i = 0; i < packet_part_count(packet); i++)
        images += packet->part[i].omitted_count > 0;

    enum media_result result = images ? read_images(reader, file, fields.data, images) : MEDIA_OK;
    return !result ? give_packet(reader) : result == MEDIA_END ? MEDIA_OK : result;
}

static bool is_video(const struct message *message)
{
    struct ros_image fields;

    return message->channel->format.type->content != CONTENT_RAW &&
           ros_parse(message->channel->format, message->data, &fields) &&
           codec_of(&fields).is_video;
}

static enum media_result take(struct recording_reader *reader, struct log_file *file,
                              const struct message *message)
{
    const struct topic *topic = message->channel->topic;

    reader->is_early = message->log_time < reader->playlist.span.first;
    reader->log_time = message->log_time;
    reader->is_bag = !file->has_packets;
    if (message->channel->format.type->content == CONTENT_PACKET)
        return take_packet(reader, file, message);
    if (file->has_packets && message->channel->ring.name[0])
        return take_lone_message(reader, file, message);
    if (message->log_time > reader->playlist.span.last || !topic->is_wanted || topic->lacks_ring ||
        (reader->is_surveying && topic->has_frames) || (reader->is_early && !is_video(message)))
        return MEDIA_OK;
    return topic_frames_take(&reader->frames, message);
}

/* == Surveying == */

static bool is_known(const struct log_file *file, const struct channel *channel)
{
    if (channel->is_empty || (file->has_packets && (channel->ring.name[0] || channel->messages)))
        return true;
    return !file->has_packets &&
           (channel->topic->has_frames || channel->topic->lacks_ring || !channel->topic->is_wanted);
}

/* Whether only a message can tell what ring some channel needs. */
static bool has_unknown_ring(const struct log_file *file)
{
    for (size_t i = 0; i < log_file_channel_count(file); i++) {
        if (!is_known(file, log_file_channel(file, i)))
            return true;
    }
    return !log_file_channel_count(file);
}

static enum media_result survey(void *user, struct log_file *file)
{
    struct recording_reader *reader = user;
    enum media_result result = MEDIA_OK;
    struct message message;

    for (size_t i = 0; !result && i < log_file_channel_count(file); i++) {
        const struct channel *channel = log_file_channel(file, i);

        reader->has_video |= channel->has_keys;
        if (channel->format.type->content == CONTENT_PACKET && channel->ring.name[0])
            result = reader->visitor->on_ring(reader->user, &channel->ring);
    }
    reader->is_stopped = result;
    while (!result && has_unknown_ring(file) &&
           reader->surveyed_bytes + file->bytes_read < SURVEY_BYTES) {
        result = log_file_next(file, &message);
        if (!result)
            result = take(reader, file, &message);
    }
    if (!reader->is_stopped)
        result = topic_frames_flush(&reader->frames, ENDING_CLEAN);
    topic_frames_reset(&reader->frames);
    video_tracks_free(&reader->tracks);
    reader->surveyed_bytes += file->has_packets ? 0 : file->bytes_read;
    return reader->is_stopped ? result : MEDIA_OK;
}

/* == The calls == */

enum media_result recording_open(struct recording_reader *reader, char *const *paths)
{
    reader->topics =
        (struct topics){.context = reader->context, .only = reader->only, .prefix = reader->prefix};
    reader->playlist = (struct playlist){.context = reader->context,
                                         .topics = &reader->topics,
                                         .limit = reader->limit,
                                         .start = reader->start,
                                         .end = reader->end,
                                         .by_time = reader->by_time};
    reader->frames = (struct topic_frames){.topics = &reader->topics,
                                           .max_pixels = MIN(MAX_PIXELS, reader->limit),
                                           .packet = &reader->packet,
                                           .on_packet = give_packet,
                                           .user = reader};
    reader->is_surveying = reader->frames.is_quiet = true;

    enum media_result result = playlist_open(&reader->playlist, paths, survey, reader);
    reader->is_surveying = reader->frames.is_quiet = false;
    return result;
}

void recording_close(struct recording_reader *reader)
{
    playlist_close(&reader->playlist);
    topics_free(&reader->topics);
    video_tracks_free(&reader->tracks);
    free_copies(reader, 0);
}

static enum media_result take_cut(struct recording_reader *reader, const char *path)
{
    enum media_result result = topic_frames_flush(&reader->frames, ENDING_CRASHED);

    if (result)
        return result;
    result = reader->visitor->on_cut(reader->user, path);
    reader->is_stopped = result;
    return result;
}

static void say_drops(const struct recording_reader *reader)
{
    for (const struct topic *topic = reader->topics.first; topic; topic = topic->next) {
        if (topic->dropped)
            media_say(reader->context, MEDIA_EVENT, "topic %s: %s of %" PRIu64 " gave no frame",
                      topic->name, text_count(topic->dropped, "message").chars, topic->messages);
    }
}

enum media_result recording_read(struct recording_reader *reader)
{
    enum media_result result = MEDIA_OK;
    struct playlist_item item;

    playlist_rewind(&reader->playlist);
    while (!result && !(result = playlist_next(&reader->playlist, &item))) {
        reader->follows_seam |= item.follows_seam;
        if (item.follows_seam)
            video_tracks_free(&reader->tracks);
        if (item.file)
            reader->fraction = item.fraction;
        result = item.file ? take(reader, item.file, &item.message) : take_cut(reader, item.path);
    }
    if (result == MEDIA_END && !reader->is_stopped && !media_interrupted(reader->context))
        result = topic_frames_flush(&reader->frames, ENDING_CLEAN);
    if (!reader->passes++)
        say_drops(reader);
    topic_frames_reset(&reader->frames);
    return result;
}
