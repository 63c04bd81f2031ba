#include "recording/log_file.h"

#include "media/text.h"
#include "recording/compression.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#define MAX_CHANNELS 16384
#define LONGEST_SERIALIZATION 16

enum media_result log_file_fail(struct log_file *file, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    enum media_result result = media_fail_at(file->context, file->name, file->kind->place_unit,
                                             file->place, format, arguments);
    va_end(arguments);
    return result;
}

enum media_result log_file_open(struct log_file *file, const struct log_kind *kind)
{
    file->kind = kind;
    file->state = calloc(1, kind->state_size);
    return file->state ? kind->open(file) : media_fail(file->context, "out of memory");
}

void log_file_close(struct log_file *file)
{
    if (file->state)
        file->kind->close(file);
    free(file->state);
    file->state = NULL;
    buffer_free(&file->channels);
    buffer_free(&file->unpacked);
}

struct time_span log_file_needed_times(const struct log_file *file)
{
    struct time_span times = file->span ? *file->span : (struct time_span){0, UINT64_MAX};

    for (size_t i = 0; i < log_file_channel_count(file); i++) {
        const struct channel *channel = log_file_channel(file, i);

        if (channel->format.type->content == CONTENT_COMPRESSED && log_file_wants(file, channel))
            return (struct time_span){times.first - MIN(times.first, BAG_LEAD_IN), times.last};
    }
    return times;
}

enum media_result log_file_add_channel(struct log_file *file, struct slice topic, const char *type,
                                       struct slice serialization, struct channel **channel)
{
    struct channel added = {.format = ros_find_format(type, serialization)};

    *channel = NULL;
    if (!added.format.type && !ros_suggests_pictures(type))
        return MEDIA_OK;
    if (log_file_channel_count(file) == MAX_CHANNELS)
        return log_file_fail(file, "there are more than %d topics of frames", MAX_CHANNELS);
    added.topic = topics_find(file->topics, topic);
    if (added.topic && added.format.type)
        put_object(&file->channels, added);
    if (!added.topic || file->channels.failed)
        return log_file_fail(file, "out of memory");
    if (!added.format.type) {
        topic_say_why(file->topics, added.topic,
                      text_format("gpuring cannot read %s in '%.*s'", type,
                                  (int)MIN(serialization.size, LONGEST_SERIALIZATION),
                                  (const char *)serialization.data)
                          .chars);
        return MEDIA_OK;
    }
    file->has_packets |= added.format.type->content == CONTENT_PACKET;
    *channel = log_file_channel(file, log_file_channel_count(file) - 1);
    return MEDIA_OK;
}

/* rosbag2 can compress each message, and CDR never begins as zstd does. One that does not unpack is
 * left as it is, for the caller to find damaged. */
static enum media_result unpack(struct log_file *file, struct message *message)
{
    uint64_t size;

    if (message->channel->format.serialization != SERIAL_CDR || !is_zstd(message->data))
        return MEDIA_OK;
    if (!HAVE_ZSTD)
        return log_file_fail(file, "a message is compressed, and " NO_ZSTD);
    if (measure_zstd(message->data, file->limit, &size))
        return MEDIA_OK;
    if (size > file->limit)
        return log_file_fail(file, "a message unpacks to more than the limit of %" PRIu64 " bytes",
                             file->limit);
    file->unpacked.size = 0;
    if (!buffer_extend(&file->unpacked, size))
        return log_file_fail(file, "out of memory");
    file->bytes_read += size;
    if (!decompress(slice_of("zstd"), message->data, file->unpacked.data, size))
        message->data = buffer_slice(&file->unpacked);
    return MEDIA_OK;
}

enum media_result log_file_next(struct log_file *file, struct message *message)
{
    enum media_result result;

    do
        result = file->kind->next(file, message);
    while (!result && !log_file_wants(file, message->channel));
    if (result)
        return result;
    if (!file->has_message)
        file->first_time = message->log_time;
    file->has_message = true;
    message->channel->messages++;
    return unpack(file, message);
}
