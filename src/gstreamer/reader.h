/* gpuringsrc's side of a ring: joining it, and following it from frame to frame. */
#ifndef GST_GPURING_READER_H
#define GST_GPURING_READER_H

#include "lender.h"
#include "progress.h"

struct reader {
    GstElement *element;

    /* The element's properties. */
    char *name, *group;
    gint role;
    gboolean newest, keep_waiting, zero_copy;

    GstCudaContext *context; /* for the ring to bind, or NULL: set it before joining */
    struct lender *lender;   /* of the ring that the last frame came from */
    struct progress progress;

    /* Interrupting uses these from any thread, so they change under the element's lock. */
    struct gpuring_consumer *consumer;
    int interrupted;
};

/* How a frame came. */
struct arrival {
    gboolean waited;     /* it was not ready when asked for */
    gboolean new_stream; /* it is from another ring, or follows an ending */
};

/* Waits for the ring, if need be, and then for its next frame. Tells downstream of each ending. */
int reader_acquire(struct reader *reader, struct gpuring_frame **frame, struct arrival *arrival);

void reader_interrupt(struct reader *reader, int on);
void reader_leave(struct reader *reader);

#endif
