#include "recording/mcap_reader.h"

#include "recording/compression.h"
#include "recording/crc32.h"
#include "recording/mcap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_TIMES_SIZE 16
#define MAX_DATA_END_SIZE 12 /* it has 4 bytes; a longer one is another record, damaged */
#define TAIL_SIZE (MCAP_FOOTER_SIZE + MCAP_MAGIC_SIZE)
#define SUMMED_AT_ONCE (UINT64_C(64) << 10)
#define CUT_SIZE (2 * sizeof(uint32_t) + sizeof MCAP_CUT_NAME - 1)
#define INDEX_HEAD_SIZE 6 /* a Message Index's channel, and the length of its array */

enum media_result mcap_fail(struct mcap_reader *reader, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    enum media_result result = media_fail_at(reader->context, reader->name, "byte",
                                             reader->record_start, format, arguments);
    va_end(arguments);
    return result;
}

enum media_result mcap_read_at(struct mcap_reader *reader, uint64_t offset, uint64_t size)
{
    if (size > reader->limit)
        return mcap_fail(reader, "a record of %" PRIu64 " bytes is beyond the limit of %" PRIu64,
                         size, reader->limit);
    reader->stored.size = 0;
    if (!buffer_extend(&reader->stored, size))
        return mcap_fail(reader, "out of memory");
    for (uint64_t done = 0; done < size;) {
        ssize_t count =
            pread(reader->fd, reader->stored.data + done, size - done, (off_t)(offset + done));

        if (count > 0)
            done += (uint64_t)count;
        else if (count == 0 || errno != EINTR)
            return mcap_fail(reader, "%s", count ? strerror(errno) : "the file has shrunk");
    }
    reader->unpacked += size;
    return MEDIA_OK;
}

/* The checksum covers the summary, and the footer up to the checksum itself. 0 means none. */
static enum media_result check_summary(struct mcap_reader *reader, uint64_t start, uint32_t crc)
{
    uint64_t end = reader->size - MCAP_MAGIC_SIZE - sizeof crc;
    uint32_t sum = 0;

    for (uint64_t at = start; crc && at < end; at += reader->stored.size) {
        if (mcap_read_at(reader, at, MIN(end - at, SUMMED_AT_ONCE)))
            return MEDIA_ERROR;
        sum = crc32_add(sum, buffer_slice(&reader->stored));
    }
    reader->has_damaged_summary = sum != crc || start >= end;
    reader->summary_start = reader->has_damaged_summary ? 0 : start;
    return MEDIA_OK;
}

static enum media_result read_tail(struct mcap_reader *reader)
{
    if (reader->size < MCAP_MAGIC_SIZE + TAIL_SIZE)
        return MEDIA_OK;
    if (mcap_read_at(reader, reader->size - TAIL_SIZE, TAIL_SIZE))
        return MEDIA_ERROR;

    struct cursor in = {.rest = buffer_slice(&reader->stored)};
    bool is_footer =
        take_u8(&in) == MCAP_FOOTER && take_u64(&in) == MCAP_FOOTER_SIZE - MCAP_PREFIX_SIZE;
    uint64_t summary_start = take_u64(&in);
    take_u64(&in);
    uint32_t crc = take_u32(&in);
    reader->is_whole = is_footer && slice_is(in.rest, MCAP_MAGIC);
    reader->is_cut = !reader->is_whole;
    return reader->is_whole && summary_start ? check_summary(reader, summary_start, crc) : MEDIA_OK;
}

enum media_result mcap_reader_open(struct mcap_reader *reader)
{
    struct stat info;

    if (!HAVE_ISAL)
        return media_fail(reader->context, NO_CRC32);
    if (fstat(reader->fd, &info) < 0 || !S_ISREG(info.st_mode))
        return media_fail(reader->context, "%s is not a regular file", reader->name);
    reader->size = (uint64_t)info.st_size;
    reader->is_cut = true;
    if (!reader->size && reader->may_be_empty)
        return MEDIA_OK;
    if (mcap_read_at(reader, 0, reader->size < MCAP_MAGIC_SIZE ? 0 : MCAP_MAGIC_SIZE))
        return MEDIA_ERROR;

    struct slice magic = buffer_slice(&reader->stored);
    if (!slice_is(magic, MCAP_MAGIC))
        return media_fail(reader->context, "%s is %s", reader->name,
                          reader->size ? "not an MCAP file" : "empty");
    mcap_rewind(reader);
    return read_tail(reader);
}

void mcap_reader_close(struct mcap_reader *reader)
{
    buffer_free(&reader->stored);
    buffer_free(&reader->plain);
}

