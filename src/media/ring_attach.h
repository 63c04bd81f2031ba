/* What kind of ring the user asks for, and the making or joining of one. */
#ifndef MEDIA_RING_ATTACH_H
#define MEDIA_RING_ATTACH_H

#include "media/context.h"

#include <gpuring.h>

enum memory_choice { MEMORY_AUTO, MEMORY_DEVICE, MEMORY_HOST };

/* Zero is "not given". */
struct ring_options {
    enum memory_choice memory;
    uint64_t slots, stages;
    uint64_t slot_size, max_slot_size; /* where a ring starts, and how far it may grow */
    const char *gpu, *unix_group;
    bool sync_streams, replace;
};

struct ring_request {
    const char *name;
    struct ring_options given;
    uint64_t frame_size;           /* that the slots must hold, or 0 */
    uint32_t metadata_size;        /* or 0 */
    const volatile int *interrupt; /* as in struct gpuring_options */
    bool needs_no_context;         /* see GPURING_NO_CONTEXT */
    bool quiet;                    /* do not say which memory was chosen */
    int error;                     /* set to the library's result */
};

/* Refuses options that contradict each other. */
enum media_result ring_options_check(struct media_context *context,
                                     const struct ring_options *given);

/* Refuses a frame beyond the options' limit, whatever that of the ring. */
enum media_result ring_check_frame_size(struct media_context *context,
                                        const struct ring_options *given, uint64_t size);

/* Joins the ring of this name, or creates one that grows. */
enum media_result ring_attach(struct media_context *context, struct ring_request *request,
                              struct gpuring **ring);

/* As media_check(), and it knows an interrupt and a timeout. */
enum media_result ring_check(struct media_context *context, int result);

#endif
