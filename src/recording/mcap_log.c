/* A bag's messages come by log time. A recording's are stored in that order, and need the index
 * only for a span of time. */
#include "recording/log_kinds.h"
#include "recording/mcap.h"
#include "recording/mcap_order.h"
#include "recording/mcap_span.h"

#include <inttypes.h>

#define STATISTICS_HEAD_SIZE 42 /* before the count of each channel's messages */

struct mcap_log {
    struct mcap_reader reader;
    struct mcap_channels channels;
    struct mcap_order order;
    struct mcap_span span;
    bool is_ordering, is_spanning;
    struct buffer counts; /* from the Statistics record */
};

/* The summary's definitions come first, and so hold: it has a checksum, and those among the data
 * may not. Any that is of no use here is met again there. */
static void read_outline(struct mcap_log *log)
{
    struct mcap_record record;

    mcap_begin_outline(&log->reader);
    while (mcap_next_in_outline(&log->reader, &record) == MEDIA_OK) {
        struct cursor in = {.rest = record.content};

        if (record.opcode == MCAP_SCHEMA || record.opcode == MCAP_CHANNEL)
            mcap_define(&log->channels, &record);
        if (record.opcode == MCAP_STATISTICS) {
            take_slice(&in, STATISTICS_HEAD_SIZE);
            log->counts.size = 0;
            put_bytes(&log->counts, take_block(&in));
        }
    }
}

/* Gives the next channel that is wanted, with its count. Gives NULL after the last. */
static struct channel *take_count(const struct mcap_log *log, struct cursor *in, uint64_t *count)
{
    struct channel *channel = NULL;

    while (!channel && in->rest.size) {
        mcap_find_channel(&log->channels, (uint16_t)take_u16(in), &channel);
        *count = take_u64(in);
    }
    return channel;
}

static void mark_empty_channels(struct log_file *file, const struct mcap_log *log)
{
    struct cursor in = {.rest = buffer_slice(&log->counts)};
    struct channel *channel;
    uint64_t count;

    for (size_t i = 0; log->counts.size && i < log_file_channel_count(file); i++)
        log_file_channel(file, i)->is_empty = true;
    while ((channel = take_count(log, &in, &count)))
        channel->is_empty = !count;
}

static enum media_result check_counts(struct mcap_log *log)
{
    struct cursor in = {.rest = buffer_slice(&log->counts)};
    struct channel *channel;
    uint64_t count;

    while (!media_interrupted(log->reader.context) && (channel = take_count(log, &in, &count))) {
        if (channel->messages < count)
            return mcap_fail(&log->reader,
                             "the file is damaged: its summary counts %" PRIu64
                             " messages of topic %s, and it has %" PRIu64,
                             count, channel->topic->name, channel->messages);
    }
    return MEDIA_END;
}

static enum media_result open_mcap(struct log_file *file)
{
    struct mcap_log *log = file->state;

    log->reader = (struct mcap_reader){.context = file->context,
                                       .name = file->name,
                                       .fd = file->fd,
                                       .limit = file->limit,
                                       .may_be_empty = file->may_be_empty};
    log->channels.file = file;
    log->channels.reader = &log->reader;
    log->order.channels = log->span.channels = &log->channels;
    if (mcap_reader_open(&log->reader))
        return MEDIA_ERROR;
    file->is_whole = log->reader.is_whole;
    read_outline(log);
    mark_empty_channels(file, log);
    if (!file->has_packets && mcap_order_begin(&log->order))
        return MEDIA_ERROR;
    if (file->has_packets && file->span && mcap_span_begin(&log->span))
        return MEDIA_ERROR;
    if (file->span)
        log->counts.size = 0; /* since not every message is read */
    log->is_ordering = log->order.end;
    log->is_spanning = log->span.end;
    mcap_rewind(&log->reader);
    return MEDIA_OK;
}

static void close_mcap(struct log_file *file)
{
    struct mcap_log *log = file->state;

    mcap_order_free(&log->order);
    mcap_span_free(&log->span);
    mcap_channels_free(&log->channels);
    mcap_reader_close(&log->reader);
    buffer_free(&log->counts);
}

/* What follows the last chunk shows how the file ends, if the span goes that far. */
static enum media_result next_record(struct mcap_log *log, struct mcap_record *record)
{
    if (log->is_spanning) {
        enum media_result result = mcap_span_next(&log->span, record);

        if (result != MEDIA_END || !log->span.reaches_end)
            return result;
        log->is_spanning = false;
        mcap_seek(&log->reader, log->span.end);
    }
    return mcap_next(&log->reader, record);
}

static enum media_result next_stored(struct mcap_log *log, struct message *message)
{
    struct mcap_record record;
    enum media_result result = MEDIA_OK;

    for (message->channel = NULL; !result && !message->channel;) {
        result = next_record(log, &record);
        if (!result)
            result = mcap_take_record(&log->channels, &record, message);
    }
    return result == MEDIA_END ? check_counts(log) : result;
}

static enum media_result next_mcap(struct log_file *file, struct message *message)
{
    struct mcap_log *log = file->state;
    struct mcap_reader *reader = &log->reader;
    enum media_result result = log->is_ordering ? mcap_order_next(&log->order, message) : MEDIA_END;

    /* What follows the last chunk shows how the file ends, or what stopped the search for more. */
    if (result == MEDIA_END && log->is_ordering)
        mcap_seek(reader, log->order.end);
    if (result == MEDIA_END) {
        log->is_ordering = false;
        result = next_stored(log, message);
    }
    file->is_cut = reader->is_cut && !log->is_spanning;
    file->bytes_read += reader->unpacked;
    reader->unpacked = 0;
    file->place = reader->record_start;
    file->fraction = log->is_ordering ? mcap_order_fraction(&log->order)
                                      : (double)reader->position / (double)(reader->size + 1);
    return result;
}

const struct log_kind mcap_log = {
    .state_size = sizeof(struct mcap_log),
    .place_unit = "byte",
    .open = open_mcap,
    .next = next_mcap,
    .close = close_mcap,
};