void mcap_rewind(struct mcap_reader *reader)
{
    reader->position = MIN(reader->size, MCAP_MAGIC_SIZE);
    reader->chunk = (struct cursor){0};
    reader->unpacked = reader->messages = 0;
}

void mcap_seek(struct mcap_reader *reader, uint64_t position)
{
    reader->position = position;
    reader->chunk = (struct cursor){0};
    reader->last_opcode = MCAP_CHUNK;
    reader->has_count = false;
}

/* Steps over the next record outside a chunk. Gives MEDIA_END at the footer, or at a cut. */
static enum media_result step(struct mcap_reader *reader, uint8_t *opcode, uint64_t *size)
{
    uint64_t left = reader->size - reader->position;

    reader->record_start = reader->position;
    *opcode = MCAP_MESSAGE;
    *size = 0;
    if (media_interrupted(reader->context))
        return MEDIA_END;
    if (left >= MCAP_PREFIX_SIZE) {
        if (mcap_read_at(reader, reader->position, MCAP_PREFIX_SIZE))
            return MEDIA_ERROR;

        struct cursor in = {.rest = buffer_slice(&reader->stored)};
        *opcode = take_u8(&in);
        *size = take_u64(&in);
    }
    if (!*opcode)
        return mcap_fail(reader, "the file is damaged: no record starts here");
    if (left < MCAP_PREFIX_SIZE || *size > left - MCAP_PREFIX_SIZE) {
        if (reader->is_whole || *size > reader->limit)
            return mcap_fail(reader, "the file is damaged: a record runs past its end");
        return MEDIA_END;
    }
    if (*opcode == MCAP_FOOTER && reader->is_whole && left != TAIL_SIZE)
        return mcap_fail(reader, "the file is damaged: it goes on after a footer");
    if (*opcode == MCAP_FOOTER)
        return MEDIA_END;
    reader->position += MCAP_PREFIX_SIZE + *size;
    return MEDIA_OK;
}

static enum media_result read_content(struct mcap_reader *reader, uint64_t size,
                                      struct mcap_record *record)
{
    enum media_result result = mcap_read_at(reader, reader->record_start + MCAP_PREFIX_SIZE, size);

    record->content = buffer_slice(&reader->stored);
    return result;
}

static enum media_result unpack(struct mcap_reader *reader, struct slice method, uint64_t size,
                                struct slice *records)
{
    if (size > reader->limit)
        return mcap_fail(reader, "a chunk of %" PRIu64 " bytes is beyond the limit of %" PRIu64,
                         size, reader->limit);
    reader->plain.size = 0;
    if (!buffer_extend(&reader->plain, size))
        return mcap_fail(reader, "out of memory");

    const char *problem = decompress(method, *records, reader->plain.data, size);
    *records = buffer_slice(&reader->plain);
    reader->unpacked += size;
    return problem ? mcap_fail(reader, "%s", problem) : MEDIA_OK;
}

static enum media_result enter_chunk(struct mcap_reader *reader, struct slice content)
{
    struct cursor in = {.rest = content};

    take_slice(&in, CHUNK_TIMES_SIZE);
    uint64_t size = take_u64(&in);
    uint32_t crc = take_u32(&in);
    struct slice method = take_block(&in);
    struct slice records = take_slice(&in, take_u64(&in));
    if (in.failed || (!method.size && size != records.size))
        return mcap_fail(reader, "the file is damaged: a chunk's sizes disagree");
    if (method.size && unpack(reader, method, size, &records))
        return MEDIA_ERROR;
    if (crc && crc != crc32_add(0, records))
        return mcap_fail(reader, "the file is damaged: a chunk has the wrong checksum");
    reader->chunk = (struct cursor){.rest = records};
    reader->is_compressed = method.size;
    return MEDIA_OK;
}

static bool is_data(uint8_t opcode)
{
    return opcode == MCAP_SCHEMA || opcode == MCAP_CHANNEL || opcode == MCAP_MESSAGE;
}

static enum media_result read_metadata(struct mcap_reader *reader, uint64_t size)
{
    struct mcap_record record;

    if (size != CUT_SIZE)
        return MEDIA_OK;
    if (read_content(reader, size, &record))
        return MEDIA_ERROR;
    reader->is_cut |= slice_is(take_block(&(struct cursor){.rest = record.content}), MCAP_CUT_NAME);
    return MEDIA_OK;
}

/* A chunk with a damaged opcode would be passed over as some other record. Its index gives it away
 * at once, before any stream can end as if it were whole. */
static enum media_result check_index(struct mcap_reader *reader, uint64_t size)
{
    struct mcap_record record;

