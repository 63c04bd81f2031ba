#include "recording/recording_writer.h"

#include "media/text.h"
#include "recording/format.h"
#include "recording/ros_image.h"

#include <inttypes.h>
#include <string.h>

#define PACKET_SCHEMA                                                                              \
    "# A frame or an ending of a ring. See doc/recording.md in gpuring.\nuint8[] data\n"

#define TOPIC_ROOM (RING_NAME_ROOM + PART_NAME_ROOM + sizeof "/_/_/packets_65535")

/* What a topic holds. Those of video come last. */
enum holding { PACKETS, KEYS, IMAGES, VIDEO, JPEGS, OWN_VIDEO };

enum { SCHEMA_PACKET = 1, SCHEMA_IMAGE };

static const struct {
    const char *suffix, *schema_name, *schema;
} holdings[] = {
    [PACKETS] = {"/packets", PACKET_SCHEMA_NAME, PACKET_SCHEMA},
    [KEYS] = {"/keys", PACKET_SCHEMA_NAME, PACKET_SCHEMA},
    [IMAGES] = {"/image", IMAGE_SCHEMA_NAME, ros_image_schema},
    [VIDEO] = {"/video", VIDEO_SCHEMA_NAME, ros_compressed_schema},
    [JPEGS] = {"/jpeg", JPEG_SCHEMA_NAME, ros_compressed_schema},
    [OWN_VIDEO] = {"/coded", OWN_VIDEO_SCHEMA_NAME, ros_own_video_schema},
};

/* As Foxglove calls them. */
static const char *const codec_formats[] = {
    [GPURING_CODEC_H264] = "h264", [GPURING_CODEC_HEVC] = "h265", [GPURING_CODEC_MJPEG] = "jpeg"};

/* Names of rings and parts may keep coming. Once only one topic is left, new images stay in their
 * packets, and new rings share that topic, since each packet names its ring. */
static const struct ring_shape other_rings;

/* ROS allows letters, digits and single underscores, and no digit first. */
static char *append_token(char *end, const char *name)
{
    *end++ = '/';
    if (*name >= '0' && *name <= '9')
        *end++ = '_';
    for (; *name; name++) {
        if (strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *name))
            *end++ = *name;
        else if (end[-1] != '_')
            *end++ = '_';
    }
    return end;
}

/* part is empty for packets, and for a frame's first part. */
static void name_topic(const struct recording_writer *writer, enum holding holding,
                       const char *ring, const char *part, char topic[TOPIC_ROOM])
{
    char *end = *ring ? append_token(topic, ring) : topic;

    if (*part)
        end = append_token(end, part);
    end = stpcpy(end, holdings[holding].suffix);
    if (name_map_find(&writer->topics, topic))
        snprintf(end, (size_t)(topic + TOPIC_ROOM - end), "_%d", writer->mcap.channel_count + 1);
}

static enum media_result write_schema(struct recording_writer *writer, enum holding holding)
{
    return mcap_write_schema(&writer->mcap, holdings[holding].schema_name, "ros2msg",
                             holdings[holding].schema);
}

/* Gives 0 if it cannot be written. Those of video are only in the files that need them. */
static uint16_t get_schema(struct recording_writer *writer, enum holding holding)
{
    if (holding < VIDEO)
        return holding == IMAGES ? SCHEMA_IMAGE : SCHEMA_PACKET;

    uint16_t *number = &writer->video_schemas[holding - VIDEO];
    if (!*number && !write_schema(writer, holding))
        *number = writer->mcap.schema_count;
    return *number;
}

static enum media_result add_channel(struct recording_writer *writer, enum holding holding,
                                     const struct ring_shape *ring, const char *topic)
{
    struct text slot_size = text_format("%" PRIu64, ring->slot_size);
    struct text slots = text_format("%" PRIu32, ring->slots);
    struct text metadata_size = text_format("%" PRIu32, ring->metadata_size);
    const char *metadata[] = {
        "offered_qos_profiles",
        "", /* which rosbag2 requires */
        KEY_RING,
        ring->name, //
        KEY_SLOT_SIZE,
        slot_size.chars, //
        KEY_SLOTS,
        slots.chars, //
        KEY_METADATA_SIZE,
        metadata_size.chars, //
        KEY_MEMORY,
        ring->on_host ? "host" : "device", //
        holding == KEYS ? KEY_KEYS : NULL,
        "true", //
        NULL,
    };
    uint16_t schema = get_schema(writer, holding);

    return schema ? mcap_write_channel(&writer->mcap, schema, topic, MESSAGE_ENCODING, metadata)
                  : MEDIA_ERROR;
}

