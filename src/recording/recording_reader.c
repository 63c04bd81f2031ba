#include "recording/recording_reader.h"

#include "recording/format.h"
#include "recording/mcap.h"
#include "recording/ros_image.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CHANNELS 16384
#define SURVEY_BYTES (UINT64_C(512) << 20) /* read in search of each topic's first image */
#define SPARE_ROOM 8192                    /* that a copy may keep beyond twice its size */

enum content { CONTENT_UNDEFINED, CONTENT_OTHER, CONTENT_PACKETS, CONTENT_IMAGES };

/* In channel_places. Otherwise it holds an index, counted from FIRST_PLACE. */
enum { PLACE_UNDEFINED, PLACE_IGNORED, FIRST_PLACE };

struct channel {
    enum content content;
    char topic[RING_NAME_ROOM];
    struct ring_shape ring; /* from its metadata, if gpuring wrote it */
    uint64_t messages;
    bool was_refused;
};

struct message {
    struct channel *channel;
    uint64_t log_time;
    struct slice data;
};

static void free_copies(struct recording_reader *reader, uint32_t first)
{
    for (uint32_t i = first; i < GPURING_MAX_PARTS; i++)
        buffer_free(&reader->copies[i]);
}

void recording_reader_close(struct recording_reader *reader)
{
    mcap_reader_close(&reader->mcap);
    buffer_free(&reader->channels);
    free_copies(reader, 0);
}

static struct channel *channel_at(const struct recording_reader *reader, size_t index)
{
    return (struct channel *)reader->channels.data + index;
}

static size_t channel_count(const struct recording_reader *reader)
{
    return reader->channels.size / sizeof(struct channel);
}

static enum media_result define_schema(struct recording_reader *reader, struct slice record)
{
    struct cursor in = {.rest = record};
    uint16_t id = take_u16(&in);
    struct slice name = take_block(&in);

    if (in.failed)
        return mcap_fail(&reader->mcap, "the file is damaged: a schema is cut short");
    if (id && !reader->schemas[id])
        reader->schemas[id] = slice_is(name, PACKET_SCHEMA_NAME)  ? CONTENT_PACKETS
                              : slice_is(name, IMAGE_SCHEMA_NAME) ? CONTENT_IMAGES
                                                                  : CONTENT_OTHER;
    return MEDIA_OK;
}

static uint64_t number_in(struct slice value)
{
    char text[24];

    slice_to_text(value, text, sizeof text);
    return strtoull(text, NULL, 10);
}

static void read_shape(struct slice map, struct ring_shape *ring)
{
    for (struct cursor in = {.rest = map}; in.rest.size;) {
        struct slice key = take_block(&in), value = take_block(&in);

        if (slice_is(key, KEY_RING))
            slice_to_text(value, ring->name, sizeof ring->name);
        else if (slice_is(key, KEY_SLOT_SIZE))
            ring->slot_size = number_in(value);
        else if (slice_is(key, KEY_SLOTS))
            ring->slots = (uint32_t)number_in(value);
        else if (slice_is(key, KEY_METADATA_SIZE))
            ring->metadata_size = (uint32_t)number_in(value);
        else if (slice_is(key, KEY_MEMORY))
            ring->on_host = slice_is(value, "host");
    }
}

static enum media_result define_channel(struct recording_reader *reader, struct slice record)
{
    struct cursor in = {.rest = record};
    uint16_t id = take_u16(&in), schema = take_u16(&in);
    struct slice topic = take_block(&in), encoding = take_block(&in), map = take_block(&in);
    struct channel channel = {.content = schema ? reader->schemas[schema] : CONTENT_OTHER};

