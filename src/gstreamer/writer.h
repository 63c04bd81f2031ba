/* gpuringsink's side of a ring: joining it, reserving its slots and ending its stream. */
#ifndef GST_GPURING_WRITER_H
#define GST_GPURING_WRITER_H

#include "lender.h"

enum { MEMORY_AUTO = -1 };
enum { LIVE_AUTO = -1 };

struct writer {
    GstElement *element;

    /* The element's properties. */
    char *name, *gpu, *unix_group;
    gint memory, live;
    guint slots, stages, metadata_size, wait_consumers;
    guint64 slot_size;
    gboolean replace, drop;

    /* Upstream reserves slots too, on its own thread. This is held to reserve, and to change the
     * next two fields. */
    GMutex lock;
    struct lender *lender;

    /* Interrupting uses these from any thread, so they change under the element's lock too. */
    struct gpuring_producer *producer;
    int interrupted;

    gboolean consumers_joined;
    int failed; /* atomic: since the stream last ended */
};

/* Becomes a producer of a ring whose slots can fit, and waits for its consumers. context is that of
 * the buffers, or NULL for system memory. */
int writer_join(struct writer *writer, uint64_t frame_size, GstCudaContext *context);

/* Gives -ETIMEDOUT if the frame is to be dropped. */
int writer_reserve(struct writer *writer, uint64_t size, struct gpuring_frame **frame);

/* A reserved slot as a buffer, or NULL if none can be spared soon. Any thread may ask. */
GstBuffer *writer_lend(struct writer *writer, const GstVideoInfo *info, GstCudaStream *stream);

void writer_interrupt(struct writer *writer, int on);

/* Makes the stream's next ending a failure. Any thread may call it. */
void writer_fail(struct writer *writer);

/* Ends the stream, and stays attached. */
void writer_end(struct writer *writer);

void writer_leave(struct writer *writer);

#endif
