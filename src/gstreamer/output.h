/* Makes gpuringsrc's buffers: the slot itself where downstream can read it, or else a copy. */
#ifndef GST_GPURING_OUTPUT_H
#define GST_GPURING_OUTPUT_H

#include "reader.h"
#include "video.h"

/* What was agreed with downstream. */
struct output {
    struct video video;
    gboolean any_strides;  /* it reads GstVideoMeta */
    GstCudaStream *stream; /* of CUDA buffers; otherwise NULL */
};

GST_DEBUG_CATEGORY_EXTERN(output_debug);

/* Leaves in the query only the pool for copies. */
gboolean output_decide_allocation(struct output *output, GstQuery *query, GstCudaContext *context);

/* Takes the frame and gives its slot as a buffer, or gives NULL. */
GstBuffer *output_lend(const struct output *output, const struct reader *reader,
                       struct gpuring_frame *frame);

/* Copies a frame into a buffer of the element's pool. Release the frame on stream. */
GstFlowReturn output_copy(const struct output *output, const struct reader *reader,
                          const struct gpuring_frame *frame, GstBuffer **buffer,
                          gpuring_stream *stream);

void output_clear(struct output *output);

#endif
