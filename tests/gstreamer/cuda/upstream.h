/* Feeds a sink CUDA buffers as a decoder does: it fills those of the offered pool, on that pool's
 * stream. Any failure aborts. */
#ifndef UPSTREAM_H
#define UPSTREAM_H

#include <gst/cuda/gstcuda.h>

#define CUDA_CAPS "video/x-raw(memory:CUDAMemory)"

struct upstream {
    GstElement *sink;
    GstPad *pad;
    GstBufferPool *pool;
};

/* The process's one context. */
GstCudaContext *test_context(void);
void give_context(GstElement *element);

/* For the calls that GStreamer does not pass on. */
void *driver_function(const char *name);

/* Starts the element that a description names. */
struct upstream upstream_start(const char *sink);

/* Sends NV12 caps, and takes the pool that is offered for them. */
void upstream_negotiate(struct upstream *upstream, int width, int height);

/* A buffer of the pool. Setting its every byte to value is queued on its stream. */
GstBuffer *upstream_buffer(struct upstream *upstream, uint8_t value);
void fill_buffer(GstBuffer *buffer, uint8_t value);

void upstream_push(struct upstream *upstream, GstBuffer *buffer);
void upstream_stop(struct upstream *upstream);

#endif
