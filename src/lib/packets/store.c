#include "packets/store.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

const char *gpuring_codec_name(uint32_t codec)
{
    static const char *const names[] = {[GPURING_CODEC_H264] = "h264",
                                        [GPURING_CODEC_HEVC] = "hevc",
                                        [GPURING_CODEC_MJPEG] = "mjpeg"};

    return codec < sizeof names / sizeof *names ? names[codec] : NULL;
}

uint64_t gr_store_offset(const struct gr_store *store, uint32_t block)
{
    uint64_t header_size = sizeof *store->header + store->blocks * sizeof *store->header->table;

    return (howmany(header_size, GR_BLOCK) + block) * GR_BLOCK;
}

static char *address_of(const struct gr_store *store, uint64_t position)
{
    /* Relaxed: the writer's store to head publishes the entry. */
    uint32_t block = atomic_load_explicit(
        &store->header->table[position / GR_BLOCK % store->blocks], memory_order_relaxed);

    return (char *)store->header + gr_store_offset(store, block % store->blocks) +
           position % GR_BLOCK;
}

void gr_store_read(const struct gr_store *store, uint64_t position, void *target, uint64_t size)
{
    for (uint64_t done = 0, step; done < size; done += step, position += step) {
        step = MIN(size - done, GR_BLOCK - position % GR_BLOCK);
        memcpy((char *)target + done, address_of(store, position), step);
    }
}

void gr_store_write(const struct gr_store *store, uint64_t position, const void *source,
                    uint64_t size)
{
    for (uint64_t done = 0, step; done < size; done += step, position += step) {
        step = MIN(size - done, GR_BLOCK - position % GR_BLOCK);
        memcpy(address_of(store, position), (const char *)source + done, step);
    }
}

uint64_t gr_store_read_record(const struct gr_store *store, uint64_t position, uint64_t head,
                              struct gr_record *record)
{
    uint64_t left = MIN(head - position, store->blocks * GR_BLOCK);

    gr_store_read(store, position, record, GR_SHORT_RECORD);
    uint64_t start_size = gr_record_start_size(record);
    if (start_size > left || record->packet.size > left - start_size)
        return 0;
    return position + start_size + record->packet.size;
}

/* Readers cannot write to the memory, so the writer does not know whether any is asleep. */
void gr_store_wake_readers(const struct gr_store *store)
{
    atomic_fetch_add(&store->header->changes, 1); /* partner: the load in read_packet() */
    syscall(SYS_futex, &store->header->changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void gr_store_await_change(const struct gr_store *store, uint32_t seen, int64_t timeout_ns)
{
    struct timespec timeout = gr_timespec(timeout_ns);

    syscall(SYS_futex, &store->header->changes, FUTEX_WAIT, seen, &timeout, NULL, 0);
}
