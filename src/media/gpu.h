/* A GPU, and the one CUDA context that all the sources and rings of a process share on it. That is
 * the primary context, shrunk to what copying and decoding need, so the process must run no kernels
 * of its own. The driver is loaded at run time. Any thread may use a gpu. */
#ifndef MEDIA_GPU_H
#define MEDIA_GPU_H

#include "media/picture.h"

struct gpu;

/* name is an ordinal or a UUID, as in gpuring_options, or NULL for the first GPU. Threads that wait
 * for this GPU sleep. A failure leaves NULL, and a message that says why there is no GPU. */
enum media_result gpu_open(struct media_context *context, const char *name, struct gpu **gpu);

/* The same for a process that decodes through Vulkan. It makes the context only when a queue is
 * opened, or gpu_start_cuda() is called. */
enum media_result gpu_open_for_vulkan(struct media_context *context, const char *name,
                                      struct gpu **gpu);
enum media_result gpu_start_cuda(struct media_context *context, const struct gpu *gpu);
bool gpu_is_for_vulkan(const struct gpu *gpu); /* which may be NULL */

/* Opens the GPU that some slots lie on, in the way that another was opened. */
enum media_result gpu_open_like(struct media_context *context, const struct gpu *model,
                                const struct gpuring_memory *memory, struct gpu **gpu);

/* The GPU of a device ring. If the ring has CUDA, this only shrinks the context that it uses. */
enum media_result gpu_open_for_ring(struct media_context *context, struct gpuring *ring,
                                    struct gpu **gpu);

/* Close its sources first. gpu may be NULL. */
void gpu_close(struct gpu *gpu);

/* Between these the context is current on this thread, so that gpuring_create() makes its ring on
 * this GPU. Sources need neither. gpu may be NULL. */
void gpu_enter(const struct gpu *gpu);
void gpu_leave(const struct gpu *gpu);

/* Whether a ring's slots lie on this GPU. gpu may be NULL. */
bool gpu_holds(const struct gpu *gpu, const struct gpuring_memory *memory);

/* == For the media code == */

const uint8_t *gpu_uuid(const struct gpu *gpu);

/* The GPU that a picture lies on, or NULL. */
const struct gpu *gpu_of_picture(const struct picture *picture);

/* For a decoder that has lost the GPU, or whose work has not ended and may yet write its slot. Only
 * the end of the process mends that. gpu may be NULL for the second. */
void gpu_mark_failed(const struct gpu *gpu);
bool gpu_has_failed(const struct gpu *gpu);

/* A stream, and an event that marks a point in it. */
struct gpu_queue {
    const struct gpu *gpu;
    struct CUctx_st *context;
    gpuring_stream stream;
    struct CUevent_st *mark;
    bool marked; /* since the last wait */
};

enum gpu_queue_order { GPU_QUEUE_ALONE, GPU_QUEUE_AFTER_DEFAULT_STREAM };

/* Close the queue whatever the result. */
enum media_result gpu_queue_open(struct media_context *context, const struct gpu *gpu,
                                 enum gpu_queue_order order, struct gpu_queue *queue);
void gpu_queue_close(struct gpu_queue *queue);

/* Marks the work queued so far, and sleeps until the marked work has run. */
enum media_result gpu_queue_mark(struct media_context *context, struct gpu_queue *queue);
enum media_result gpu_queue_wait(struct media_context *context, struct gpu_queue *queue);

/* Queues the copy of a picture of CUDA's to any kind of memory, and marks its queue. */
enum media_result gpu_copy_picture(struct media_context *context, const struct picture *picture,
                                   void *target);

/* Copies any picture on the GPU to its own bytes, and waits. */
enum media_result gpu_download(struct media_context *context, const struct picture *picture);

#endif
