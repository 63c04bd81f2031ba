#include "recording/mcap_writer.h"

#include "media/clock.h"
#include "recording/crc32.h"
#include "recording/mcap.h"
#include "recording/unnamed_file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define FULL_CHUNK (UINT64_C(256) << 10)
#define SMALL_MESSAGE 8192 /* bytes, beside which its fields are worth compressing */
#define WORTH_A_THREAD (UINT64_C(1) << 20)
#define CHUNK_CRC_OFFSET (MCAP_PREFIX_SIZE + 3 * sizeof(uint64_t))
#define PIECES_PER_WRITE 64
#define GRACE_AFTER_INTERRUPT SECOND

struct borrowed {
    size_t position; /* in the copied bytes */
    struct slice bytes;
};

struct entry {
    uint64_t log_time, offset;
    uint16_t channel;
};

static size_t begin_record(struct buffer *out, enum mcap_opcode opcode)
{
    put_u8(out, opcode);
    put_u64(out, 0);
    return out->size;
}

/* more is the size of the content that follows from elsewhere. */
static void end_record(struct buffer *out, size_t start, uint64_t more)
{
    patch_number(out, start - sizeof more, out->size - start + more, sizeof more);
}

enum media_result mcap_writer_open(struct mcap_writer *writer)
{
    int fd = unnamed_file_open(P_tmpdir, writer->name);

    writer->index = fd < 0 ? NULL : fdopen(fd, "w+");
    if (fd >= 0 && !writer->index)
        close(fd);
    if (writer->index)
        return MEDIA_OK;
    return media_fail(writer->context,
                      "cannot make a file for the index in TMPDIR, in /tmp or beside %s: %s",
                      writer->name, strerror(errno));
}

static void cut_back(struct mcap_writer *writer)
{
    if (writer->can_cut && ftruncate(writer->fd, (off_t)writer->size) == 0)
        lseek(writer->fd, (off_t)writer->size, SEEK_SET);
}

/* Keeps the first message. */
static enum media_result fail(struct mcap_writer *writer, const char *cause)
{
    if (!writer->failed)
        media_fail(writer->context, "cannot write to %s: %s", writer->name, cause);
    writer->failed = true;
    cut_back(writer);
    return MEDIA_ERROR;
}

static bool is_overdue(const struct media_context *context)
{
    return media_interrupted(context) &&
           now_ns() - context->interrupted_ns >= GRACE_AFTER_INTERRUPT;
}

static enum media_result write_pieces(struct mcap_writer *writer, const struct slice *pieces,
                                      size_t count)
{
    size_t done = 0; /* of the first piece */
    uint64_t total = 0;

    while (count) {
        struct iovec vectors[PIECES_PER_WRITE];
        int batch = count < PIECES_PER_WRITE ? (int)count : PIECES_PER_WRITE;

        for (int i = 0; i < batch; i++)
            vectors[i] = (struct iovec){(void *)pieces[i].data, pieces[i].size};
        if (done)
            vectors[0] = (struct iovec){(void *)(pieces->data + done), pieces->size - done};
        ssize_t written = writev(writer->fd, vectors, batch);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return fail(writer, strerror(errno));
        if (written < 0 && is_overdue(writer->context))
            return fail(writer, "it is not being read");
        if (written < 0) {
            poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, 100);
            continue;
        }
        total += (uint64_t)written;
        for (done += (size_t)written; count && done >= pieces->size; pieces++, count--)
            done -= pieces->size;
    }
    writer->size += total;
    return MEDIA_OK;
}

static enum media_result write_from(struct mcap_writer *writer, const struct buffer *buffer,
                                    size_t start)
{
    if (buffer->failed)
        return fail(writer, "out of memory");
    if (writer->is_retracing) {
        writer->size += buffer->size - start;
        return MEDIA_OK;
    }
    return write_pieces(writer, &(struct slice){buffer->data + start, buffer->size - start}, 1);
}

enum media_result mcap_write_header(struct mcap_writer *writer, const char *profile,
                                    const char *library)
{
    struct buffer *out = &writer->before;

    put_bytes(out, slice_of(MCAP_MAGIC));
    size_t record = begin_record(out, MCAP_HEADER);
    put_block(out, slice_of(profile));
    put_block(out, slice_of(library));
    end_record(out, record, 0);
    return write_from(writer, out, 0);
}

