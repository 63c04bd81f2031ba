#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/host_memory.h"
#include "base/struct_size.h"
#include "packets/store.h"
#include "ring/create.h"
#include "ring/mapping.h"

/* Beside half as many as are in use. Dropping a group of pictures frees blocks for the next. */
#define SPARE_BLOCKS 4

/* Packets must not be what brings the out-of-memory killer. */
#define MEMORY_TO_LEAVE (UINT64_C(64) << 20)
#define BLOCKS_PER_MEMORY_CHECK 16

struct gpuring_packet_writer {
    struct gpuring *carrier;
    struct gr_store store;
    int fd; /* the carrier's */
    int64_t keep_ns;
    uint64_t head, tail, number;
    uint64_t unexpired; /* the first record that was younger than keep_ns at the last look */

    /* The stream has blocks from first_block to end_block, which count from its start. */
    uint64_t first_block, end_block;
    uint32_t allowed; /* blocks that may have memory without another check */
    int64_t next_check_ns;
    uint32_t free, spare; /* blocks in the stack, and those on its top that have memory */
    uint32_t stack[];
};

/* == Blocks == */

static uint32_t blocks_in_use(const struct gpuring_packet_writer *writer)
{
    return writer->store.blocks - writer->free;
}

static int change_memory(const struct gpuring_packet_writer *writer, int mode, uint32_t block)
{
    return fallocate(writer->fd, mode, (off_t)gr_store_offset(&writer->store, block), GR_BLOCK);
}

static bool may_take_memory(struct gpuring_packet_writer *writer)
{
    if (blocks_in_use(writer) < writer->allowed)
        return true;
    if (gr_now() < writer->next_check_ns)
        return false;
    if (gr_host_memory_check(MEMORY_TO_LEAVE)) {
        writer->next_check_ns = gr_now() + GR_SECOND;
        return false;
    }
    writer->allowed += BLOCKS_PER_MEMORY_CHECK;
    return true;
}

static bool add_block(struct gpuring_packet_writer *writer)
{
    if (!writer->free)
        return false;
    uint32_t block = writer->stack[writer->free - 1];
    if (writer->spare)
        writer->spare--;
    else if (!may_take_memory(writer) || change_memory(writer, 0, block) < 0)
        return false;
    writer->free--;
    atomic_store_explicit(&writer->store.header->table[writer->end_block++ % writer->store.blocks],
                          block, memory_order_relaxed); /* see address_of() */
    return true;
}

static void drop_until(struct gpuring_packet_writer *writer, uint64_t position)
{
    struct gr_store_header *header = writer->store.header;

    writer->tail = position;
    writer->unexpired = MAX(writer->unexpired, position);
    /* Partner: is_kept(). No byte is overwritten before readers can see that it is dropped. */
    atomic_store(&header->tail, position);
    atomic_thread_fence(memory_order_release);
    for (; writer->first_block < position / GR_BLOCK; writer->first_block++) {
        uint32_t block = header->table[writer->first_block % writer->store.blocks];

        writer->stack[writer->free++] = block % writer->store.blocks;
        writer->spare++;
    }
}

static void give_back_memory(struct gpuring_packet_writer *writer)
{
    for (; writer->spare > blocks_in_use(writer) / 2 + SPARE_BLOCKS; writer->spare--)
        change_memory(writer, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      writer->stack[writer->free - writer->spare]);
}

/* == Records == */

static uint64_t record_after(const struct gpuring_packet_writer *writer, uint64_t position,
                             struct gr_record *record)
{
    uint64_t next = gr_store_read_record(&writer->store, position, writer->head, record);

    return next ? next : writer->head;
}

static void drop_expired(struct gpuring_packet_writer *writer, int64_t now)
{
    struct gr_record record;

    while (writer->unexpired < writer->head) {
        uint64_t next = record_after(writer, writer->unexpired, &record);

        if (record.written_ns > now - writer->keep_ns)
            break;
        if (gr_record_is_key(&record))
            drop_until(writer, writer->unexpired);
        writer->unexpired = next;
    }
}

/* Records go one by one, since a reader that has their key packet can still use the rest. */
static bool make_room(struct gpuring_packet_writer *writer, uint64_t size)
{
    struct gr_record record;

    if (size > (writer->store.blocks - 1) * GR_BLOCK)
        return false;
    while (writer->end_block * GR_BLOCK < writer->head + size) {
        if (add_block(writer))
            continue;
        if (writer->tail == writer->head)
            return false;
        drop_until(writer, record_after(writer, writer->tail, &record));
    }
    return true;
}

