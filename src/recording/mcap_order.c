#include "recording/mcap_order.h"

#include "recording/mcap.h"

#include <stdlib.h>
#include <sys/param.h>

#define LOOSE_STRETCH (UINT64_C(1) << 20) /* bytes of messages outside chunks that go together */
#define HELD_BYTES (UINT64_C(256) << 20)  /* at most, besides the chunk in use */
#define FEWEST_HELD 4
#define MAX_LISTED (1 << 24)

/* A Message's content. The offset counts from that of the stretch's first record, or from the start
 * of what a compressed chunk unpacks to. */
struct entry {
    uint64_t time;
    uint32_t offset, size;
};

/* One chunk, or some messages that lie side by side outside chunks. */
struct stretch {
    uint64_t time; /* of its next message; or no later, before it is listed */
    uint64_t start, end;
    struct entry *entries; /* once it is listed */
    uint32_t count, next;
    bool is_chunk, is_compressed;
};

static struct stretch *stretches_of(const struct mcap_order *order)
{
    return (struct stretch *)order->stretches.data;
}

static size_t stretch_count(const struct mcap_order *order)
{
    return order->stretches.size / sizeof(struct stretch);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_start(const void *a, const void *b)
{
    return compare(((const struct stretch *)a)->start, ((const struct stretch *)b)->start);
}

/* Messages of one time keep their stored order. */
static int by_time(const void *a, const void *b)
{
    int order = compare(((const struct stretch *)a)->time, ((const struct stretch *)b)->time);

    return order ? order : by_start(a, b);
}

static int by_entry_time(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;

    return a->time != b->time ? compare(a->time, b->time) : compare(a->offset, b->offset);
}

static void sort_stretches(struct mcap_order *order, int (*by)(const void *, const void *))
{
    if (stretch_count(order))
        qsort(stretches_of(order), stretch_count(order), sizeof(struct stretch), by);
}

/* == Finding the stretches == */

/* A chunk is passed over if its index shows that it has no message that is wanted. */
static bool may_be_wanted(const struct mcap_order *order, struct slice message_indexes)
{
    for (struct cursor in = {.rest = message_indexes}; in.rest.size; take_u64(&in)) {
        struct channel *channel;

        if (!mcap_find_channel(order->channels, (uint16_t)take_u16(&in), &channel) || channel)
            return true;
    }
    return !message_indexes.size;
}

/* Gives false if there is no index, or an unsound one. */
static bool read_index(struct mcap_order *order)
{
    struct mcap_reader *reader = order->channels->reader;
    struct mcap_record record;
    struct time_span needed = log_file_needed_times(order->channels->file);
    enum media_result result;

    mcap_begin_outline(reader);
    while ((result = mcap_next_in_outline(reader, &record)) == MEDIA_OK) {
        struct cursor in = {.rest = record.content};
        struct stretch stretch = {.time = take_u64(&in), .is_chunk = true};

        if (record.opcode != MCAP_CHUNK_INDEX)
            continue;

        bool is_needed = take_u64(&in) >= needed.first && stretch.time <= needed.last;
        stretch.start = take_u64(&in);
        stretch.end = stretch.start + take_u64(&in);
        if (may_be_wanted(order, take_block(&in)) && is_needed)
            put_object(&order->stretches, stretch);
        if (in.failed || !stretch.start || stretch.end <= stretch.start ||
            stretch.end > reader->summary_start)
            return false;
        order->end = MAX(order->end, stretch.end);
    }
    sort_stretches(order, by_start);
    for (size_t i = 1; i < stretch_count(order); i++) {
        if (stretches_of(order)[i].start < stretches_of(order)[i - 1].end)
            return false;
    }
    return result == MEDIA_END && order->end;
}

static void read_heads(struct mcap_order *order)
{
    struct mcap_reader *reader = order->channels->reader;
    struct mcap_record record;

    order->stretches.size = order->end = 0;
    mcap_rewind(reader);
    while (mcap_next_in_outline(reader, &record) == MEDIA_OK) {
        struct stretch *last =
            stretch_count(order) ? &stretches_of(order)[stretch_count(order) - 1] : NULL;
        struct stretch stretch = {.start = reader->record_start,
                                  .end = reader->position,
                                  .is_chunk = record.opcode == MCAP_CHUNK};
        struct mcap_message message;

        if (!stretch.is_chunk && record.opcode != MCAP_MESSAGE)
            continue;
        mcap_parse_message(record.content, &message);
        stretch.time = stretch.is_chunk ? take_u64(&(struct cursor){.rest = record.content})
                                        : message.log_time;
        order->end = stretch.end;
        if (last && !last->is_chunk && !stretch.is_chunk && last->end == stretch.start &&
            stretch.start - last->start < LOOSE_STRETCH) {
            last->time = MIN(last->time, stretch.time);
            last->end = stretch.end;
        } else {
            put_object(&order->stretches, stretch);
        }
    }
}

enum media_result mcap_order_begin(struct mcap_order *order)
{
    struct mcap_reader *reader = order->channels->reader;

    if (!reader->summary_start || !read_index(order))
        read_heads(order);
    order->defined_to = MCAP_MAGIC_SIZE;
    order->stretch_total = stretch_count(order);
    sort_stretches(order, by_time); /* which makes a heap */
    return order->stretches.failed ? mcap_fail(reader, "out of memory") : MEDIA_OK;
}

void mcap_order_free(struct mcap_order *order)
{
    for (size_t i = 0; i < stretch_count(order); i++)
        free(stretches_of(order)[i].entries);
    for (size_t i = 0; i < MCAP_MOST_HELD; i++)
        buffer_free(&order->held[i].bytes);
    buffer_free(&order->stretches);
}

double mcap_order_fraction(const struct mcap_order *order)
{
    double done = (double)(order->stretch_total - stretch_count(order));

    if (stretch_count(order) && stretches_of(order)->entries)
        done += (double)stretches_of(order)->next / stretches_of(order)->count;
    return order->stretch_total ? done / (double)order->stretch_total : 1;
}

/* == Chunks in memory == */

/* A file that is stored topic by topic needs one for each topic. */
static size_t held_count(const struct mcap_order *order)
{
    return MIN(FEWEST_HELD + 2 * log_file_channel_count(order->channels->file), MCAP_MOST_HELD);
}

static struct held_chunk *find_held(struct mcap_order *order, uint64_t start)
{
    for (size_t i = 0; i < held_count(order); i++) {
        if (order->held[i].start == start)
            return &order->held[i];
    }
    return NULL;
}

/* Of those that take memory, the one that is needed last. */
static struct held_chunk *least_needed(struct mcap_order *order, uint64_t *bytes)
{
    struct held_chunk *least = order->held;

    *bytes = 0;
    for (struct held_chunk *held = order->held; held < order->held + held_count(order); held++) {
        if (held->bytes.data && (!*bytes || held->next_time > least->next_time))
            least = held;
        *bytes += held->bytes.capacity;
    }
    return least;
}

/* Takes the chunk that was just read from the reader, in exchange for a buffer that is free. */
static struct held_chunk *hold(struct mcap_order *order, const struct stretch *stretch)
{
    struct mcap_reader *reader = order->channels->reader;
    struct buffer *read = stretch->is_compressed ? &reader->plain : &reader->stored;
    uint64_t bytes;
    struct held_chunk *least = least_needed(order, &bytes);

    for (; bytes > HELD_BYTES; least = least_needed(order, &bytes)) {
        buffer_free(&least->bytes);
        least->start = 0;
    }

    struct held_chunk *held = find_held(order, 0);
    held = held ? held : least;

    struct buffer spare = held->bytes;
    *held = (struct held_chunk){*read, stretch->start, stretch->time};
    *read = spare;
    return held;
}

/* == Listing a stretch's messages == */

static enum media_result read_entries(struct mcap_order *order, struct stretch *stretch,
                                      struct buffer *entries)
{
    struct mcap_reader *reader = order->channels->reader;
    struct mcap_record record;
    struct message message;
    enum media_result result;

    entries->size = 0;
    mcap_seek(reader, stretch->start);
    while ((result = mcap_next_before(reader, stretch->end, &record)) == MEDIA_OK) {
        if (stretch->is_chunk &&
            (reader->last_opcode != MCAP_CHUNK || reader->position != stretch->end))
            return mcap_fail(reader, "the file is damaged: its index points at no chunk");
        if (mcap_take_record(order->channels, &record, &message))
            return MEDIA_ERROR;
        if (!message.channel)
            continue;
        stretch->is_compressed = stretch->is_chunk && reader->is_compressed;

        const uint8_t *chunk = stretch->is_compressed ? reader->plain.data : reader->stored.data;
        struct entry entry = {.time = message.log_time, .size = (uint32_t)record.content.size};
        entry.offset = stretch->is_chunk ? (uint32_t)(record.content.data - chunk)
                                         : (uint32_t)(reader->record_start - stretch->start);
        put_object(entries, entry);
        if (entries->failed)
            return mcap_fail(reader, "out of memory");
        if (order->listed + entries->size / sizeof entry > MAX_LISTED)
            return mcap_fail(reader, "more than %d messages are out of order at once", MAX_LISTED);
    }
    return result == MEDIA_END && !media_interrupted(reader->context) ? MEDIA_OK : result;
}

/* Without a summary, a channel may be defined only in a chunk that is stored earlier. */
static enum media_result define_up_to(struct mcap_order *order, uint64_t end)
{
    struct mcap_reader *reader = order->channels->reader;
    struct mcap_record record;
    enum media_result result;

    mcap_seek(reader, order->defined_to);
    order->defined_to = end;
    while ((result = mcap_next_before(reader, end, &record)) == MEDIA_OK) {
        if (record.opcode != MCAP_MESSAGE && mcap_define(order->channels, &record))
            return MEDIA_ERROR;
    }
    return result == MEDIA_END ? MEDIA_OK : result;
}

static enum media_result list(struct mcap_order *order, struct stretch *stretch)
{
    struct buffer entries = {0};
    enum media_result result = read_entries(order, stretch, &entries);

    if (result == MEDIA_ERROR && order->defined_to < stretch->start) {
        result = define_up_to(order, stretch->start);
        if (!result)
            result = read_entries(order, stretch, &entries);
    }
    if (result || !entries.size) {
        buffer_free(&entries);
        return result;
    }
    stretch->entries = (struct entry *)entries.data;
    stretch->count = (uint32_t)(entries.size / sizeof *stretch->entries);
    order->listed += stretch->count;
    qsort(stretch->entries, stretch->count, sizeof *stretch->entries, by_entry_time);
    if (stretch->is_chunk)
        hold(order, stretch);
    return MEDIA_OK;
}

/* == Giving them == */

static enum media_result read_content(struct mcap_order *order, const struct stretch *stretch,
                                      struct mcap_record *record)
{
    struct mcap_reader *reader = order->channels->reader;
    const struct entry *entry = &stretch->entries[stretch->next];
    struct held_chunk *held = find_held(order, stretch->start);
    enum media_result result;

    reader->record_start = stretch->start;
    if (!held && !stretch->is_compressed) {
        result =
            mcap_read_at(reader, stretch->start + MCAP_PREFIX_SIZE + entry->offset, entry->size);
        record->content = buffer_slice(&reader->stored);
        return result;
    }
    if (!held) {
        mcap_seek(reader, stretch->start);
        result = mcap_next_before(reader, stretch->end, record);
        if (result)
            return result;
        held = hold(order, stretch);
    }

    struct cursor in = {.rest = buffer_slice(&held->bytes)};
    take_slice(&in, entry->offset);
    record->content = take_slice(&in, entry->size);
    return MEDIA_OK;
}

/* Puts the first stretch where its next message belongs, or removes it. */
static void move_first(struct mcap_order *order)
{
    struct stretch *stretches = stretches_of(order), moved = stretches[0];
    struct held_chunk *held = find_held(order, moved.start);
    bool is_done = !moved.entries || moved.next == moved.count;
    size_t at = 0;

    moved.time = is_done ? UINT64_MAX : moved.entries[moved.next].time;
    if (held)
        *held = (struct held_chunk){held->bytes, is_done ? 0 : moved.start, moved.time};
    if (is_done) {
        free(moved.entries);
        order->listed -= moved.count;
        order->stretches.size -= sizeof moved;
        moved = stretches[stretch_count(order)];
    }
    for (size_t child = 1; child < stretch_count(order); child = 2 * at + 1) {
        child += child + 1 < stretch_count(order) &&
                 by_time(&stretches[child + 1], &stretches[child]) < 0;
        if (by_time(&moved, &stretches[child]) < 0)
            break;
        stretches[at] = stretches[child];
        at = child;
    }
    stretches[at] = moved;
}

enum media_result mcap_order_next(struct mcap_order *order, struct message *message)
{
    for (message->channel = NULL; !message->channel; move_first(order)) {
        struct stretch *first = stretches_of(order);
        struct mcap_record record;
        enum media_result result;

        if (!stretch_count(order))
            return MEDIA_END;
        if (first->entries) {
            result = read_content(order, first, &record);
            record.opcode = MCAP_MESSAGE;
            if (!result)
                result = mcap_take_record(order->channels, &record, message);
            first->next++;
        } else {
            result = list(order, first);
        }
        if (result)
            return result;
    }
    return MEDIA_OK;
}
