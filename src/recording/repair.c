#include "recording/repair.h"

#include "media/output_file.h"
#include "media/text.h"
#include "recording/format.h"
#include "recording/mcap.h"
#include "recording/mcap_reader.h"
#include "recording/mcap_writer.h"
#include "recording/recording_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_DEFINITION 4096 /* more than a record of any of our schemas or channels */

struct repair {
    struct output_file file;
    struct mcap_reader reader;
    struct mcap_writer writer;
};

static struct cursor peek(int fd, uint64_t offset, uint8_t *bytes, size_t size)
{
    ssize_t count = pread(fd, bytes, size, (off_t)offset);

    return (struct cursor){.rest = {bytes, count < 0 ? 0 : (size_t)count}};
}

struct header {
    uint64_t end; /* 0 unless gpuring wrote it */
    uint64_t number;
};

static struct header read_header(int fd)
{
    uint8_t bytes[256];
    struct cursor in = peek(fd, 0, bytes, sizeof bytes);
    bool is_mcap =
        slice_is(take_slice(&in, MCAP_MAGIC_SIZE), MCAP_MAGIC) && take_u8(&in) == MCAP_HEADER;
    uint64_t size = take_u64(&in);
    bool has_profile = slice_is(take_block(&in), PROFILE);
    struct slice block = take_block(&in);

    if (!is_mcap || !has_profile || !block.size)
        return (struct header){0};

    struct text library = text_format("%.*s", (int)block.size, (const char *)block.data);
    const char *mark = strstr(library.chars, SERIES_MARK);
    if (strncmp(library.chars, LIBRARY_PREFIX, strlen(LIBRARY_PREFIX)) != 0)
        return (struct header){0};
    return (struct header){MCAP_MAGIC_SIZE + MCAP_PREFIX_SIZE + size,
                           mark ? strtoull(mark + strlen(SERIES_MARK), NULL, 10) : 0};
}

bool recording_has_number(int fd, uint64_t number)
{
    return number && read_header(fd).number == number;
}

enum recording_state recording_state(int fd)
{
    uint8_t bytes[MCAP_MAGIC_SIZE];
    struct stat info;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return RECORDING_FOREIGN;
    if (!info.st_size)
        return RECORDING_EMPTY;
    if (!read_header(fd).end)
        return RECORDING_FOREIGN;

    struct cursor end = peek(fd, (uint64_t)info.st_size - sizeof bytes, bytes, sizeof bytes);
    return slice_is(end.rest, MCAP_MAGIC) ? RECORDING_FINISHED : RECORDING_UNFINISHED;
}

/* Reads a Chunk's content up to its records, and gives their size as they are stored. */
static uint64_t take_chunk_head(struct cursor *in, bool *is_compressed)
{
    take_slice(in, 3 * sizeof(uint64_t) + sizeof(uint32_t));
    *is_compressed = take_block(in).size;
    return take_u64(in);
}

static enum media_result retrace(struct repair *repair, const struct mcap_record *record)
{
    struct mcap_reader *reader = &repair->reader;
    struct mcap_writer *writer = &repair->writer;
    struct cursor in = {.rest = record->content};
    struct mcap_stamp stamp = {.channel = take_u16(&in)};
    bool is_message = record->opcode == MCAP_MESSAGE;

    take_u32(&in);
    stamp.log_time = take_u64(&in);
    if (in.failed || reader->record_start != writer->size ||
        is_message != (reader->last_opcode == MCAP_CHUNK) ||
        (is_message
             ? stamp.channel > writer->channel_count
             : record->opcode == MCAP_CHANNEL && writer->channel_count == MCAP_WRITER_MAX_CHANNELS))
        return mcap_fail(reader, "the file is damaged: a record is out of place");
    if (!is_message)
        return mcap_retrace_definition(writer, record->opcode, record->content);

    mcap_retrace_message(writer, &stamp, record->content.size);
    if (reader->chunk.rest.size)
        return MEDIA_OK;
    in = (struct cursor){.rest = buffer_slice(&reader->stored)};
    return mcap_retrace_chunk(writer, take_chunk_head(&in, &writer->compress));
}

