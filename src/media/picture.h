/* A frame's description and pixels, with no padding between rows or planes. */
#ifndef MEDIA_PICTURE_H
#define MEDIA_PICTURE_H

#include "media/context.h"

#include <gpuring.h>

struct gpu;
struct picture;

/* A picture that a decoder has left on the GPU, out of CUDA's reach. A copy is over on return. */
struct gpu_surface {
    const struct gpu *gpu;
    enum media_result (*copy_to_slot)(struct media_context *context, const struct picture *picture,
                                      uint64_t ring_id, const struct gpuring_frame *slot);
    enum media_result (*download)(struct media_context *context, const struct picture *picture);
};

struct picture {
    struct gpuring_desc desc;
    uint8_t *bytes; /* in host memory */
    size_t size;

    /* A decoder may leave a picture on the GPU. It stays there until the decoder's next call. */
    struct gpu_surface *surface; /* or else, for CUDA: */
    struct gpu_queue *queue;     /* that makes it, or NULL */
    struct {
        const uint8_t *start;
        size_t pitch;
    } gpu_planes[2];
};

/* As in struct gpuring_frame. */
struct picture_facts {
#define DECLARE_FACT(type, field) type field;
    GPURING_WRITTEN_FACTS(DECLARE_FACT)
#undef DECLARE_FACT
};

/* When a live frame belongs, on CLOCK_MONOTONIC. One that lay in a backlog is read long after. */
struct frame_moments {
    int64_t due_ns;   /* when it would have come with no backlog */
    int64_t timed_ns; /* what its source time stands for */
};

/* Lays an image out tightly in a format, keeping what else its description says, and sets size.
 * Gives the library's result. */
int picture_pack(struct picture *picture, uint32_t format);

/* Fits the bytes, which are NULL or from an earlier call, to the size. The caller frees them. */
enum media_result picture_allocate(struct media_context *context, struct picture *picture);

/* The shape of one plane of a valid image. */
struct gpuring_plane picture_plane(const struct picture *picture, uint32_t index);

/* The components that repeat along a row of a plane, such as "YUYV" or "RGB". */
struct components {
    char letters[5];
    unsigned count;
    unsigned shift; /* of a value within its 16-bit sample */
};

struct components picture_components(const struct picture *picture, uint32_t plane, uint32_t row);

/* The planar format with the same samples as an interleaved YUV format. Others give themselves. */
uint32_t planar_format(uint32_t format);

/* Moves the samples of an interleaved picture into one that is packed in its planar format. */
void picture_deinterleave(const struct picture *source, struct picture *planar);

#endif
