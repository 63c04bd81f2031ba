/* A reader copies a record, and then checks that the writer had not dropped it. It only observes
 * the ring that carries the packets, so even a stopped one holds up no writer, old or new. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/struct_size.h"
#include "packets/store.h"
#include "ring/open.h"

/* Nothing wakes a reader when a writer comes or is killed. */
#define LOOK_PERIOD (100 * GR_MS)

struct gpuring_packet_reader {
    unsigned generation;
    struct gr_ring_dir dir;
    uint64_t ring_id;
    bool starts_at_newest;
    int64_t next_look_ns;

    struct gpuring *carrier; /* NULL while there is no writer */
    uint64_t finished_id;    /* of the last carrier that was read to its end */
    struct gr_store store;
    uint64_t position;
    bool needs_key, has_given; /* the second is for this carrier */
    uint64_t next_number;

    struct gpuring_image image;
    void *data;
    uint64_t capacity;
};

static int fail_as_absent(void)
{
    gr_fail_quickly(ENOENT, "nobody keeps packets for this ring");
    return -ENOENT;
}

static int fail_as_damaged(const struct gpuring_packet_reader *reader)
{
    return gr_fail(EPROTO, "the packets of ring '%s' are damaged, or of another layout version",
                   reader->dir.name);
}

static void leave_carrier(struct gpuring_packet_reader *reader)
{
    gpuring_close(reader->carrier);
    reader->carrier = NULL;
}

static int start_reading(struct gpuring_packet_reader *reader)
{
    const struct gr_mapping *mapping = &reader->carrier->mappings[0];
    struct gr_store_header *header = mapping->base;

    if (!header || mapping->extent.size < GR_BLOCK)
        return fail_as_damaged(reader);
    uint32_t version = atomic_load(&header->version); /* partner: start_writing() */
    if (!version || header->ring_id != reader->ring_id ||
        reader->carrier->files.control.shape.ring_id == reader->finished_id)
        return fail_as_absent();
    reader->store = (struct gr_store){header, header->blocks};
    if (version != GR_STORE_VERSION || !reader->store.blocks ||
        gr_store_offset(&reader->store, reader->store.blocks) > mapping->extent.size)
        return fail_as_damaged(reader);

    /* Partner: append() */
    reader->position = reader->starts_at_newest ? atomic_load(&header->newest_key) : 0;
    reader->starts_at_newest = reader->has_given = false;
    reader->needs_key = true;
    return 0;
}

static int join_carrier(struct gpuring_packet_reader *reader)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_OBSERVE | GPURING_NO_CUDA};
    struct gpuring *carrier;
    int error = gr_ring_open(&reader->dir, &options, &carrier);

    if (!error) {
        reader->carrier = carrier;
        error = start_reading(reader);
    }
    if (error)
        leave_carrier(reader);
    return error == -ENOENT ? fail_as_absent() : error;
}

/* Whether all that was copied from the reader's position on is whole. */
static bool is_kept(struct gpuring_packet_reader *reader)
{
    atomic_thread_fence(memory_order_acquire);
    uint64_t tail = atomic_load(&reader->store.header->tail); /* partner: drop_until() */

    if (tail <= reader->position)
        return true;
    reader->position = tail;
    return false;
}

static int copy_rest(struct gpuring_packet_reader *reader, struct gr_record *record)
{
    uint64_t start_size = gr_record_start_size(record), size = record->packet.size;

    if (size > reader->capacity) {
        free(reader->data);
        reader->data = malloc(size);
        reader->capacity = reader->data ? size : 0;
        if (!reader->data)
            return gr_fail(ENOMEM, "out of memory");
    }
    record->packet.image = reader->image;
    record->packet.data = reader->data;
    gr_store_read(&reader->store, reader->position + GR_SHORT_RECORD, &record->packet.image,
                  start_size - GR_SHORT_RECORD);
    gr_store_read(&reader->store, reader->position + start_size, reader->data, size);
    return 0;
}

