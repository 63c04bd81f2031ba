/* A producer that finds a ring with room for each frame of a source, and copies the frame in. */
#ifndef MEDIA_RING_WRITER_H
#define MEDIA_RING_WRITER_H

#include "media/gpu.h"
#include "media/ring_attach.h"
#include "media/source.h"

struct ring_writer_options {
    const char *name;
    struct ring_options ring;
    bool grow;           /* replace a ring whose slots are too small, even without ring.replace */
    bool drop;           /* when no slot is free, and do not wait */
    uint64_t consumers;  /* to wait for in each new ring */
    int64_t timeout_ns;  /* for those, and for a slot */
    int64_t progress_ns; /* unless 0, a wait gives a notice this often */
};

/* Set the first three fields, and zero the rest. */
struct ring_writer {
    struct media_context *context;
    const struct ring_writer_options *options;
    const struct gpu *source_gpu; /* may be NULL */

    struct gpuring *ring; /* NULL until one is joined */
    struct gpuring_memory memory;
    int error; /* the library's result, after a failure that came from it */
    uint64_t published;

    /* For frames that pass through host memory. */
    struct gpu *ring_gpu; /* NULL unless a device ring lies elsewhere than on source_gpu */
    struct gpu_queue uploads;
    struct {
        void *bytes;
        size_t size;
    } buffers[2];
    unsigned turn; /* the buffer that no upload is reading */

    /* ring_writer_interrupt() shares these. All their operations are sequentially consistent. */
    struct gpuring_producer *_Atomic producer;
    _Atomic int interrupters;
    volatile int interrupted;
};

/* What the writer cannot tell from the source. */
struct frame_label {
    uint64_t number;
    int64_t time_ns;
    const uint64_t *stamp; /* the frame's metadata, or NULL */
};

/* Makes this and every later wait give MEDIA_END. Safe on any thread, and in a signal handler. */
void ring_writer_interrupt(struct ring_writer *writer);

/* Before there is a frame: joins the ring as it is, or makes one with room for a likely size. With
 * a size of 0, it makes none. */
enum media_result ring_writer_join(struct ring_writer *writer, uint64_t likely_size);

/* Gets ready to publish the frame that source_next() found, in a larger ring if need be. */
enum media_result ring_writer_load(struct ring_writer *writer, struct source *source);

/* Publishes that frame, unless it has to be dropped. */
enum media_result ring_writer_publish(struct ring_writer *writer, struct source *source,
                                      const struct frame_label *label, bool *dropped);

/* Tells readers of frames that never came. */
void ring_writer_count_gap(struct ring_writer *writer, uint64_t frames);

/* Fails if the ring has been replaced, or CUDA has failed. */
enum media_result ring_writer_check(struct ring_writer *writer);

/* Ends the stream. The writer may join again. */
void ring_writer_leave(struct ring_writer *writer, bool failed);

#endif
