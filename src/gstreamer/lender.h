/* Lends a ring's slots to a pipeline as buffers, and gives each back when its memory dies.
 *
 * Buffers may outlive their element, so a lender lasts until the last of them is gone, and keeps
 * the ring and the CUDA context that long. */
#ifndef GST_GPURING_LENDER_H
#define GST_GPURING_LENDER_H

#include "gpu.h"

struct lender {
    struct gpuring *ring;
    struct gpuring_memory memory; /* as at first: the slots may have grown since */
    GstCudaContext *context;      /* the pipeline's, if the ring has bound it; otherwise NULL */

    /* The member's hold limit. One hold is never lent, so that a frame can always be copied. */
    guint holds;

    /* The rest is for lender.c. The element has one reference, and so has each loan that is out. */
    gboolean writes;
    GstObject *kept_context;
    GMutex lock;
    guint lent;         /* atomic */
    struct loan *loans; /* one for each slot */
};

/* Takes the handle. context, which may be NULL, was current when the ring was opened. */
struct lender *lender_new(struct gpuring *ring, GstCudaContext *context, gboolean writes);

/* Free the member first. lender may be NULL. */
void lender_unref(struct lender *lender);

struct gpuring_status lender_status(const struct lender *lender);

/* The most holds that a member which lends should ask for. The ring sets slots aside for the holds
 * of producers and of lossy and latest readers, so those ask for few. */
guint lender_holds_to_ask(const struct lender *lender, enum gpuring_role role);

/* Whether one more slot can be lent, and kept for ever, without starving the ring. */
gboolean lender_has_room(struct lender *lender);

/* Takes a frame that lies as info says, and gives it as CUDA memory on stream or, if that is NULL,
 * as system memory. Only one thread at a time may lend. */
GstBuffer *lender_lend(struct lender *lender, struct gpuring_frame *frame, const GstVideoInfo *info,
                       GstCudaStream *stream);

/* == For producers == */

/* If a buffer is a reserved slot that can be published where it lies, as a frame of size bytes,
 * gives the frame back to the caller and makes the memory read-only. Otherwise gives NULL. */
struct gpuring_frame *lender_take_back(struct lender *lender, GstBuffer *buffer,
                                       const GstVideoInfo *info, uint64_t size);

/* Takes a frame that was just reserved, if a buffer still shows the slot's last frame. */
gboolean lender_set_aside(struct lender *lender, struct gpuring_frame *frame);

/* Cancels the frames that were set aside, which would put off the end of the stream. */
void lender_cancel_set_aside(struct lender *lender);

#endif
