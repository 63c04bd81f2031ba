/* gpuring: a CUDA graph that each frame starts. The conventions are those of gpuring.h. */
#ifndef GPURING_DRIVE_H
#define GPURING_DRIVE_H

#include "gpuring_batch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Driving a graph ==
 *
 * A drive acquires frames, and runs the caller's graph once on each. It queues that work before the
 * frame exists, so the producer's stream starts it with no CPU in between. It needs a driver for
 * CUDA 12.4. One thread at a time may use a drive and its consumer.
 */

struct gpuring_drive;

/* A CUgraph or a cudaGraph_t, not an instantiated one. */
typedef struct CUgraph_st *gpuring_graph;

/* A waiting stream holds up cuMemFree() and the loading of modules in its process. It waits only
 * inside gpuring_drive_next(), and for no longer than this after the last frame: 250 ms. */
#define GPURING_DRIVE_WAIT_NS INT64_C(250000000)

/* Give either a buffer or a cell. */
struct gpuring_drive_options {
    uint32_t struct_size;
    uint32_t reserved;
    /* It is copied. A graph with host, event, allocation or conditional nodes cannot wait in the
     * stream, and is launched once the frame is finished. With NULL, frames are only delivered. */
    gpuring_graph graph;
    gpuring_stream stream; /* where it runs; this must outlive the drive and its frames */
    /* Device memory that gets each frame, as from gpuring_copy_out(), and its exact size. */
    void *buffer;
    uint64_t size;
    /* Converts each frame on its way, so that buffer is a tensor of one row. */
    struct gpuring_converter *converter;
    /* Or a pointer in device memory, which gets the address of each frame. Nothing is copied. */
    const void **cell;
    /* What the graph takes its input for. A tensor stands for an image too, with the shape of its
     * one plane, or else with one axis or its rows first. The default is whatever the first frame
     * is, and with a converter any image. */
    const struct gpuring_desc *desc;
};

/* Makes a drive for a lossless, lossy or latest reader of a device ring, or of a host ring with
 * GPURING_FOR_GPU. It loads a kernel, which waits for the work in the ring's context. It gives
 * -ENODEV without CUDA, and -ENOTSUP with an older driver. The consumer must outlive every call of
 * gpuring_drive_next(). The converter may be freed at once. */
int gpuring_drive_new(struct gpuring_consumer *consumer,
                      const struct gpuring_drive_options *options, struct gpuring_drive **drive);

/* Waits for the drive's stream, and frees the drive, which may be NULL and has kept its ring open
 * until now. Its frames stay valid. */
void gpuring_drive_free(struct gpuring_drive *drive);

/* Borrows the next frame, with the graph's run on it queued or done. Release the frame as usual,
 * which is ordered after that run. It fails as gpuring_acquire() does, and the graph has then not
 * run. A frame that the graph does not expect gives -EINVAL, and counts as skipped. */
int gpuring_drive_next(struct gpuring_drive *drive, int64_t timeout_ns,
                       struct gpuring_frame **frame);

/* Queues a run on a finished frame that a reader holds already, such as one that it found by its
 * origin. A frame that the graph does not expect gives -EINVAL, and is still held. */
int gpuring_drive_run(struct gpuring_drive *drive, struct gpuring_frame *frame);

/* How the converter placed the last frame, for gpuring_box_to_source(), or NULL. The row has no
 * frame, and lasts until the drive's next call. */
const struct gpuring_batch_row *gpuring_drive_row(const struct gpuring_drive *drive);

/* How many of the frames so far were started by their producer. The others took longer. */
uint64_t gpuring_drive_ahead(const struct gpuring_drive *drive);

#ifdef __cplusplus
}
#endif

#endif
