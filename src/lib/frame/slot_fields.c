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

int64_t gr_slot_fields_check(const struct gpuring_frame *frame, const struct gr_shape *shape,
                             uint64_t slot_size)
{
    int64_t used = gr_frame_used(frame);

    if (used < 0)
        return used;
    if ((uint64_t)used > slot_size)
        return gr_fail(EINVAL, "the frame has %" PRId64 " bytes, and a slot holds %" PRIu64, used,
                       slot_size);
    if (frame->metadata_used > shape->metadata_size)
        return gr_fail(EINVAL, "the metadata has %" PRIu64 " bytes, and the ring has room for %u",
                       frame->metadata_used, shape->metadata_size);
    if (frame->capture_clock > UINT8_MAX)
        return gr_fail(EINVAL, "%u is not a capture clock", frame->capture_clock);
    if (frame->origin.id.ring && !memchr(frame->origin.ring, '\0', GPURING_MAX_NAME + 1))
        return gr_fail(EINVAL, "the origin's ring has a name of over %d bytes", GPURING_MAX_NAME);
    return used;
}

/* The orientation lies among an image's reserved bytes, and counts only if the others are zero. */
static void clear_reserved(struct gpuring_desc *desc)
{
    static const uint8_t zeros[sizeof desc->image.reserved - 1];
    struct gpuring_image *image = &desc->image;

    desc->reserved = 0;
    if (desc->content == GPURING_TENSOR)
        memset(desc->tensor.reserved, 0, sizeof desc->tensor.reserved);
    if (desc->content == GPURING_IMAGE && (image->orientation > GPURING_ROTATE_270 ||
                                           memcmp(image->reserved + 1, zeros, sizeof zeros) != 0))
        memset(image->reserved, 0, sizeof image->reserved);
}

/* A store would take the cache line from every reader. */
#define STORE_IF_CHANGED(type, name)                                                               \
    if (slot->name != (type)fields.name)                                                           \
        slot->name = (type)fields.name;

static int64_t shift(int64_t time_ns, int64_t offset)
{
    return time_ns == GPURING_NO_TIME ? time_ns : (int64_t)((uint64_t)time_ns + (uint64_t)offset);
}

void gr_slot_fields_rewrite(const struct gr_control *control, uint32_t index,
                            const struct gpuring_frame *frame, uint64_t used)
{
    struct gr_slot *slot = &control->slots[index];
    struct gpuring_frame fields;

    memcpy(&fields, frame, offsetof(struct gpuring_frame, origin));
    fields.used = used;
    fields.damaged = fields.damaged != 0;
    if (!fields.capture_clock)
        fields.capture_time_ns = 0;
    clear_reserved(&fields.desc);

    GPURING_WRITTEN_FACTS(STORE_IF_CHANGED)
    STORE_IF_CHANGED(uint64_t, used)
    STORE_IF_CHANGED(uint32_t, metadata_used)
    STORE_IF_CHANGED(uint32_t, parts)
    if (memcmp((const char *)&slot->desc, (const char *)&fields.desc, sizeof fields.desc) != 0)
        slot->desc = fields.desc;
    STORE_IF_CHANGED(uint64_t, source_id.ring)
    STORE_IF_CHANGED(uint64_t, source_id.sequence)
    if (slot->has_origin != (frame->origin.id.ring != 0))
        slot->has_origin = frame->origin.id.ring != 0;
    if (frame->origin.id.ring) {
        slot->origin = frame->origin;
        slot->origin.publish_time_ns = shift(frame->origin.publish_time_ns, -control->clock_offset);
    }
}

void gr_slot_fields_publish(const struct gr_control *control, uint32_t index,
                            const struct gpuring_frame *frame, uint64_t used, uint32_t producer)
{
    struct gr_slot *slot = &control->slots[index];

    if (slot->producer != producer)
        slot->producer = producer;
    slot->dropped = atomic_load(&control->header->dropped);
    slot->publish_time_ns = gr_now() - control->clock_offset;
    gr_slot_fields_rewrite(control, index, frame, used);
}

void gr_desc_make_safe(struct gpuring_desc *desc, uint64_t used)
{
    /* Check the copies, and never let the compiler read the shared words again. */
    atomic_signal_fence(memory_order_seq_cst);
    if (desc->content != GPURING_BYTES && gpuring_desc_size(desc) != (int64_t)used)
        memset(desc, 0, sizeof *desc);
    clear_reserved(desc);
}

uint32_t gr_slot_fields_read_parts(const struct gr_slot *slot)
{
    uint32_t parts = slot->parts;

    return parts < GPURING_MAX_PARTS ? parts : GPURING_MAX_PARTS;
}

#define LOAD(type, name) frame->name = slot->name;

int64_t gr_slot_fields_publish_time(const struct gr_control *control, uint32_t index)
{
    return (int64_t)((uint64_t)control->slots[index].publish_time_ns +
                     (uint64_t)control->clock_offset);
}

int gr_slot_fields_read(struct gpuring_frame *frame, const struct gr_control *control,
                        uint32_t index, uint64_t slot_size)
{
    const struct gr_slot *slot = &control->slots[index];

    GPURING_WRITTEN_FACTS(LOAD)
    frame->used = slot->used;
    frame->metadata_used = slot->metadata_used;
    frame->publish_time_ns = gr_slot_fields_publish_time(control, index);
    frame->producer = slot->producer % GPURING_MAX_MEMBERS;
    frame->parts = gr_slot_fields_read_parts(slot);
    frame->desc = slot->desc;
    frame->source_id = slot->source_id;
    if (slot->has_origin) {
        frame->origin = slot->origin;
        frame->origin.publish_time_ns = shift(frame->origin.publish_time_ns, control->clock_offset);
        frame->origin.ring[GPURING_MAX_NAME] = '\0';
    } else if (frame->origin.id.ring) {
        frame->origin = (struct gpuring_frame_origin){0};
    }
    gr_desc_make_safe(&frame->desc, frame->used);
    if (frame->used > slot_size || frame->metadata_used > control->shape.metadata_size)
        return gr_fail(EPROTO, "the control block is damaged: a frame is larger than its slot");
    return 0;
}