/* A record that did not reach the file stays out of the summary. */
static enum media_result write_definition(struct mcap_writer *writer, struct buffer *records,
                                          size_t record, uint16_t *count)
{
    end_record(records, record, 0);

    enum media_result result = write_from(writer, records, record - MCAP_PREFIX_SIZE);
    if (!result)
        ++*count;
    else if (!records->failed)
        records->size = record - MCAP_PREFIX_SIZE;
    return result;
}

enum media_result mcap_write_schema(struct mcap_writer *writer, const char *name,
                                    const char *encoding, const char *text)
{
    struct buffer *out = &writer->schemas;
    size_t record = begin_record(out, MCAP_SCHEMA);

    put_u16(out, writer->schema_count + 1);
    put_block(out, slice_of(name));
    put_block(out, slice_of(encoding));
    put_block(out, slice_of(text));
    return write_definition(writer, out, record, &writer->schema_count);
}

enum media_result mcap_write_channel(struct mcap_writer *writer, uint16_t schema, const char *topic,
                                     const char *encoding, const char *const *metadata)
{
    struct buffer *out = &writer->channels;

    if (writer->channel_count == MCAP_WRITER_MAX_CHANNELS)
        return fail(writer, "it has too many topics");
    size_t record = begin_record(out, MCAP_CHANNEL);
    put_u16(out, writer->channel_count + 1);
    put_u16(out, schema);
    put_block(out, slice_of(topic));
    put_block(out, slice_of(encoding));
    size_t map = begin_block(out);
    for (; *metadata; metadata++)
        put_block(out, slice_of(*metadata));
    end_block(out, map);
    return write_definition(writer, out, record, &writer->channel_count);
}

void mcap_add_message(struct mcap_writer *writer, const struct mcap_stamp *stamp,
                      const struct slice *pieces, size_t count)
{
    struct entry entry = {stamp->log_time, writer->chunk_size, stamp->channel};
    struct buffer *out = &writer->copied;
    size_t record = begin_record(out, MCAP_MESSAGE);
    uint64_t elsewhere = 0;

    put_u16(out, stamp->channel);
    put_u32(out, stamp->sequence);
    put_u64(out, stamp->log_time);
    put_u64(out, stamp->publish_time);
    for (size_t i = 0; i < count; i++) {
        struct borrowed borrowed = {out->size, pieces[i]};

        if (pieces[i].size <= MCAP_SMALL_PIECE) {
            put_bytes(out, pieces[i]);
        } else {
            put_object(&writer->borrowed, borrowed);
            elsewhere += pieces[i].size;
        }
    }
    end_record(out, record, elsewhere);
    put_object(&writer->entries, entry);
    writer->chunk_size += MCAP_PREFIX_SIZE + out->size - record + elsewhere;
}

/* Lists the open chunk's records, with a place before them and one after. Gives their number. */
static size_t list_pieces(struct mcap_writer *writer, struct slice **pieces)
{
    const struct borrowed *borrowed = (const void *)writer->borrowed.data;
    size_t borrowings = writer->borrowed.size / sizeof *borrowed, count = 0, position = 0;

    writer->pieces.size = 0;
    *pieces = (void *)buffer_extend(&writer->pieces, (2 * borrowings + 3) * sizeof **pieces);
    if (!*pieces || writer->copied.failed || writer->borrowed.failed || writer->entries.failed)
        return 0;
    for (size_t i = 0; i <= borrowings; i++) {
        size_t end = i < borrowings ? borrowed[i].position : writer->copied.size;

        (*pieces)[++count] = (struct slice){writer->copied.data + position, end - position};
        if (i < borrowings)
            (*pieces)[++count] = borrowed[i].bytes;
        position = end;
    }
    return count;
}