    if (read_content(reader, MIN(size, INDEX_HEAD_SIZE), &record))
        return MEDIA_ERROR;

    struct cursor in = {.rest = record.content};
    take_u16(&in);
    if (INDEX_HEAD_SIZE + take_u32(&in) != size ||
        (reader->last_opcode != MCAP_CHUNK && reader->last_opcode != MCAP_MESSAGE_INDEX))
        return mcap_fail(reader, "the file is damaged: an index follows no chunk");
    return MEDIA_OK;
}

/* Reads the next record outside a chunk, as far as it is of use. */
static enum media_result read_outer(struct mcap_reader *reader, struct mcap_record *record)
{
    uint64_t size;
    enum media_result result = step(reader, &record->opcode, &size);

    if (!result && (is_data(record->opcode) || record->opcode == MCAP_CHUNK))
        result = read_content(reader, size, record);
    if (!result && record->opcode == MCAP_CHUNK)
        result = enter_chunk(reader, record->content);
    if (!result && record->opcode == MCAP_MESSAGE_INDEX)
        result = check_index(reader, size);
    if (!result && record->opcode == MCAP_METADATA)
        result = read_metadata(reader, size);
    if (!result && record->opcode == MCAP_DATA_END)
        result = size <= MAX_DATA_END_SIZE
                     ? MEDIA_END
                     : mcap_fail(reader, "the file is damaged: its data ends too soon");
    reader->last_opcode = record->opcode;
    return result;
}

static enum media_result check_end(struct mcap_reader *reader)
{
    if (media_interrupted(reader->context))
        return MEDIA_END;
    if (reader->has_damaged_summary)
        return mcap_fail(reader, "the file is damaged: its summary has the wrong checksum");
    if (reader->has_count && reader->count != reader->messages)
        return mcap_fail(reader,
                         "the file is damaged: its summary counts %" PRIu64
                         " messages, and it has %" PRIu64,
                         reader->count, reader->messages);
    return MEDIA_END;
}

enum media_result mcap_next_before(struct mcap_reader *reader, uint64_t end,
                                   struct mcap_record *record)
{
    enum media_result result = MEDIA_OK;

    do {
        if (reader->chunk.rest.size) {
            record->opcode = take_u8(&reader->chunk);
            record->content = take_slice(&reader->chunk, take_u64(&reader->chunk));
            if (reader->chunk.failed)
                return mcap_fail(reader, "the file is damaged: a record runs past its chunk");
        } else if (reader->position >= end) {
            return MEDIA_END;
        } else {
            result = read_outer(reader, record);
        }
    } while (!result && !is_data(record->opcode));
    reader->messages += !result && record->opcode == MCAP_MESSAGE;
    return result == MEDIA_END ? check_end(reader) : result;
}

enum media_result mcap_next(struct mcap_reader *reader, struct mcap_record *record)
{
    return mcap_next_before(reader, UINT64_MAX, record);
}

void mcap_begin_outline(struct mcap_reader *reader)
{
    mcap_rewind(reader);
    if (reader->summary_start)
        reader->position = reader->summary_start;
}

enum media_result mcap_next_in_outline(struct mcap_reader *reader, struct mcap_record *record)
{
    for (;;) {
        uint64_t size;
        enum media_result result = step(reader, &record->opcode, &size);
        bool in_summary = reader->summary_start && reader->record_start >= reader->summary_start;

        if (result)
            return result;
        if (record->opcode == MCAP_CHUNK || record->opcode == MCAP_MESSAGE)
            return read_content(reader, MIN(size, MCAP_MESSAGE_FIELDS_SIZE), record);
        if (record->opcode == MCAP_MESSAGE_INDEX && reader->outlines_indexes)
            return read_content(reader, MIN(size, INDEX_HEAD_SIZE), record);
        if (is_data(record->opcode) || (in_summary && record->opcode == MCAP_CHUNK_INDEX))
            return read_content(reader, size, record);
        if (in_summary && record->opcode == MCAP_STATISTICS && size >= sizeof reader->count) {
            result = read_content(reader, size, record);
            reader->has_count = !result;
            reader->count = take_u64(&(struct cursor){.rest = record->content});
            return result;
        }
    }
}

bool mcap_parse_message(struct slice content, struct mcap_message *message)
{
    struct cursor in = {.rest = content};

    message->channel = (uint16_t)take_u16(&in);
    message->sequence = (uint32_t)take_u32(&in);
    message->log_time = take_u64(&in);
    message->publish_time = take_u64(&in);
    message->data = in.rest;
    return !in.failed;
}
