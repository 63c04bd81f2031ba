/* A producer that joins or makes a ring, and publishes pictures to it. */
#ifndef MEDIA_RING_WRITER_H
#define MEDIA_RING_WRITER_H

#include "media/gpu.h"
#include "media/ring_attach.h"

struct ring_writer_options {
    const char *name;
    struct ring_options ring;
    bool owns_name;      /* refuse another producer, and replace a fixed ring that is too small */
    bool live;           /* a slow reader loses its own frames: see GPURING_PRODUCER_LIVE */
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

    struct gpuring *ring;         /* NULL until one is joined */
    struct gpuring_memory memory; /* as it was then, so its sizes are out of date */
    uint64_t ring_id;
    int error; /* the library's result, after a failure that came from it */
    uint64_t published;

    /* The last notice that something holds the frames back. */
    struct gpuring_stall stall;
    int64_t stall_seen_ns;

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
    int interrupted; /* of the type that the library reads */
};

/* Makes this and every later wait give MEDIA_END. Safe on any thread, and in a signal handler. */
void ring_writer_interrupt(struct ring_writer *writer);

/* Before there is a frame: joins the ring as it is, or makes one with room for a likely size. With
 * a size of 0, it makes none. */
enum media_result ring_writer_join(struct ring_writer *writer, uint64_t likely_size);

/* Joins the ring if it exists, beside a writer of this process that is about to leave it. */
enum media_result ring_writer_take_over(struct ring_writer *writer);

/* Joins, makes or replaces the ring, so that it holds such a picture or can grow to. */
enum media_result ring_writer_make_room(struct ring_writer *writer, const struct picture *picture);

/* Whether a picture lies on the ring's GPU, and so is copied straight to its slot. */
bool ring_writer_shares_gpu(const struct ring_writer *writer, const struct picture *picture);

/* For any other picture: points its bytes at a buffer, for its pixels to be written to. */
enum media_result ring_writer_lend_buffer(struct ring_writer *writer, struct picture *picture);

/* Publishes a picture, or drops it for want of a slot. stamp is its metadata, and may be NULL. */
enum media_result ring_writer_publish(struct ring_writer *writer, const struct picture *picture,
                                      const struct picture_facts *facts, const uint64_t *stamp,
                                      bool *dropped);

/* Fails if the ring has been replaced, or CUDA has failed. */
enum media_result ring_writer_check(struct ring_writer *writer);

/* Ends the stream. The writer may join again. */
void ring_writer_leave(struct ring_writer *writer, bool failed);

#endif
