#include "frame/slot_fields.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

int64_t gr_slot_fields_check(const struct gpuring_frame *frame, const struct gr_shape *shape)
{
    uint64_t used = frame->used;

    if (frame->desc.content != GPURING_BYTES) {
        int64_t size = gpuring_desc_size(&frame->desc);
        if (size < 0)
            return size;
        used = size;
    }
    if (used > shape->slot_size)
        return gr_fail(EINVAL, "the frame has %" PRIu64 " bytes, and a slot holds %" PRIu64, used,
                       shape->slot_size);
    if (frame->metadata_used > shape->metadata_size)
        return gr_fail(EINVAL, "the metadata has %" PRIu64 " bytes, and the ring has room for %u",
                       frame->metadata_used, shape->metadata_size);
    return (int64_t)used;
}

void gr_slot_fields_write(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used)
{
    slot->source_number = frame->source_number;
    slot->source_time_ns = frame->source_time_ns;
    if (slot->used != used)
        slot->used = used;
    if (slot->metadata_used != frame->metadata_used)
        slot->metadata_used = (uint32_t)frame->metadata_used;
    if (memcmp((const char *)&slot->desc, (const char *)&frame->desc, sizeof slot->desc) != 0)
        slot->desc = frame->desc;
}

void gr_slot_fields_publish(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used,
                            uint32_t producer, uint64_t dropped)
{
    gr_slot_fields_write(slot, frame, used);
    if (slot->producer != producer)
        slot->producer = producer;
    slot->dropped = dropped;
    slot->publish_time_ns = gr_now();
}

int gr_slot_fields_read(struct gpuring_frame *frame, const struct gr_slot *slot,
                        const struct gr_shape *shape)
{
    frame->used = slot->used;
    frame->metadata_used = slot->metadata_used;
    frame->source_number = slot->source_number;
    frame->source_time_ns = slot->source_time_ns;
    frame->publish_time_ns = slot->publish_time_ns;
    frame->producer = slot->producer % GR_MAX_MEMBERS;
    frame->desc = slot->desc;
    /* Check the copies, and never let the compiler read the shared words again. */
    atomic_signal_fence(memory_order_seq_cst);

    if (frame->used > shape->slot_size || frame->metadata_used > shape->metadata_size)
        return gr_fail(EPROTO, "the control block is damaged: a frame is larger than its slot");
    /* A later release may send a format that we do not know. Its bytes are still good. */
    if (frame->desc.content != GPURING_BYTES &&
        gpuring_desc_size(&frame->desc) != (int64_t)frame->used)
        memset(&frame->desc, 0, sizeof frame->desc);
    return 0;
}