/* Leaves 0 if there is no room for another topic. */
static enum media_result get_channel(struct recording_writer *writer, enum holding holding,
                                     const struct ring_shape *ring, const char *part,
                                     uint16_t *channel)
{
    char key[TOPIC_ROOM], topic[TOPIC_ROOM];

    snprintf(key, sizeof key, "%d/%s/%s", holding, ring->name, part);
    uint16_t *number = name_map_find(&writer->channels, key);
    *channel = number ? *number : 0;
    if (number ||
        (ring != &other_rings && writer->mcap.channel_count >= MCAP_WRITER_MAX_CHANNELS - 1))
        return MEDIA_OK;

    name_topic(writer, holding, ring->name, part, topic);
    number = name_map_add(&writer->channels, key, sizeof *number);
    if (!number || !name_map_add(&writer->topics, topic, 0))
        return media_fail(writer->mcap.context, "out of memory");
    *channel = *number = writer->mcap.channel_count + 1;
    return add_channel(writer, holding, ring, topic);
}

static enum media_result begin_file(struct recording_writer *writer)
{
    struct mcap_writer *mcap = &writer->mcap;
    struct text library = text_format(LIBRARY_PREFIX "%s", gpuring_version());

    if (writer->number)
        library = text_format("%s" SERIES_MARK "%" PRIu64, library.chars, writer->number);
    if (mcap_write_header(mcap, PROFILE, library.chars) || write_schema(writer, PACKETS))
        return MEDIA_ERROR;
    return write_schema(writer, IMAGES);
}

/* No two messages share a log time, so that a tool that sorts them keeps their order. */
static uint64_t next_log_time(const struct recording_writer *writer, const struct packet *packet)
{
    int64_t steady = packet->time_ns - writer->clock_step_ns;

    return steady > (int64_t)writer->log_time ? (uint64_t)steady : writer->log_time + 1;
}

static void add_message(struct recording_writer *writer, const struct packet *packet,
                        uint16_t channel, const struct slice *pieces, size_t count)
{
    uint64_t time = packet->time_ns < 0 ? 0 : (uint64_t)packet->time_ns;

    writer->log_time = next_log_time(writer, packet);
    struct mcap_stamp stamp = {channel, (uint32_t)packet->sequence, writer->log_time, time};
    mcap_add_message(&writer->mcap, &stamp, pieces, count);
}

static void add_packet(struct recording_writer *writer, struct packet *packet, uint16_t channel)
{
    struct slice pieces[1 + PACKET_MAX_PIECES];
    size_t count = packet_encode(packet, &writer->packet_head, pieces + 1);
    uint64_t size = 0;

    for (size_t i = 1; i <= count; i++)
        size += pieces[i].size;
    ros_put_bytes_head(&writer->message_head, (uint32_t)size);
    pieces[0] = buffer_slice(&writer->message_head);
    add_message(writer, packet, channel, pieces, 1 + count);
}

static void add_image(struct recording_writer *writer, const struct packet *packet,
                      const struct packet_part *part, struct ros_image *image, uint16_t channel)
{
    struct slice pieces[1 + PACKET_MAX_SPANS];

    image->stamp_ns = packet->facts.capture_clock ? packet->facts.capture_time_ns : packet->time_ns;
    image->frame_id = slice_of(packet->ring.name);
    ros_put_image_head(&writer->message_head, image);
    pieces[0] = buffer_slice(&writer->message_head);
    for (uint32_t i = 0; i < part->omitted_count; i++)
        pieces[1 + i] = (struct slice){part->data + part->omitted[i].offset, part->omitted[i].size};
    add_message(writer, packet, channel, pieces, 1 + part->omitted_count);
}

static enum media_result count_written(struct recording_writer *writer, enum media_result result)
{
    if (!result && !writer->mcap.chunk_size)
        writer->frames += writer->unwritten_frames;
    if (!writer->mcap.chunk_size)
        writer->unwritten_frames = writer->has_raw = 0;
    return result;
}

static enum media_result get_packet_channel(struct recording_writer *writer, enum holding holding,
                                            const struct packet *packet, uint16_t *channel)
{
    enum media_result result = get_channel(writer, holding, &packet->ring, "", channel);

    return result || *channel ? result : get_channel(writer, PACKETS, &other_rings, "", channel);
}

static void add_video_message(struct recording_writer *writer, const struct video_message *message,
                              enum holding holding, uint16_t channel)
{
    struct buffer *out = &writer->message_head;
    size_t array = ros_put_compressed(out, &message->fields, holding == OWN_VIDEO);
    struct slice pieces[] = {
        {out->data, array}, message->fields.data, {out->data + array, out->size - array}};
    struct mcap_stamp stamp = {channel, message->sequence, message->log_time,
                               message->publish_time};

