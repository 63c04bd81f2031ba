/* What the elements need of GStreamer's CUDA library. Where that is missing, gpu_none.c stands in,
 * and never finds a context. */
#ifndef GST_GPURING_GPU_H
#define GST_GPURING_GPU_H

#include <gpuring.h>
#include <gst/video/video.h>

#define GPU_CAPS_FEATURE "memory:CUDAMemory"

typedef struct _GstCudaContext GstCudaContext;
typedef struct _GstCudaStream GstCudaStream;

/* == Contexts: gpu_context.c ==
 *
 * An element keeps the first context that it gets until it stops. */

gboolean gpu_is_supported(void);

/* Takes the pipeline's context, or else makes one and tells the pipeline. */
gboolean gpu_find_context(GstElement *element, GstCudaContext **context);
void gpu_set_context(GstElement *element, GstContext *offer, GstCudaContext **context);
gboolean gpu_answer_query(GstElement *element, GstQuery *query, GstCudaContext *context);

/* A ring that is opened between these two binds the context, if it is on the same GPU. The context
 * may be NULL. */
void gpu_push(GstCudaContext *context);
void gpu_pop(GstCudaContext *context);

/* Whether a ring that was opened in that way is a device ring, and did bind it. */
gboolean gpu_is_bound(GstCudaContext *context, const struct gpuring_memory *memory);

gpuring_stream gpu_stream_handle(GstCudaStream *stream);

/* == Memory: gpu_memory.c == */

/* Whether CUDA elements can write, or read as textures, an image that lies as info says. */
gboolean gpu_can_write(const GstVideoInfo *info);
gboolean gpu_can_read(GstCudaStream *stream, const GstVideoInfo *info);

/* CUDA memory that lies at data, and does not own it. */
GstMemory *gpu_wrap(GstCudaStream *stream, const GstVideoInfo *info, void *data);

/* Makes wrapped memory forget its copy on the host, since its slot has new content. */
void gpu_forget_content(GstMemory *memory);

/* Maps a buffer's device memory, and gives the stream that orders its use. It fails unless that is
 * CUDA memory of context, which may be NULL. Undo it with gst_memory_unmap(). */
gboolean gpu_map(GstBuffer *buffer, GstCudaContext *context, GstMapFlags flags, GstMapInfo *map,
                 gpuring_stream *stream);

/* Waits for the work that is pending on a buffer, if it is CUDA memory. */
void gpu_wait(GstBuffer *buffer);

/* Starts to upload what the CPU has written to a buffer, if it is CUDA memory. */
gboolean gpu_upload(GstBuffer *buffer);

/* == Pools: gpu_pool.c == */

/* Gives a buffer that is a slot, or NULL. */
typedef GstBuffer *gpu_lend(GstElement *owner, const GstVideoInfo *info, GstCudaStream *stream);

/* Offers upstream a pool that asks lend for each buffer, and otherwise allocates one. */
gboolean gpu_propose_pool(GstQuery *query, GstCudaContext *context, GstElement *owner,
                          gpu_lend *lend);

/* Puts a plain pool first in the query, on downstream's stream if it has one. Gives a reference to
 * the pool's stream, or NULL on failure. */
GstCudaStream *gpu_decide_pool(GstQuery *query, GstCudaContext *context);

#endif
