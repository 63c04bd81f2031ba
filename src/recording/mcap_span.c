#include "recording/mcap_span.h"

#include "carry/ring_names.h"
#include "media/clock.h"
#include "recording/format.h"
#include "recording/mcap.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME_LENGTH                                                                               \
    MILLISECOND         /* more than lies between the log times of one frame's messages            \
                         */
#define MOST_PEEKS 1024 /* at records, in search of one */
#define STATISTICS_COUNTS_SIZE 26

struct chunk {
    uint64_t start, end;
    struct time_span times;
    bool has_index, is_needed;
};

/* The chunks before the span that one ring's video may need. */
struct lead_in {
    struct buffer chunks; /* an array of their numbers */
    size_t last_key;      /* where that array has the newest key frame's, in bytes */
    bool reorders;        /* so a frame may need the key frame before that one */
};

struct search {
    struct mcap_span *span;
    struct time_span wanted;
    struct name_map by_ring;
    struct lead_in **lead_ins; /* by channel; NULL for a ring that is not wanted */
    bool is_over;  /* the file ends before the span, and the next has all that its video needs */
    bool reorders; /* some ring does, so its frames may be stored after the span */
    bool is_unsound, failed;
};

/* == A file's times == */

struct peeked {
    uint8_t bytes[64];
    uint8_t opcode;
    uint64_t next;
    struct cursor in;
};

static void peek(int fd, uint64_t offset, struct peeked *record)
{
    ssize_t count = pread(fd, record->bytes, sizeof record->bytes, (off_t)offset);

    record->in = (struct cursor){.rest = {record->bytes, count < 0 ? 0 : (size_t)count}};
    record->opcode = take_u8(&record->in);
    record->next = offset + MCAP_PREFIX_SIZE + take_u64(&record->in);
}

static bool peek_statistics(int fd, uint64_t size, struct time_span *times)
{
    struct peeked record;

    peek(fd, size - MCAP_MAGIC_SIZE - MCAP_FOOTER_SIZE, &record);
    take_u64(&record.in);
    record.next = take_u64(&record.in);
    take_u32(&record.in);
    if (record.opcode != MCAP_FOOTER || !slice_is(record.in.rest, MCAP_MAGIC))
        return false;
    for (int i = 0; i < MOST_PEEKS; i++) {
        peek(fd, record.next, &record);
        if (record.opcode != MCAP_SUMMARY_OFFSET)
            return false;
        if (take_u8(&record.in) != MCAP_STATISTICS)
            continue;
        peek(fd, take_u64(&record.in), &record);
        take_slice(&record.in, STATISTICS_COUNTS_SIZE);

        struct time_span found = {.first = take_u64(&record.in)};
        found.last = take_u64(&record.in);
        if (record.opcode != MCAP_STATISTICS || record.in.failed || !found.last ||
            found.last < found.first)
            return false;
        *times = found;
        return true;
    }
    return false;
}

/* Only a recording is sure to have its earliest message first. */
static bool peek_first_chunk(int fd, struct time_span *times)
{
    struct peeked record;

    peek(fd, MCAP_MAGIC_SIZE, &record);
    take_block(&record.in);
    take_u32(&record.in);
    if (!slice_is(take_slice(&record.in, strlen(LIBRARY_PREFIX)), LIBRARY_PREFIX))
        return false;
    for (int i = 0; i < MOST_PEEKS && record.opcode != MCAP_CHUNK; i++)
        peek(fd, record.next, &record);
    if (record.opcode == MCAP_CHUNK)
        *times = (struct time_span){take_u64(&record.in), UINT64_MAX};
    return record.opcode == MCAP_CHUNK;
}

bool mcap_peek_times(int fd, uint64_t size, struct time_span *times)
{
    return peek_statistics(fd, size, times) || peek_first_chunk(fd, times);
}

/* == Choosing chunks == */

static size_t chunk_count(const struct mcap_span *span)
{
    return span->chunks.size / sizeof(struct chunk);
}

static struct chunk *chunk_at(const struct mcap_span *span, size_t number)
{
    return (struct chunk *)span->chunks.data + number;
}

static void find_lead_ins(struct search *search, const struct log_file *file)
{
    const char *only = file->topics->only;

    for (size_t i = 0; i < log_file_channel_count(file); i++) {
        const struct channel *channel = log_file_channel(file, i);
        const char *ring = channel->ring.name;

        if (*ring && only && !ring_name_matches(only, ring))
            continue;

        struct lead_in *lead_in = name_map_find(&search->by_ring, ring);
        lead_in = lead_in ? lead_in : name_map_add(&search->by_ring, ring, sizeof *lead_in);
        search->lead_ins[i] = lead_in;
        search->failed |= !lead_in;
        if (lead_in && channel->format.type->content == CONTENT_VIDEO)
            lead_in->reorders = search->reorders = true;
    }
}

static bool overlaps(const struct search *search, const struct chunk *chunk)
{
    return chunk->times.last >= search->wanted.first &&
           (chunk->times.first <= search->wanted.last ||
            chunk->times.first - search->wanted.last <=
                (search->reorders ? LONGEST_REORDERING : FRAME_LENGTH));
}

static void note_chunk(struct search *search, struct chunk chunk)
{
    struct mcap_span *span = search->span;

    search->is_unsound |= chunk.start < span->end || chunk.end <= chunk.start;
    span->end = chunk.end;
    search->is_over = chunk.times.last < search->wanted.first;
    span->reaches_end = chunk.times.last <= search->wanted.last && !search->is_over;
    put_object(&span->chunks, chunk);
}