static int append(struct gpuring_packet_writer *writer, struct gr_record *record)
{
    struct gr_store_header *header = writer->store.header;
    const void *data = record->packet.data;
    uint64_t start_size = gr_record_start_size(record), size = record->packet.size;
    uint64_t position = writer->head;

    record->number = writer->number++;
    record->written_ns = gr_now();
    record->packet.data = NULL;
    drop_expired(writer, record->written_ns);
    if (size > GPURING_MAX_HISTORY_SIZE || !make_room(writer, start_size + size))
        return gr_fail(ENOSPC, "the history has no room for a packet of %" PRIu64 " bytes", size);
    gr_store_write(&writer->store, position, record, start_size);
    gr_store_write(&writer->store, position + start_size, data, size);
    writer->head += start_size + size;
    atomic_store(&header->head, writer->head); /* partner: take_record() */
    if (gr_record_is_key(record))
        atomic_store(&header->newest_key, position); /* partner: start_reading() */
    gr_store_wake_readers(&writer->store);
    give_back_memory(writer);
    return 0;
}

int gpuring_write_packet(struct gpuring_packet_writer *writer, const struct gpuring_packet *packet)
{
    struct gr_record record;
    int error = gr_ring_check(writer ? writer->carrier : NULL);

    if (!error)
        error = gr_struct_size_read(&record.packet, sizeof record.packet, packet);
    if (error)
        return error;
    if (!gpuring_codec_name(record.packet.codec))
        return gr_fail(EINVAL, "%u is not a codec", record.packet.codec);
    if (record.packet.source_time_ns == GPURING_NO_TIME ||
        (record.packet.size && !record.packet.data))
        return gr_fail(EINVAL, "a packet needs its data and a source time");
    int cancel_state = gr_cancel_disable();
    error = append(writer, &record);
    gr_cancel_restore(cancel_state);
    return error;
}

/* == The writer == */

static int create_carrier(struct gpuring_packet_writer *writer, const struct gpuring *ring,
                          uint32_t unix_group)
{
    char group[16];
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = GR_CARRIES_PACKETS,
        .slot_size = gr_store_offset(&writer->store, writer->store.blocks),
        .slots = 1,
        .memory = GPURING_MEMORY_HOST,
        .unix_group = unix_group == UINT32_MAX ? NULL : group,
        .timeout_ns = GR_SECOND,
    };
    struct gr_ring_dir dir;

    (void)snprintf(group, sizeof group, "%u", unix_group);
    int error = gr_ring_dir_of_packets(&dir, &ring->dir);
    if (!error)
        error = gr_ring_create(&dir, &options, &writer->carrier);
    if (error == -EEXIST || (!error && writer->carrier->origin == GPURING_JOINED))
        return gr_fail(EBUSY, "another producer keeps the packets of ring '%s'", ring->dir.name);
    return error ? error : gr_mapping_add(writer->carrier, 0, true);
}

static int start_writing(struct gpuring_packet_writer *writer, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};
    int error = gpuring_get_status(ring, &status);

    if (!error)
        error = create_carrier(writer, ring, status.unix_group);
    if (error)
        return error;
    writer->fd = writer->carrier->files.generations.fds[0];

    struct gr_store_header *header = writer->carrier->mappings[0].writable_base;
    writer->store.header = header;
    header->blocks = writer->store.blocks;
    header->ring_id = status.id;
    atomic_store(&header->version, GR_STORE_VERSION); /* partner: start_reading() */
    return 0;
}

int gpuring_packet_writer_new(struct gpuring *ring,
                              const struct gpuring_packet_writer_options *options,
                              struct gpuring_packet_writer **writer)
{
    struct gpuring_packet_writer_options known;

    if (!writer)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *writer = NULL;
    int error = gr_struct_size_read(&known, sizeof known, options);
    if (error)
        return error;
    uint64_t size = known.max_size ? known.max_size : GPURING_DEFAULT_HISTORY_SIZE;
    if (size < GPURING_MIN_HISTORY_SIZE || size > GPURING_MAX_HISTORY_SIZE || known.keep_ns < 0)
        return gr_fail(EINVAL, "a history takes 1 MiB to 64 GiB, and a time that is not negative");

    uint32_t blocks = (uint32_t)(size / GR_BLOCK);
    struct gpuring_packet_writer *made = calloc(1, sizeof *made + blocks * sizeof *made->stack);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    made->keep_ns = known.keep_ns ? known.keep_ns : GPURING_DEFAULT_HISTORY_SECONDS * GR_SECOND;
    made->store.blocks = blocks;
    while (made->free < blocks) {
        made->stack[made->free] = blocks - 1 - made->free;
        made->free++;
    }

    int cancel_state = gr_cancel_disable();
    error = start_writing(made, ring);
    gr_cancel_restore(cancel_state);
    if (error)
        gpuring_packet_writer_free(made);
    else
        *writer = made;
    return error;
}

void gpuring_packet_writer_free(struct gpuring_packet_writer *writer)
{
    if (!writer)
        return;
    if (writer->store.header && !gr_ring_is_inherited(writer->carrier)) {
        atomic_store(&writer->store.header->ended, 1); /* partner: has_ended() */
        gr_store_wake_readers(&writer->store);
    }
    gpuring_close(writer->carrier);
    free(writer);
}