static int by_channel(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->channel != b->channel ? a->channel - b->channel
                                    : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Puts the Message Index records, which will lie at offset, and their map for the Chunk Index. */
static void put_message_indexes(struct buffer *out, struct buffer *map, struct entry *entries,
                                size_t count, uint64_t offset)
{
    size_t block = begin_block(map);

    qsort(entries, count, sizeof *entries, by_channel);
    for (size_t i = 0; i < count;) {
        uint16_t channel = entries[i].channel;

        put_u16(map, channel);
        put_u64(map, offset + out->size);
        size_t record = begin_record(out, MCAP_MESSAGE_INDEX);
        put_u16(out, channel);
        size_t array = begin_block(out);
        for (; i < count && entries[i].channel == channel; i++) {
            put_u64(out, entries[i].log_time);
            put_u64(out, entries[i].offset);
        }
        end_block(out, array);
        end_record(out, record, 0);
    }
    end_block(map, block);
}

/* pieces[1] to pieces[count] are the records as they are stored. */
static enum media_result write_chunk(struct mcap_writer *writer, struct slice *pieces, size_t count,
                                     uint64_t stored_size, uint32_t crc)
{
    struct entry *entries = (void *)writer->entries.data;
    size_t messages = writer->entries.size / sizeof *entries;
    uint64_t start_time = entries[0].log_time, end_time = entries[messages - 1].log_time;
    struct slice compression = slice_of(writer->compress ? "zstd" : "");
    struct buffer *out = &writer->before;

    out->size = writer->after.size = 0;
    size_t record = begin_record(out, MCAP_CHUNK);
    put_u64(out, start_time);
    put_u64(out, end_time);
    put_u64(out, writer->chunk_size);
    put_u32(out, crc);
    put_block(out, compression);
    put_u64(out, stored_size);
    end_record(out, record, stored_size);
    size_t head_size = out->size;

    record = begin_record(out, MCAP_CHUNK_INDEX);
    put_u64(out, start_time);
    put_u64(out, end_time);
    put_u64(out, writer->size);
    put_u64(out, head_size + stored_size);
    put_message_indexes(&writer->after, out, entries, messages,
                        writer->size + head_size + stored_size);
    put_u64(out, writer->after.size);
    put_block(out, compression);
    put_u64(out, stored_size);
    put_u64(out, writer->chunk_size);
    end_record(out, record, 0);
    if (out->failed || writer->after.failed)
        return fail(writer, "out of memory");

    pieces[0] = (struct slice){out->data, head_size};
    pieces[count + 1] = buffer_slice(&writer->after);
    if (writer->is_retracing)
        writer->size += head_size + stored_size + writer->after.size;
    else if (write_pieces(writer, pieces, count + 2))
        return MEDIA_ERROR;

    /* An index that fails costs only the summary. */
    fwrite(out->data + head_size, 1, out->size - head_size, writer->index);
    writer->index_size += out->size - head_size;
    for (size_t i = 0; i < messages; i++)
        writer->message_counts[entries[i].channel]++;
    writer->messages += messages;
    writer->end_time = end_time;
    if (writer->chunks++ == 0)
        writer->start_time = start_time;
    return MEDIA_OK;
}

struct checksum {
    const struct slice *pieces;
    size_t count;
    uint32_t crc;
};

static void *sum_pieces(void *argument)
{
    struct checksum *sum = argument;

    for (size_t i = 0; i < sum->count; i++)
        sum->crc = crc32_add(sum->crc, sum->pieces[i]);
    return NULL;
}

/* The chunk is written with a checksum of 0, which means none, while a thread works out the real
 * one. Doing the two in turn costs a fifth of the rate. */
static enum media_result write_while_summing(struct mcap_writer *writer, struct slice *pieces,
                                             const struct checksum *sum, pthread_t thread)
{
    off_t crc_offset = (off_t)(writer->size + CHUNK_CRC_OFFSET);
    enum media_result result = write_chunk(writer, pieces, sum->count, writer->chunk_size, 0);

    pthread_join(thread, NULL);
    uint32_t crc = htole32(sum->crc);
    if (!result && pwrite(writer->fd, &crc, sizeof crc, crc_offset) < 0)
        return fail(writer, strerror(errno));
    return result;
}

static enum media_result seal_chunk(struct mcap_writer *writer)
{
    struct slice *pieces;
    size_t count = list_pieces(writer, &pieces);
    pthread_t thread;

    if (!count)
        return fail(writer, "out of memory");

    if (writer->compresses_small)
        writer->compress =
            writer->chunk_size / SMALL_MESSAGE < writer->entries.size / sizeof(struct entry);

    struct checksum sum = {.pieces = pieces + 1, .count = count};
    if (!writer->compress && writer->can_cut && writer->chunk_size >= WORTH_A_THREAD &&
        pthread_create(&thread, NULL, sum_pieces, &sum) == 0)
        return write_while_summing(writer, pieces, &sum, thread);
    sum_pieces(&sum);
    if (!writer->compress)
        return write_chunk(writer, pieces, count, writer->chunk_size, sum.crc);

    const char *problem = compress_zstd(&writer->compressor, pieces + 1, count);
    if (problem)
        return fail(writer, problem);
    pieces[1] = buffer_slice(&writer->compressor.out);
    return write_chunk(writer, pieces, 1, pieces[1].size, sum.crc);
}

enum media_result mcap_flush(struct mcap_writer *writer)
{
    enum media_result result = writer->chunk_size ? seal_chunk(writer) : MEDIA_OK;

    writer->chunk_size = writer->copied.size = writer->borrowed.size = writer->entries.size = 0;
    return result;
}

enum media_result mcap_commit(struct mcap_writer *writer)
{
    bool is_due = writer->borrowed.size || writer->borrowed.failed;

    return is_due || writer->chunk_size >= FULL_CHUNK ? mcap_flush(writer) : MEDIA_OK;
}

uint64_t mcap_closed_size(const struct mcap_writer *writer)
{
    /* More than the fixed records, and than what a channel or a message adds to the indexes. */
    const uint64_t fixed = 512, per_channel = 40, per_message = 16;

    return writer->size + writer->chunk_size + writer->index_size + writer->schemas.size +
           writer->channels.size + fixed + per_channel * writer->channel_count +
           per_message * (writer->entries.size / sizeof(struct entry));
}

/* == Taking over a file == */

enum media_result mcap_retrace_definition(struct mcap_writer *writer, uint8_t opcode,
                                          struct slice content)
{
    bool is_schema = opcode == MCAP_SCHEMA;
    struct buffer *out = is_schema ? &writer->schemas : &writer->channels;
    size_t record = begin_record(out, opcode);

    put_bytes(out, content);
    return write_definition(writer, out, record,
                            is_schema ? &writer->schema_count : &writer->channel_count);
}

void mcap_retrace_message(struct mcap_writer *writer, const struct mcap_stamp *stamp, uint64_t size)
{
    struct entry entry = {stamp->log_time, writer->chunk_size, stamp->channel};

    put_object(&writer->entries, entry);
    writer->chunk_size += MCAP_PREFIX_SIZE + size;
}

enum media_result mcap_retrace_chunk(struct mcap_writer *writer, uint64_t stored_size)
{
    struct slice ends[2];
    enum media_result result = writer->entries.failed
                                   ? fail(writer, "out of memory")
                                   : write_chunk(writer, ends, 0, stored_size, 0);

    writer->chunk_size = writer->entries.size = 0;
    writer->retraced_end = writer->size;
    return result;
}

enum media_result mcap_take_over(struct mcap_writer *writer)
{
    size_t indexes = writer->retraced_end == writer->size ? writer->after.size : 0;

    writer->chunk_size = writer->entries.size = 0;
    writer->is_retracing = false;
    writer->can_cut = true;
    writer->size -= indexes;
    cut_back(writer);
    return write_pieces(writer, &(struct slice){writer->after.data, indexes}, indexes > 0);
}

/* == The end of the file == */

static enum media_result write_summed(struct mcap_writer *writer, struct slice bytes, uint32_t *crc)
{
    *crc = crc32_add(*crc, bytes);
    return write_pieces(writer, &bytes, 1);
}

static enum media_result copy_index(struct mcap_writer *writer, uint32_t *crc)
{
    uint8_t bytes[1 << 16];
    uint64_t left = writer->index_size;

    if (ferror(writer->index) || fseek(writer->index, 0, SEEK_SET) != 0)
        return fail(writer, "there is no room for its index");
    while (left) {
        size_t size = left < sizeof bytes ? left : sizeof bytes;

        if (fread(bytes, 1, size, writer->index) != size)
            return fail(writer, "its index cannot be read back");
        if (write_summed(writer, (struct slice){bytes, size}, crc))
            return MEDIA_ERROR;
        left -= size;
    }
    return MEDIA_OK;
}

static void put_statistics(const struct mcap_writer *writer, struct buffer *out)
{
    size_t record = begin_record(out, MCAP_STATISTICS);

    put_u64(out, writer->messages);
    put_u16(out, writer->schema_count);
    put_u32(out, writer->channel_count);
    put_u32(out, 0);              /* attachments */
    put_u32(out, writer->is_cut); /* metadata records */
    put_u32(out, writer->chunks);
    put_u64(out, writer->start_time);
    put_u64(out, writer->end_time);
    size_t map = begin_block(out);
    for (uint16_t channel = 1; channel <= writer->channel_count; channel++) {
        put_u16(out, channel);
        put_u64(out, writer->message_counts[channel]);
    }
    end_block(out, map);
    end_record(out, record, 0);
}

/* Gives where the next group starts. */
static uint64_t put_summary_offset(struct buffer *out, enum mcap_opcode opcode, uint64_t start,
                                   uint64_t size)
{
    if (size) {
        size_t record = begin_record(out, MCAP_SUMMARY_OFFSET);

        put_u8(out, opcode);
        put_u64(out, start);
        put_u64(out, size);
        end_record(out, record, 0);
    }
    return start + size;
}

/* out holds the last of the summary, and crc covers what came before. */
static enum media_result write_footer(struct mcap_writer *writer, struct buffer *out,
                                      uint64_t summary, uint64_t offsets, uint32_t crc)
{
    size_t record = begin_record(out, MCAP_FOOTER);

    put_u64(out, summary);
    put_u64(out, offsets);
    end_record(out, record, sizeof crc);
    put_u32(out, summary ? crc32_add(crc, buffer_slice(out)) : 0);
    put_bytes(out, slice_of(MCAP_MAGIC));
    return write_from(writer, out, 0);
}

static enum media_result write_summary(struct mcap_writer *writer, struct buffer *out)
{
    uint64_t start = writer->size;
    uint32_t crc = 0;

    if (write_summed(writer, buffer_slice(&writer->schemas), &crc) ||
        write_summed(writer, buffer_slice(&writer->channels), &crc) || copy_index(writer, &crc))
        return MEDIA_ERROR;
    put_statistics(writer, out);

    size_t statistics_size = out->size;
    uint64_t next = put_summary_offset(out, MCAP_SCHEMA, start, writer->schemas.size);
    next = put_summary_offset(out, MCAP_CHANNEL, next, writer->channels.size);
    next = put_summary_offset(out, MCAP_CHUNK_INDEX, next, writer->index_size);
    next = put_summary_offset(out, MCAP_STATISTICS, next, statistics_size);
    return write_footer(writer, out, start, next, crc);
}

/* Leaves out empty. */
static enum media_result write_data_end(struct mcap_writer *writer, struct buffer *out)
{
    size_t record;

    out->size = 0;
    writer->is_cut |= writer->failed;
    if (writer->is_cut) {
        record = begin_record(out, MCAP_METADATA);
        put_block(out, slice_of(MCAP_CUT_NAME));
        put_u32(out, 0); /* no keys */
        end_record(out, record, 0);
    }
    record = begin_record(out, MCAP_DATA_END);
    put_u32(out, 0); /* no checksum of the whole, since each chunk has one */
    end_record(out, record, 0);

    enum media_result result = write_from(writer, out, 0);
    out->size = 0;
    return result;
}

static void write_end(struct mcap_writer *writer)
{
    struct buffer *out = &writer->before;
    uint64_t data_size = writer->size;

    if (write_data_end(writer, out) || !write_summary(writer, out) || !writer->can_cut)
        return;
    /* On a full disk, a file without a summary is still a valid one. */
    writer->size = data_size;
    cut_back(writer);
    if (!write_data_end(writer, out))
        write_footer(writer, out, 0, 0, 0);
}

enum media_result mcap_writer_close(struct mcap_writer *writer)
{
    struct buffer *buffers[] = {&writer->schemas,  &writer->channels, &writer->copied,
                                &writer->borrowed, &writer->entries,  &writer->pieces,
                                &writer->before,   &writer->after};

    if (!writer->failed && !writer->is_retracing)
        mcap_flush(writer);
    /* What a pipe got of a failed write cannot be taken back. */
    if (writer->size && !writer->is_retracing && (!writer->failed || writer->can_cut))
        write_end(writer);
    for (size_t i = 0; i < sizeof buffers / sizeof(struct buffer *); i++)
        buffer_free(buffers[i]);
    compressor_free(&writer->compressor);
    if (writer->index)
        fclose(writer->index);
    return writer->failed ? MEDIA_ERROR : MEDIA_OK;
}