    if (in.failed || !channel.content)
        return mcap_fail(&reader->mcap, "the file is damaged: a channel has no schema or no end");
    if (reader->channel_places[id])
        return MEDIA_OK;
    if (channel.content == CONTENT_OTHER || !slice_is(encoding, MESSAGE_ENCODING)) {
        reader->channel_places[id] = PLACE_IGNORED;
        return MEDIA_OK;
    }
    if (channel_count(reader) == MAX_CHANNELS)
        return mcap_fail(&reader->mcap, "there are more than %d topics of frames", MAX_CHANNELS);
    if (topic.size >= sizeof channel.topic)
        topic.size = sizeof channel.topic - 1;
    slice_to_text(topic, channel.topic, sizeof channel.topic);
    read_shape(map, &channel.ring);
    put_object(&reader->channels, channel);
    if (reader->channels.failed)
        return mcap_fail(&reader->mcap, "out of memory");
    reader->channel_places[id] = (uint16_t)(FIRST_PLACE + channel_count(reader) - 1);
    return MEDIA_OK;
}

static enum media_result define(struct recording_reader *reader, const struct mcap_record *record)
{
    return (record->opcode == MCAP_SCHEMA ? define_schema : define_channel)(reader,
                                                                            record->content);
}

/* The first definition of an id holds, so the summary's comes first: it has a checksum, and those
 * among the data may not. Any that is of no use here is met again there. */
static void read_outline(struct recording_reader *reader)
{
    struct mcap_record record;

    mcap_begin_outline(&reader->mcap);
    while (mcap_next_in_outline(&reader->mcap, &record) == MEDIA_OK)
        define(reader, &record);
    mcap_rewind(&reader->mcap);
    reader->has_outline = true;
}

/* Finds the next packet or image. */
static enum media_result next_message(struct recording_reader *reader, struct message *message)
{
    for (;;) {
        struct mcap_record record;
        enum media_result result = mcap_next(&reader->mcap, &record);

        if (!result && record.opcode != MCAP_MESSAGE)
            result = define(reader, &record);
        if (result)
            return result;
        if (record.opcode != MCAP_MESSAGE)
            continue;

        struct cursor in = {.rest = record.content};
        uint16_t place = reader->channel_places[take_u16(&in)];
        take_u32(&in);
        message->log_time = take_u64(&in);
        take_u64(&in);
        message->data = in.rest;
        if (in.failed || place == PLACE_UNDEFINED) {
            mcap_fail(&reader->mcap, "the file is damaged: a message has no channel");
            return MEDIA_ERROR;
        }
        if (place != PLACE_IGNORED) {
            message->channel = channel_at(reader, place - FIRST_PLACE);
            message->channel->messages++;
            return MEDIA_OK;
        }
    }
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
    return copy->failed ? mcap_fail(&reader->mcap, "out of memory") : MEDIA_OK;
}

static enum media_result read_pixels(struct recording_reader *reader, struct packet_part *part,
                                     struct slice *pixels)
{
    const char *ring = reader->packet.ring.name;
    struct message message;
    struct ros_image image;
    enum media_result result = next_message(reader, &message);

    if (result == MEDIA_END && (!reader->mcap.is_whole || media_interrupted(reader->mcap.context)))
        return MEDIA_END;
    if (result == MEDIA_ERROR)
        return result;
    if (result || message.channel->content != CONTENT_IMAGES ||
        !ros_parse_image(message.data, &image) || !slice_is(image.frame_id, ring) ||
        image.data.size != packet_omitted_size(part))
        return mcap_fail(&reader->mcap,
                         "a frame of ring '%s' lacks its image; a file that is "
                         "filtered must keep all of a ring's topics",
                         ring);
    *pixels = image.data;
    return MEDIA_OK;
}

static enum media_result read_packet(struct recording_reader *reader, struct slice message)
{
    struct packet *packet = &reader->packet;
    uint32_t images = 0, copies = 0;
    struct slice bytes;

    const char *problem =
        ros_parse_bytes(message, &bytes) ? packet_decode(bytes, packet) : "a packet is cut short";
    if (problem)
        return mcap_fail(&reader->mcap, "%s", problem);
    for (uint32_t i = 0; i < packet_part_count(packet); i++)
        images += packet->part[i].omitted_count > 0;
    if (!images)
        return MEDIA_OK;

    enum media_result result = keep(reader, copies++, &bytes);
    if (!result)
        packet_decode(bytes, packet);
    for (struct packet_part *part = packet->part; !result && images; part++) {
        struct slice pixels = {0};

        if (!part->omitted_count)
            continue;
        result = read_pixels(reader, part, &pixels);
        if (!result && --images)
            result = keep(reader, copies++, &pixels);
        part->omitted_data = pixels.data;
    }
    free_copies(reader, copies);
    return result;
}