    writer->log_time = message->log_time;
    mcap_add_message(&writer->mcap, &stamp, pieces, sizeof pieces / sizeof *pieces);
}

/* Foxglove's message cannot say that it is late, so then its packet must, if that changes the
 * order.
 */
static enum media_result add_video(struct recording_writer *writer, struct packet *packet)
{
    struct video_fields *video = &packet->video;
    struct video_track *track = video_tracks_find(&writer->tracks, packet->ring.name);
    enum holding holding = video->codec == GPURING_CODEC_MJPEG ? JPEGS
                           : video->flags & VIDEO_REORDERS     ? OWN_VIDEO
                                                               : VIDEO;
    bool is_known = video->codec && video->codec < sizeof codec_formats / sizeof *codec_formats;
    uint16_t channel, video_channel = 0;
    uint64_t frame_time = (uint64_t)(packet->time_ns - writer->clock_step_ns);
    struct video_message message = {.log_time = next_log_time(writer, packet)};
    struct packet predicted;

    if (!track)
        return media_fail(writer->mcap.context, "out of memory");
    if (is_known && get_channel(writer, holding, &packet->ring, "", &video_channel))
        return MEDIA_ERROR;
    video->late_ns = message.log_time - frame_time;
    packet->part->omitted[0] = (struct span){0, packet->part->used};
    packet->part->omitted_count = video_channel > 0;

    bool is_implied = video_channel && video_track_describe(track, packet, &message, &predicted) &&
                      (holding == OWN_VIDEO || frame_time > writer->raw_log_time);
    if (!is_implied) {
        if (get_packet_channel(writer, video->flags & GPURING_PACKET_KEY ? KEYS : PACKETS, packet,
                               &channel))
            return MEDIA_ERROR;
        add_packet(writer, packet, channel);
        message.log_time++;
    }
    if (!video_channel)
        return MEDIA_OK;
    message.fields.frame_id = slice_of(packet->ring.name);
    message.fields.encoding = slice_of(codec_formats[video->codec]);
    add_video_message(writer, &message, holding, video_channel);
    writer->mcap.copied.failed |=
        !video_track_keep(track, &message, is_implied ? &predicted : packet);
    return MEDIA_OK;
}

static enum media_result add_raw(struct recording_writer *writer, struct packet *packet)
{
    struct ros_image images[GPURING_MAX_PARTS];
    uint16_t channel = 0, image_channels[GPURING_MAX_PARTS] = {0};
    uint32_t parts = packet_part_count(packet);
    enum media_result result = get_packet_channel(writer, PACKETS, packet, &channel);

    for (uint32_t i = 0; !result && i < parts; i++) {
        struct packet_part *part = &packet->part[i];

        if (ros_image_from_part(part, &images[i]))
            result =
                get_channel(writer, IMAGES, &packet->ring, i ? part->name : "", &image_channels[i]);
        if (!image_channels[i])
            part->omitted_count = 0;
    }
    if (result)
        return result;

    add_packet(writer, packet, channel);
    for (uint32_t i = 0; i < parts; i++) {
        if (image_channels[i])
            add_image(writer, packet, &packet->part[i], &images[i], image_channels[i]);
    }
    writer->raw_log_time = writer->log_time;
    writer->has_raw = true;
    return MEDIA_OK;
}

enum media_result recording_write(struct recording_writer *writer, struct packet *packet)
{
    struct mcap_writer *mcap = &writer->mcap;
    bool is_video = packet->kind == PACKET_VIDEO;

    if ((!mcap->size && begin_file(writer)) || (is_video ? add_video : add_raw)(writer, packet))
        return MEDIA_ERROR;
    mcap->compresses_small |= is_video && HAVE_ZSTD && !mcap->compress;
    if (is_video && packet->video.flags & VIDEO_PUBLISHED && !packet_has_frame(packet))
        writer->lead_in_size += packet->part->used;
    writer->mcap.copied.failed |= writer->packet_head.failed || writer->message_head.failed;
    writer->unwritten_frames += packet_has_frame(packet);
    return count_written(writer, mcap_commit(&writer->mcap));
}

enum media_result recording_flush(struct recording_writer *writer)
{
    return count_written(writer, mcap_flush(&writer->mcap));
}

enum media_result recording_writer_close(struct recording_writer *writer)
{
    if (!writer->mcap.failed)
        recording_flush(writer);
    name_map_free(&writer->channels);
    name_map_free(&writer->topics);
    video_tracks_free(&writer->tracks);
    buffer_free(&writer->packet_head);
    buffer_free(&writer->message_head);
    return mcap_writer_close(&writer->mcap);
}
