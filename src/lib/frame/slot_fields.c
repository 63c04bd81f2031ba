#include "frame/slot_fields.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

int64_t gr_frame_used(const struct gpuring_frame *frame)
{
    if (frame->desc.content != GPURING_BYTES)
        return gpuring_desc_size(&frame->desc);
    if (frame->used > INT64_MAX)
        return gr_fail(EINVAL, "the frame has %" PRIu64 " bytes, which no slot holds", frame->used);
    return (int64_t)frame->used;
}

int64_t gr_slot_fields_check(const struct gpuring_frame *frame, const struct gr_shape *shape)
{
    int64_t used = gr_frame_used(frame);

    if (used < 0)
        return used;
    if ((uint64_t)used > shape->slot_size)
        return gr_fail(EINVAL, "the frame has %" PRId64 " bytes, and a slot holds %" PRIu64, used,
                       shape->slot_size);
    if (frame->metadata_used > shape->metadata_size)
        return gr_fail(EINVAL, "the metadata has %" PRIu64 " bytes, and the ring has room for %u",
                       frame->metadata_used, shape->metadata_size);
    if (frame->capture_clock > UINT8_MAX)
        return gr_fail(EINVAL, "%u is not a capture clock", frame->capture_clock);
    return used;
}

static bool differ(const struct gpuring_desc *a, const struct gpuring_desc *b)
{
    return memcmp((const char *)a, (const char *)b, sizeof *a) != 0;
}

static void clear_reserved(struct gpuring_desc *desc)
{
    desc->reserved = 0;
    if (desc->content == GPURING_IMAGE)
        memset(desc->image.reserved, 0, sizeof desc->image.reserved);
    if (desc->content == GPURING_TENSOR)
        memset(desc->tensor.reserved, 0, sizeof desc->tensor.reserved);
}

/* A program from before this field may never have cleared the bytes around it. */
uint8_t gr_desc_orientation(const struct gpuring_desc *desc)
{
    static const uint8_t zeros[sizeof desc->image.reserved - 1];
    const struct gpuring_image *image = &desc->image;

    if (desc->content != GPURING_IMAGE || !image->orientation ||
        image->orientation > GPURING_ROTATE_270 ||
        memcmp(image->reserved + 1, zeros, sizeof zeros) != 0)
        return GPURING_ORIENTATION_UNKNOWN;
    return image->orientation;
}

static bool has_extras(const struct gr_slot *slot)
{
    return slot->extras_of == slot->publish_time_ns;
}

/* A frame with none leaves their cache line alone. */
static void write_extras(struct gr_slot *slot, const struct gpuring_frame *frame)
{
    uint8_t orientation = gr_desc_orientation(&frame->desc);

    if (!has_extras(slot)) {
        if (!orientation && !frame->capture_clock && !frame->damaged && !frame->parts)
            return;
        memset(slot->reserved, 0, sizeof slot->reserved);
        slot->extras_of = slot->publish_time_ns;
    }
    slot->capture_time_ns = frame->capture_clock ? frame->capture_time_ns : 0;
    slot->capture_clock = (uint8_t)frame->capture_clock;
    slot->damaged = frame->damaged != 0;
    slot->orientation = orientation;
    slot->parts = (uint8_t)frame->parts;
}

static void write_content(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used)
{
    struct gpuring_desc desc = frame->desc;

    clear_reserved(&desc);
    if (slot->used != used)
        slot->used = used;
    if (differ(&slot->desc, &desc))
        slot->desc = desc;
}

static void write_the_rest(struct gr_slot *slot, const struct gpuring_frame *frame)
{
    slot->source_number = frame->source_number;
    slot->source_time_ns = frame->source_time_ns;
    if (slot->metadata_used != frame->metadata_used)
        slot->metadata_used = (uint32_t)frame->metadata_used;
    write_extras(slot, frame);
}

void gr_slot_fields_publish(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used,
                            uint32_t producer, uint64_t dropped)
{
    if (slot->producer != producer)
        slot->producer = producer;
    slot->dropped = dropped;
    slot->publish_time_ns = gr_now();
    write_content(slot, frame, used);
    write_the_rest(slot, frame);
}

void gr_slot_fields_rewrite(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used)
{
    struct gpuring_desc as_given;

    /* Unless the stage has changed it, the slot keeps what this release could not show. */
    gr_slot_fields_read_desc(&as_given, slot, slot->used);
    if (used != slot->used || differ(&as_given, &frame->desc))
        write_content(slot, frame, used);
    write_the_rest(slot, frame);
}

void gr_desc_make_safe(struct gpuring_desc *desc, uint64_t used, uint8_t orientation)
{
    /* Check the copies, and never let the compiler read the shared words again. */
    atomic_signal_fence(memory_order_seq_cst);
    /* A later release may send a format that we do not know. Its bytes are still good. */
    if (desc->content != GPURING_BYTES && gpuring_desc_size(desc) != (int64_t)used)
        memset(desc, 0, sizeof *desc);
    clear_reserved(desc);
    if (desc->content == GPURING_IMAGE && orientation <= GPURING_ROTATE_270)
        desc->image.orientation = orientation;
}

void gr_slot_fields_read_desc(struct gpuring_desc *desc, const struct gr_slot *slot, uint64_t used)
{
    *desc = slot->desc;
    gr_desc_make_safe(desc, used, has_extras(slot) ? slot->orientation : 0);
}

uint32_t gr_slot_fields_read_parts(const struct gr_slot *slot, uint64_t used)
{
    uint32_t parts = has_extras(slot) ? slot->parts : 0;

    /* A stage that knows nothing of parts may have grown the frame into them. */
    if (parts > 1 && used > slot->first_part_room)
        return 1;
    return parts < GPURING_MAX_PARTS ? parts : GPURING_MAX_PARTS;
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
    bool extras = has_extras(slot);
    frame->capture_time_ns = extras ? slot->capture_time_ns : 0;
    frame->capture_clock = extras ? slot->capture_clock : 0;
    frame->damaged = extras && slot->damaged;
    frame->parts = gr_slot_fields_read_parts(slot, frame->used);
    gr_slot_fields_read_desc(&frame->desc, slot, frame->used);
    if (frame->used > shape->slot_size || frame->metadata_used > shape->metadata_size)
        return gr_fail(EPROTO, "the control block is damaged: a frame is larger than its slot");
    return 0;
}