/* The last chunk has messages of this channel. */
static void note_channel(struct search *search, uint16_t id)
{
    struct mcap_span *span = search->span;
    struct channel *channel;

    if (!chunk_count(span))
        return;

    size_t number = chunk_count(span) - 1;
    struct chunk *chunk = chunk_at(span, number);
    search->is_unsound |= !mcap_find_channel(span->channels, id, &channel);
    chunk->has_index = true;

    struct lead_in *lead_in =
        channel ? search->lead_ins[channel - log_file_channel(span->channels->file, 0)] : NULL;
    chunk->is_needed |= lead_in && overlaps(search, chunk);
    if (!lead_in || chunk->times.last >= search->wanted.first)
        return;

    struct buffer *chunks = &lead_in->chunks;
    if (channel->has_keys) {
        size_t spare = lead_in->reorders ? lead_in->last_key : chunks->size;

        if (spare)
            memmove(chunks->data, chunks->data + spare, chunks->size - spare);
        lead_in->last_key = chunks->size -= spare;
    }
    if (channel->has_keys || chunks->size)
        put_object(chunks, number);
}

static struct time_span take_times(struct cursor *in)
{
    struct time_span times = {.first = take_u64(in)};

    times.last = take_u64(in);
    return times;
}

static void note_record(struct search *search, const struct mcap_record *record)
{
    struct mcap_reader *reader = search->span->channels->reader;
    struct cursor in = {.rest = record->content};

    if (record->opcode == MCAP_CHUNK_INDEX) {
        struct chunk chunk = {.times = take_times(&in)};

        chunk.start = take_u64(&in);
        chunk.end = chunk.start + take_u64(&in);
        search->is_unsound |= in.failed || !chunk.start || chunk.end > reader->summary_start;
        note_chunk(search, chunk);
        for (in = (struct cursor){.rest = take_block(&in)}; in.rest.size; take_u64(&in))
            note_channel(search, (uint16_t)take_u16(&in));
    } else if (record->opcode == MCAP_CHUNK) {
        note_chunk(search, (struct chunk){reader->record_start, reader->position,
                                          .times = take_times(&in)});
    } else if (record->opcode == MCAP_MESSAGE_INDEX) {
        note_channel(search, (uint16_t)take_u16(&in));
    }
    search->is_unsound |= record->opcode == MCAP_MESSAGE;
}

static void mark_needed(struct search *search, size_t channels)
{
    struct mcap_span *span = search->span;

    /* A cut may have taken some of the last chunk's indexes. */
    for (size_t i = 0; i < chunk_count(span); i++) {
        struct chunk *chunk = chunk_at(span, i);
        bool may_lack_some = i + 1 == chunk_count(span) && !span->channels->reader->is_whole;

        chunk->is_needed |= may_lack_some && overlaps(search, chunk);
        chunk->is_needed |= !chunk->has_index && chunk->times.first <= search->wanted.last;
    }
    for (size_t i = 0; i < channels; i++) {
        struct buffer *chunks = search->lead_ins[i] ? &search->lead_ins[i]->chunks : NULL;

        for (size_t j = 0; chunks && j < chunks->size / sizeof j; j++)
            chunk_at(span, ((size_t *)chunks->data)[j])->is_needed |= !search->is_over;
        if (chunks) {
            search->failed |= chunks->failed;
            buffer_free(chunks);
        }
    }
}

enum media_result mcap_span_begin(struct mcap_span *span)
{
    struct mcap_reader *reader = span->channels->reader;
    const struct log_file *file = span->channels->file;
    size_t channels = log_file_channel_count(file);
    struct search search = {span, *file->span, .lead_ins = calloc(channels, sizeof(void *))};
    struct mcap_record record;

    if (!search.lead_ins)
        return mcap_fail(reader, "out of memory");
    find_lead_ins(&search, file);
    mcap_begin_outline(reader);
    reader->outlines_indexes = true;
    while (!search.is_unsound && mcap_next_in_outline(reader, &record) == MEDIA_OK)
        note_record(&search, &record);
    reader->outlines_indexes = false;
    mark_needed(&search, channels);
    name_map_free(&search.by_ring);
    free(search.lead_ins);
    if (search.is_unsound)
        span->end = 0;
    return search.failed || span->chunks.failed ? mcap_fail(reader, "out of memory") : MEDIA_OK;
}

void mcap_span_free(struct mcap_span *span)
{
    buffer_free(&span->chunks);
}

enum media_result mcap_span_next(struct mcap_span *span, struct mcap_record *record)
{
    struct mcap_reader *reader = span->channels->reader;

    for (;;) {
        enum media_result result =
            span->chunk_end ? mcap_next_before(reader, span->chunk_end, record) : MEDIA_END;

        if (!result && (reader->last_opcode != MCAP_CHUNK || reader->position != span->chunk_end))
            return mcap_fail(reader, "the file is damaged: its index points at no chunk");
        if (result != MEDIA_END || media_interrupted(reader->context))
            return result;
        while (span->next < chunk_count(span) && !chunk_at(span, span->next)->is_needed)
            span->next++;
        span->chunk_end = 0;
        if (span->next == chunk_count(span))
            return MEDIA_END;
        mcap_seek(reader, chunk_at(span, span->next)->start);
        span->chunk_end = chunk_at(span, span->next++)->end;
    }
}
