/* What kind of ring the user asks for, and the making or joining of one. */
#ifndef MEDIA_RING_ATTACH_H
#define MEDIA_RING_ATTACH_H

#include "media/context.h"

#include <gpuring.h>

enum memory_choice { MEMORY_AUTO, MEMORY_DEVICE, MEMORY_HOST };

/* Zero is "not given". */
struct ring_options {
    enum memory_choice memory;
    uint64_t slots, slot_size, stages;
    const char *gpu, *unix_group;
    bool sync_streams, replace;
};

struct ring_request {
    const char *name;
    struct ring_options given;
    uint64_t frame_size;           /* for the slots, unless the options give their size */
    uint32_t metadata_size;        /* or 0 */
    const volatile int *interrupt; /* as in struct gpuring_options */
    bool quiet;                    /* do not say which memory was chosen */
    int error;                     /* set to the library's result */
};

/* Refuses options that contradict each other. */
enum media_result ring_options_check(struct media_context *context,
                                     const struct ring_options *given);

/* Joins the ring of this name, or creates it. */
enum media_result ring_attach(struct media_context *context, struct ring_request *request,
                              struct gpuring **ring);

/* As media_check(), and it knows an interrupt and a timeout. */
enum media_result ring_check(struct media_context *context, int result);

#endif