/* After a power cut, a file may end in blocks that were never written. */
static bool has_only_zeros_from(const struct mcap_reader *reader, uint64_t offset)
{
    static const uint8_t zeros[1 << 14];
    uint8_t bytes[sizeof zeros];

    while (offset < reader->size) {
        size_t size = peek(reader->fd, offset, bytes, sizeof bytes).rest.size;

        if (!size || memcmp(bytes, zeros, size) != 0)
            return false;
        offset += size;
    }
    return true;
}

/* A damaged length also makes a record run past the end, and whole frames may lie behind it. */
static bool rest_is_one_record(const struct repair *repair)
{
    uint64_t start = repair->writer.size;
    uint8_t bytes[64];
    struct cursor in = peek(repair->file.fd, start, bytes, sizeof bytes);
    bool is_chunk = take_u8(&in) == MCAP_CHUNK, is_compressed;
    uint64_t size = take_u64(&in), before = in.rest.size;
    uint64_t stored_size = take_chunk_head(&in, &is_compressed);

    if (is_chunk && !in.failed)
        return size == before - in.rest.size + stored_size;
    return repair->reader.size <= start + LONGEST_DEFINITION;
}

static enum media_result retrace_all(struct repair *repair)
{
    struct mcap_reader *reader = &repair->reader;
    struct mcap_record record;
    enum media_result result;

    while ((result = mcap_next(reader, &record)) == MEDIA_OK) {
        if (retrace(repair, &record))
            return MEDIA_ERROR;
    }
    if (media_interrupted(reader->context))
        return MEDIA_END;
    if (result != MEDIA_END && !has_only_zeros_from(reader, reader->position))
        return result;

    /* A recorder that was killed within the summary had lost nothing, unless it says so. */
    bool has_data_end = result == MEDIA_END && reader->last_opcode == MCAP_DATA_END;
    repair->writer.is_cut = !has_data_end || reader->record_start != repair->writer.size;
    if (result == MEDIA_END && !has_data_end && !rest_is_one_record(repair))
        return mcap_fail(reader, "the file is damaged: a record runs past its end");
    return MEDIA_OK;
}

static enum media_result finish(struct repair *repair)
{
    struct output_file *file = &repair->file;

    repair->reader = (struct mcap_reader){
        .context = file->context, .name = file->name, .fd = file->fd, .limit = RECORDING_MAX_CHUNK};
    repair->writer = (struct mcap_writer){.context = file->context,
                                          .name = file->name,
                                          .fd = file->fd,
                                          .size = read_header(file->fd).end,
                                          .is_retracing = true};

    enum media_result result = mcap_reader_open(&repair->reader);
    if (!result)
        result = mcap_writer_open(&repair->writer);
    if (!result)
        result = retrace_all(repair);
    if (!result)
        result = output_file_start(file);
    if (!result)
        result = mcap_take_over(&repair->writer);
    mcap_reader_close(&repair->reader);
    return mcap_writer_close(&repair->writer) ? MEDIA_ERROR : result;
}

enum media_result recording_repair(struct media_context *context, const char *path)
{
    struct repair repair;
    enum media_result result = output_file_open(&repair.file, context, path, EXISTING_AMEND);
    enum recording_state state =
        repair.file.can_cut ? recording_state(repair.file.fd) : RECORDING_FOREIGN;

    if (!result && state == RECORDING_FOREIGN)
        result = media_fail(context, "%s is not a recording that gpuring wrote", path);
    if (!result && state == RECORDING_UNFINISHED)
        result = finish(&repair);
    if (output_file_close(&repair.file, true))
        result = MEDIA_ERROR;
    if (!result)
        media_say(context, MEDIA_EVENT, "%s %s", path,
                  state == RECORDING_UNFINISHED ? "was unfinished, and now has its index"
                  : state == RECORDING_EMPTY    ? "is empty"
                                                : "needs no repair");
    return result;
}
