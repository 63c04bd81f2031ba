/* The flags that say what kind of ring to make, and the making or joining of one. */
#ifndef CLI_SHAPE_H
#define CLI_SHAPE_H

#include "args.h"

#include <gpuring.h>

/* An upload of a few KiB waits for a turn on the compute engine, and so costs other processes a
 * context switch; one of 32 KiB does not. So a small frame gets a slot of this size, and its upload
 * is padded to it. */
#define SMALLEST_UPLOAD (64 << 10)

/* Zero is "not given". */
struct shape {
    enum memory_choice memory;
    uint64_t slots, slot_size, stages;
    const char *gpu, *unix_group;
    bool sync_streams, replace;
};

extern struct shape given_shape;
extern const struct flag shape_flags[]; /* fill given_shape */

/* Joins the ring of this name, or creates it with room for frames of a size. */
enum status shape_attach(const struct shape *shape, const char *name, uint64_t frame_size,
                         struct gpuring **ring);

/* Attaches without loading CUDA, until Ctrl-C at the latest. Gives the library's result. */
int open_without_cuda(const char *name, int64_t timeout_ns, struct gpuring **ring);

struct gpuring_memory memory_of(struct gpuring *ring);
struct gpuring_status status_of(struct gpuring *ring);
const char *memory_name(uint32_t kind);
const char *ring_directory(void);

#endif
