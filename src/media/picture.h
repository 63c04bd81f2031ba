/* Frames in host memory, with no padding between rows or planes. */
#ifndef MEDIA_PICTURE_H
#define MEDIA_PICTURE_H

#include <gpuring.h>

struct picture {
    struct gpuring_desc desc;
    uint8_t *bytes;
    size_t size;
};

/* Lays an image out tightly in a format, keeping what else its description says, and sets size.
 * Gives the library's result. */
int picture_pack(struct picture *picture, uint32_t format);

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

/* Draws moving colour bars, with the frame's number in binary below them. */
void picture_draw_pattern(struct picture *picture, uint64_t number);

#endif
