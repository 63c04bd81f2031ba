/* Growth, as the control block sees it.
 *
 * Each growth gives every slot a larger place, in the memory of a new generation. A slot moves
 * there when it is next claimed, so a frame stays where it was written. A generation that is not
 * the latest, and that no slot uses, is never used again, and anyone may free it. */
#ifndef GR_GROWTH_H
#define GR_GROWTH_H

#include "protocol/layout.h"

static inline uint32_t gr_growth_latest(const struct gr_control *control)
{
    /* Partner: gr_growth_complete(), which has stored that generation's extent. */
    return atomic_load(&control->header->generation) % GR_MAX_GENERATIONS;
}

/* The highest of a set of generations, or 0. */
static inline uint32_t gr_last_generation(uint32_t generations)
{
    return 31 - (uint32_t)__builtin_clz(generations | 1);
}

/* Where a slot's frame lies. Pin the slot first. */
static inline uint32_t gr_slot_generation(const struct gr_control *control, uint32_t slot)
{
    return gr_last_generation(atomic_load(&control->slots[slot].generations));
}

/* The extent of slots of one size, before the allocator rounds it up. */
struct gr_extent gr_extent_of(const struct gr_shape *shape, uint64_t slot_size);

/* Gives -EPROTO with a message if it could not be this ring's. */
int gr_extent_check(const struct gr_shape *shape, struct gr_extent extent);

/* As the control block has it, unchecked. */
struct gr_extent gr_growth_extent(const struct gr_control *control, uint32_t generation);

/* Makes a generation the latest, once every attachment can get its memory. Any number may do it. */
void gr_growth_complete(const struct gr_control *control, uint32_t generation,
                        struct gr_extent extent);

/* Moves a slot that the caller may write to the latest generation, and gives that. The slot goes on
 * using those in keep. left gets those that it has stopped using. */
uint32_t gr_growth_move_slot(const struct gr_control *control, uint32_t slot, uint32_t keep,
                             uint32_t *left);

/* Undoes that, for a caller that cannot map the new memory. */
static inline void gr_growth_put_back(const struct gr_control *control, uint32_t slot,
                                      uint32_t kept)
{
    atomic_store(&control->slots[slot].generations, kept); /* partner: gr_slot_generation() */
}

/* The generations that nobody will use again. */
uint32_t gr_growth_finished(const struct gr_control *control);

#endif