/* /camera/image_raw becomes camera.image_raw, since a ring's name has no slash. */
static void name_ring(const char *topic, char name[RING_NAME_ROOM])
{
    topic += strspn(topic, "/");
    snprintf(name, RING_NAME_ROOM, "%s", *topic ? topic : "image");
    while ((name = strchr(name, '/')))
        *name = '.';
}

/* Leaves a packet of no kind if the image is passed over. */
static enum media_result read_image(struct recording_reader *reader, const struct message *message)
{
    struct channel *channel = message->channel;
    struct packet *packet = &reader->packet;
    struct ros_image image;

    memset(packet, 0, offsetof(struct packet, part));
    if (!ros_parse_image(message->data, &image))
        return mcap_fail(&reader->mcap, "an image of topic %s is damaged", channel->topic);
    if (!image.width || !image.height)
        return MEDIA_OK;

    int error = ros_image_to_part(&image, packet->part);
    if (error == -EINVAL)
        return mcap_fail(&reader->mcap, "the sizes in an image of topic %s disagree",
                         channel->topic);
    if (error && !channel->was_refused && !reader->is_quiet) {
        channel->was_refused = true;
        media_say(reader->mcap.context, MEDIA_EVENT,
                  "leaving out topic %s, since rings lack the encoding '%.*s'", channel->topic,
                  image.encoding.size < 32 ? (int)image.encoding.size : 32, image.encoding.data);
    }
    if (error)
        return MEDIA_OK;
    packet->kind = PACKET_FRAME;
    name_ring(channel->topic, packet->ring.name);
    packet->ring.slot_size = packet->part->used;
    packet->time_ns = (int64_t)message->log_time;
    packet->sequence = packet->facts.source_number = channel->messages - 1;
    packet->facts.source_time_ns = image.stamp_ns ? image.stamp_ns : GPURING_NO_TIME;
    packet->facts.capture_time_ns = image.stamp_ns;
    packet->facts.capture_clock = image.stamp_ns ? GPURING_CLOCK_DRIVER : GPURING_CLOCK_NONE;
    return MEDIA_OK;
}

static enum media_result read_any(struct recording_reader *reader)
{
    struct message message;
    enum media_result result = next_message(reader, &message);

    if (result)
        return result;
    reader->log_time = message.log_time;
    return message.channel->content == CONTENT_PACKETS ? read_packet(reader, message.data)
                                                       : read_image(reader, &message);
}

enum media_result recording_read(struct recording_reader *reader)
{
    enum media_result result;

    if (!reader->has_outline && reader->mcap.summary_start)
        read_outline(reader);
    do
        result = read_any(reader);
    while (!result && !packet_is_known(&reader->packet));
    return result;
}

/* == Surveying == */

/* Whether only a message can tell what ring some channel needs. */
static bool has_unknown_ring(const struct recording_reader *reader)
{
    bool has_packets = false;

    for (size_t i = 0; i < channel_count(reader); i++)
        has_packets |= channel_at(reader, i)->content == CONTENT_PACKETS;
    for (size_t i = 0; i < channel_count(reader); i++) {
        const struct channel *channel = channel_at(reader, i);

        if (!channel->messages && !(has_packets && channel->ring.name[0]))
            return true;
    }
    return !channel_count(reader);
}

enum media_result recording_survey(struct recording_reader *reader, ring_visitor *visit, void *user)
{
    enum media_result result = MEDIA_OK;

    read_outline(reader);
    for (size_t i = 0; !result && i < channel_count(reader); i++) {
        const struct channel *channel = channel_at(reader, i);

        if (channel->content == CONTENT_PACKETS && channel->ring.name[0])
            result = visit(user, &channel->ring);
    }
    reader->is_quiet = true;
    while (!result && has_unknown_ring(reader) && reader->mcap.unpacked < SURVEY_BYTES &&
           read_any(reader) == MEDIA_OK) {
        if (packet_is_known(&reader->packet))
            result = visit(user, &reader->packet.ring);
    }
    return result;
}
