#include "protocol/layout.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

/* CUDA registers whole pages, and pages may be this large. */
#define PAGE_ALIGN 65536

/* C libraries lay sem_t out differently, and containers may mix them. */
#ifdef __GLIBC__
#define SEMAPHORE_ABI (0x100 | sizeof(sem_t))
#else
#define SEMAPHORE_ABI sizeof(sem_t)
#endif

struct plan {
    size_t log_length, metadata_stride;
    size_t log, lost, slots, issued, metadata, signalled, size;
};

static struct plan plan_block(const struct gr_shape *shape)
{
    struct plan plan = {.log_length = 32,
                        .metadata_stride = gr_round_up(shape->metadata_size, GR_LINE)};
    size_t slots = shape->slots;

    /* One lap covers every unread frame. The second lets a slow producer find its place. */
    while (plan.log_length < 2 * slots)
        plan.log_length *= 2;
    plan.log = sizeof(struct gr_header);
    plan.lost = plan.log + plan.log_length * sizeof(gr_word);
    plan.slots = plan.lost + plan.log_length * sizeof(gr_word);
    plan.issued = plan.slots + slots * sizeof(struct gr_slot);
    plan.metadata = plan.issued + slots * sizeof(struct gr_fence_row);
    plan.signalled = gr_round_up(plan.metadata + slots * plan.metadata_stride, PAGE_ALIGN);
    plan.size = plan.signalled + gr_round_up((slots + 1) * sizeof(struct gr_fence_row), PAGE_ALIGN);
    return plan;
}

size_t gr_control_size(const struct gr_shape *shape)
{
    return plan_block(shape).size;
}

void gr_control_format(void *block, const struct gr_shape *shape)
{
    struct gr_header *header = block;
    struct gr_slot *slots = (void *)((char *)block + plan_block(shape).slots);

    header->shape = *shape;
    header->shape.magic = GR_MAGIC;
    header->shape.version = GR_LAYOUT_VERSION;
    header->shape.semaphore_abi = SEMAPHORE_ABI;
    for (uint32_t slot = 0; slot < shape->slots; slot++)
        atomic_init(&slots[slot].holders, GR_EMPTY);
}

static bool shape_is_sound(const struct gr_shape *shape)
{
    return shape->slots >= 1 && shape->slots <= GPURING_MAX_SLOTS &&
           shape->stages <= GPURING_MAX_STAGES && shape->metadata_size <= GPURING_MAX_METADATA &&
           shape->memory_kind <= GPURING_MEMORY_HOST && shape->max_slot_size >= 1 &&
           shape->max_slot_size <= GPURING_MAX_SLOT_SIZE;
}

int gr_control_bind(struct gr_control *control, void *block, size_t size)
{
    struct gr_shape shape;

    if (size < sizeof shape)
        return gr_fail(EPROTO, "the control block has only %zu bytes: not layout version %d", size,
                       GR_LAYOUT_VERSION);
    memcpy(&shape, block, sizeof shape);
    if (shape.magic != GR_MAGIC)
        return gr_fail(EPROTO, "the control block has bad magic: not layout version %d",
                       GR_LAYOUT_VERSION);
    if (shape.version != GR_LAYOUT_VERSION)
        return gr_fail(
            EPROTO,
            "the ring has layout version %u and this library has version %d: " GR_UPGRADE_TOGETHER,
            shape.version, GR_LAYOUT_VERSION);
    if (shape.semaphore_abi != SEMAPHORE_ABI)
        return gr_fail(EPROTO, "the ring's semaphores are another C library's: "
                               "use glibc in every member, or in none");
    if (!shape_is_sound(&shape))
        return gr_fail(EPROTO, "the control block is damaged: its sizes are out of range");

    struct plan plan = plan_block(&shape);
    if (size < plan.size)
        return gr_fail(EPROTO, "the control block has %zu bytes, and layout version %d needs %zu",
                       size, GR_LAYOUT_VERSION, plan.size);

    unsigned char *bytes = block;
    shape.gpu_name[sizeof shape.gpu_name - 1] = '\0';
    *control = (struct gr_control){
        .shape = shape,
        .header = block,
        .log = (void *)(bytes + plan.log),
        .lost = (void *)(bytes + plan.lost),
        .slots = (void *)(bytes + plan.slots),
        .issued = (void *)(bytes + plan.issued),
        .signalled = (void *)(bytes + plan.signalled),
        .metadata = bytes + plan.metadata,
        .log_mask = plan.log_length - 1,
        .metadata_stride = plan.metadata_stride,
        .signalled_size = plan.size - plan.signalled,
        .size = plan.size,
        .wake_fd = -1,
    };
    return 0;
}
