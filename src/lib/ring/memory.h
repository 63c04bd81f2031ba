/* The slots' memory as it grows: making a generation, moving to it, and freeing the old ones. */
#ifndef GR_MEMORY_H
#define GR_MEMORY_H

#include "ring/attachment.h"

/* One generation, as one member uses it. The addresses last while any slot is in it. */
struct gr_memory {
    uint32_t generation;
    struct gr_extent extent;
    char *base; /* NULL on a device ring without CUDA */
};

/* For gr_memory_use(): the one whose addresses are out, else that used last, else the newest. */
#define GR_USUAL_GENERATION UINT32_MAX

/* Allocates slots of a kind, and may round the extent's size up. Gives the descriptor. */
int gr_memory_allocate(struct gpuring *ring, uint32_t kind, struct gr_extent *extent);

/* Grows the ring, unless its slots hold this many bytes already. */
int gr_memory_grow(struct gpuring *ring, uint64_t slot_size);

/* Maps a generation for a member, which moves to it. Gives -EAGAIN if it has been freed. */
int gr_memory_use(struct gpuring *ring, uint32_t generation, bool writable,
                  struct gr_memory *memory);

/* The same, for a generation that one frame reaches into. The caller holds that frame. */
int gr_memory_map(struct gpuring *ring, uint32_t generation, struct gr_memory *memory);

/* For a member that has moved: whether its caller has addresses, and so must now be told. */
bool gr_memory_must_tell(struct gpuring *ring);

/* As gpuring_get_memory(), for the usual generation or one that the caller holds a frame in. */
int gr_memory_get(struct gpuring *ring, uint32_t generation, struct gpuring_memory *memory);

/* Makes gpuring_get_memory() give a generation that the caller holds a frame in. */
void gr_memory_prefer(struct gpuring *ring, uint32_t generation);

/* For a producer that has taken a slot out of some generations. */
void gr_memory_note_slot_left(struct gpuring *ring, uint32_t generations);

/* The service's handler, for when generations are finished. */
void gr_memory_free_finished(void *context);

#endif
