#include "recording/mcap_channels.h"

#include "media/text.h"
#include "recording/format.h"
#include "recording/mcap.h"

#include <stdlib.h>
#include <sys/param.h>

#define LONGEST_SCHEMA_NAME (sizeof(struct text) - 1)

/* In places. Otherwise it holds an index, counted from FIRST_PLACE. */
enum { PLACE_UNDEFINED, PLACE_IGNORED, FIRST_PLACE };

static enum media_result define_schema(struct mcap_channels *channels, struct slice record)
{
    struct buffer *names = &channels->schema_names;
    struct cursor in = {.rest = record};
    uint16_t id = take_u16(&in);
    struct slice name = take_block(&in);
    size_t start = names->size;

    if (in.failed)
        return mcap_fail(channels->reader, "the file is damaged: a schema is cut short");
    if (!id || channels->schemas[id])
        return MEDIA_OK;
    put_bytes(names, (struct slice){name.data, MIN(name.size, LONGEST_SCHEMA_NAME)});
    put_u8(names, 0);
    if (names->failed)
        return mcap_fail(channels->reader, "out of memory");
    channels->schemas[id] = (uint32_t)start + 1;
    return MEDIA_OK;
}

static uint64_t number_in(struct slice value)
{
    char text[24];

    slice_to_text(value, text, sizeof text);
    return strtoull(text, NULL, 10);
}

static void read_metadata(struct slice map, struct channel *channel)
{
    struct ring_shape *ring = &channel->ring;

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
        else if (slice_is(key, KEY_KEYS))
            channel->has_keys = slice_is(value, "true");
    }
}

static enum media_result define_channel(struct mcap_channels *channels, struct slice record)
{
    struct log_file *file = channels->file;
    struct cursor in = {.rest = record};
    uint16_t id = take_u16(&in), schema = take_u16(&in);
    struct slice topic = take_block(&in), encoding = take_block(&in), map = take_block(&in);
    struct channel *channel;

    if (in.failed || (schema && !channels->schemas[schema]))
        return mcap_fail(channels->reader,
                         "the file is damaged: a channel has no schema or no end");
    if (channels->places[id])
        return MEDIA_OK;

    const char *type =
        schema ? (const char *)channels->schema_names.data + channels->schemas[schema] - 1 : "";
    file->place = channels->reader->record_start;
    if (log_file_add_channel(file, topic, type, encoding, &channel))
        return MEDIA_ERROR;
    channels->places[id] =
        channel ? (uint16_t)(FIRST_PLACE + log_file_channel_count(file) - 1) : PLACE_IGNORED;
    if (channel)
        read_metadata(map, channel);
    return MEDIA_OK;
}

enum media_result mcap_define(struct mcap_channels *channels, const struct mcap_record *record)
{
    return (record->opcode == MCAP_SCHEMA ? define_schema : define_channel)(channels,
                                                                            record->content);
}

void mcap_channels_free(struct mcap_channels *channels)
{
    buffer_free(&channels->schema_names);
}

bool mcap_find_channel(const struct mcap_channels *channels, uint16_t id, struct channel **channel)
{
    uint16_t place = channels->places[id];

    *channel = place >= FIRST_PLACE ? log_file_channel(channels->file, place - FIRST_PLACE) : NULL;
    if (*channel && !log_file_wants(channels->file, *channel))
        *channel = NULL;
    return place != PLACE_UNDEFINED;
}

enum media_result mcap_take_record(struct mcap_channels *channels, const struct mcap_record *record,
                                   struct message *message)
{
    struct mcap_message stored;

    message->channel = NULL;
    if (record->opcode != MCAP_MESSAGE)
        return mcap_define(channels, record);
    if (!mcap_parse_message(record->content, &stored) ||
        !mcap_find_channel(channels, stored.channel, &message->channel))
        return mcap_fail(channels->reader, "the file is damaged: a message has no channel");
    message->log_time = stored.log_time;
    message->data = stored.data;
    message->publish_time = stored.publish_time;
    message->sequence = stored.sequence;
    return MEDIA_OK;
}
