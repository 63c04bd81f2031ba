/* The one CUDA context that all the sources and rings of a process share. It is the GPU's primary
 * context, shrunk to what copying and decoding need, so the process must run no kernels of its own.
 * The driver is loaded at run time. Any thread may use a gpu. */
#ifndef MEDIA_GPU_H
#define MEDIA_GPU_H

#include "media/picture.h"

struct gpu;

/* name is an ordinal or a UUID, as in gpuring_options, or NULL for the first GPU. Threads that wait
 * for this GPU sleep. A failure leaves NULL, and a message that says why there is no GPU. */
enum media_result gpu_open(struct media_context *context, const char *name, struct gpu **gpu);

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

/* A stream, and an event that marks a point in it. */
struct gpu_queue {
    const struct gpu *gpu;
    struct CUctx_st *context;
    gpuring_stream stream;
    struct CUevent_st *mark;
    bool marked; /* since the last wait */
};

/* Close the queue whatever the result. */
enum media_result gpu_queue_open(struct media_context *context, const struct gpu *gpu,
                                 struct gpu_queue *queue);
void gpu_queue_close(struct gpu_queue *queue);

/* Marks the work queued so far, and sleeps until the marked work has run. */
enum media_result gpu_queue_mark(struct media_context *context, struct gpu_queue *queue);
enum media_result gpu_queue_wait(struct media_context *context, struct gpu_queue *queue);

/* Queues the copy of a picture on the GPU to any kind of memory, and marks its queue. */
enum media_result gpu_copy_picture(struct media_context *context, const struct picture *picture,
                                   void *target);

/* Copies such a picture to its own bytes, and waits. */
enum media_result gpu_download(struct media_context *context, const struct picture *picture);

#endif