/* Gives -EAGAIN at the head. */
static int take_record(struct gpuring_packet_reader *reader, struct gr_record *record)
{
    for (;;) {
        is_kept(reader); /* reading a dropped block would give it memory again */
        uint64_t head = atomic_load(&reader->store.header->head); /* partner: append() */
        if (reader->position >= head)
            return -EAGAIN;

        uint64_t next = gr_store_read_record(&reader->store, reader->position, head, record);
        if (!is_kept(reader))
            continue;
        if (!next)
            return fail_as_damaged(reader);
        reader->needs_key |= record->number != reader->next_number;
        if (reader->needs_key && !gr_record_is_key(record)) {
            reader->position = next;
            continue;
        }
        int error = copy_rest(reader, record);
        if (error || is_kept(reader)) {
            reader->position = next;
            return error;
        }
    }
}

static void note_given(struct gpuring_packet_reader *reader, struct gr_record *record)
{
    record->packet.skipped = reader->has_given ? record->number - reader->next_number : 0;
    if (!reader->has_given && reader->finished_id) {
        record->packet.flags |= GPURING_PACKET_FIRST;
        record->packet.skipped = record->number;
    }
    reader->image = record->packet.image;
    reader->next_number = record->number + 1;
    reader->has_given = true;
    reader->needs_key = false;
}

static bool has_ended(struct gpuring_packet_reader *reader, int64_t now)
{
    if (atomic_load(&reader->store.header->ended)) /* partner: gpuring_packet_writer_free() */
        return true;
    if (now < reader->next_look_ns)
        return false;
    /* A reader that is behind must still know it when it reaches the last packet. */
    if (gr_ring_is_abandoned(reader->carrier))
        return true;
    reader->next_look_ns = now + LOOK_PERIOD;
    return false;
}

static int read_packet(struct gpuring_packet_reader *reader, int64_t deadline,
                       struct gr_record *record)
{
    for (;;) {
        int error = reader->carrier ? 0 : join_carrier(reader);
        int64_t now = gr_now(), pause = gr_earlier(deadline - now, LOOK_PERIOD);

        if (error && (pause <= 0 || (error != -ENOENT && error != -ETIMEDOUT)))
            return error;
        if (error) {
            gr_nap(pause);
            continue;
        }
        /* Both come before the look, so that no packet slips between. */
        uint32_t seen =
            atomic_load(&reader->store.header->changes); /* partner: the writer's waking */
        bool ended = has_ended(reader, now);
        error = take_record(reader, record);
        if (error != -EAGAIN)
            return error;
        if (ended) {
            reader->finished_id = reader->carrier->files.control.shape.ring_id;
            leave_carrier(reader);
        } else if (pause > 0) {
            gr_store_await_change(&reader->store, seen, pause);
        } else {
            return gr_fail_quickly(ETIMEDOUT, "timed out waiting for a packet");
        }
    }
}

int gpuring_read_packet(struct gpuring_packet_reader *reader, int64_t timeout_ns,
                        struct gpuring_packet *packet)
{
    struct gr_record record = {0};

    if (!reader || !packet)
        return gr_fail(EINVAL, "the reader or the packet is NULL");
    if (reader->generation != gr_process_generation)
        return gr_fail(ECHILD, "this reader is from before a fork: make another here");
    int cancel_state = gr_cancel_disable();
    int error = read_packet(reader, gr_time_after(gr_now(), timeout_ns), &record);
    gr_cancel_restore(cancel_state);
    if (error)
        return error;
    note_given(reader, &record);
    return gr_struct_size_write(packet, &record.packet, sizeof record.packet);
}

int gpuring_packet_reader_new(struct gpuring *ring, uint32_t flags,
                              struct gpuring_packet_reader **reader)
{
    struct gr_ring_dir dir;

    if (!reader)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *reader = NULL;
    int error = gr_ring_check(ring);
    if (!error && flags & ~(uint32_t)GPURING_START_NEWEST)
        error = gr_fail(EINVAL, "a reader of packets takes no flag but GPURING_START_NEWEST");
    if (!error)
        error = gr_ring_dir_of_packets(&dir, &ring->dir);
    if (error)
        return error;
    *reader = malloc(sizeof **reader);
    if (!*reader)
        return gr_fail(ENOMEM, "out of memory");
    **reader = (struct gpuring_packet_reader){.generation = gr_process_generation,
                                              .dir = dir,
                                              .ring_id = ring->files.control.shape.ring_id,
                                              .starts_at_newest = flags};
    return 0;
}

void gpuring_packet_reader_free(struct gpuring_packet_reader *reader)
{
    if (!reader)
        return;
    gpuring_close(reader->carrier);
    free(reader->data);
    free(reader);
}
