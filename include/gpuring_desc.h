/* gpuring: what a frame holds. Include gpuring.h, which has the conventions. */
#ifndef GPURING_DESC_H
#define GPURING_DESC_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == Describing a frame == */

/* Names and layouts are FFmpeg's. Samples of more than 8 bits are little-endian 16-bit words. */
enum gpuring_format {
    GPURING_GRAY8 = 1,
    GPURING_GRAY9,
    GPURING_GRAY10,
    GPURING_GRAY12,
    GPURING_GRAY14,
    GPURING_GRAY16,
    GPURING_RGB24,
    GPURING_BGR24,
    GPURING_RGBA,
    GPURING_BGRA,
    GPURING_RGB48,
    GPURING_BGR48,
    GPURING_RGBA64,
    GPURING_BGRA64,
    GPURING_YUYV422,
    GPURING_UYVY422,
    GPURING_NV12,
    GPURING_P010,
    GPURING_P016,
    GPURING_YUV420P,
    GPURING_YUV420P9,
    GPURING_YUV420P10,
    GPURING_YUV420P12,
    GPURING_YUV420P14,
    GPURING_YUV420P16,
    GPURING_YUV422P,
    GPURING_YUV422P9,
    GPURING_YUV422P10,
    GPURING_YUV422P12,
    GPURING_YUV422P14,
    GPURING_YUV422P16,
    GPURING_YUV444P,
    GPURING_YUV444P9,
    GPURING_YUV444P10,
    GPURING_YUV444P12,
    GPURING_YUV444P14,
    GPURING_YUV444P16,
    GPURING_BAYER_BGGR8,
    GPURING_BAYER_RGGB8,
    GPURING_BAYER_GBRG8,
    GPURING_BAYER_GRBG8,
    GPURING_BAYER_BGGR16,
    GPURING_BAYER_RGGB16,
    GPURING_BAYER_GBRG16,
    GPURING_BAYER_GRBG16,
};

enum gpuring_interlace {
    GPURING_INTERLACE_UNKNOWN,
    GPURING_PROGRESSIVE,
    GPURING_TOP_FIELD_FIRST,
    GPURING_BOTTOM_FIELD_FIRST,
};

enum gpuring_range { GPURING_RANGE_UNKNOWN, GPURING_RANGE_LIMITED, GPURING_RANGE_FULL };

enum gpuring_siting {
    GPURING_SITING_UNKNOWN,
    GPURING_SITING_LEFT,     /* MPEG-2 */
    GPURING_SITING_CENTER,   /* JPEG */
    GPURING_SITING_TOP_LEFT, /* PAL DV */
};

/* What to do to the stored pixels to see them upright. The values are EXIF's. */
enum gpuring_orientation {
    GPURING_ORIENTATION_UNKNOWN,
    GPURING_UPRIGHT,
    GPURING_FLIP_LEFT_RIGHT,
    GPURING_ROTATE_180,
    GPURING_FLIP_TOP_BOTTOM,
    GPURING_TRANSPOSE,  /* mirror in the diagonal from the top left */
    GPURING_ROTATE_90,  /* clockwise */
    GPURING_TRANSVERSE, /* mirror in the other diagonal */
    GPURING_ROTATE_270,
};

#define GPURING_MAX_PLANES 4
#define GPURING_MAX_DIMS 8
#define GPURING_MAX_SIDE 65536

struct gpuring_image {
    uint32_t format;                     /* enum gpuring_format */
    uint32_t width, height;              /* 1 to GPURING_MAX_SIDE */
    uint32_t planes;                     /* as many as the format has */
    uint64_t offset[GPURING_MAX_PLANES]; /* bytes from the frame's start */
    uint64_t pitch[GPURING_MAX_PLANES];  /* bytes from one row to the next */
    uint32_t rate_num, rate_den;         /* frames a second; 0:0 is unknown */
    uint32_t aspect_num, aspect_den;     /* of one pixel; 0:0 is unknown */
    uint8_t interlace;                   /* enum gpuring_interlace */
    uint8_t range;                       /* enum gpuring_range */
    uint8_t siting;                      /* enum gpuring_siting */
    uint8_t matrix, primaries, transfer; /* ITU-T H.273 codes, except that 0 is unknown */
    union {
        uint8_t reserved[82];
        uint8_t orientation; /* enum gpuring_orientation */
    };
};

/* The values are DLPack's type codes. */
enum gpuring_dtype {
    GPURING_INT = 0,
    GPURING_UINT = 1,
    GPURING_FLOAT = 2,
    GPURING_BFLOAT = 4,
    GPURING_COMPLEX = 5,
    GPURING_BOOL = 6,
    /* These have 8 bits. */
    GPURING_FLOAT8_E3M4 = 7,
    GPURING_FLOAT8_E4M3 = 8,
    GPURING_FLOAT8_E4M3B11FNUZ = 9,
    GPURING_FLOAT8_E4M3FN = 10,
    GPURING_FLOAT8_E4M3FNUZ = 11,
    GPURING_FLOAT8_E5M2 = 12,
    GPURING_FLOAT8_E5M2FNUZ = 13,
    GPURING_FLOAT8_E8M0FNU = 14,
};

struct gpuring_tensor {
    uint16_t dtype;                    /* enum gpuring_dtype */
    uint16_t bits;                     /* of one element: 8, 16, 32, 64 or 128 */
    uint32_t ndim;                     /* 0 to GPURING_MAX_DIMS */
    int64_t shape[GPURING_MAX_DIMS];   /* not negative */
    int64_t strides[GPURING_MAX_DIMS]; /* in elements, not negative */
    uint8_t reserved[48];
};

enum gpuring_content { GPURING_BYTES, GPURING_IMAGE, GPURING_TENSOR };

/* What a frame holds. It may change from one frame to the next. Planes may overlap. Leave reserved
 * bytes at zero: if they are not, the library clears them, and the orientation with them. */
struct gpuring_desc {
    uint32_t content; /* enum gpuring_content */
    uint32_t reserved;
    union {
        struct gpuring_image image;
        struct gpuring_tensor tensor;
    };
};

/* One plane of an image, as an array of rows x columns x channels samples. */
struct gpuring_plane {
    uint32_t struct_size;
    uint32_t rows, columns, channels;
    uint32_t sample_size; /* bytes: 1 or 2 */
    uint32_t bits;        /* of each sample that carry the picture */
    uint64_t row_size;    /* bytes, without padding */
};

/* FFmpeg's name for a format, or NULL past the last one. Formats count up from 1. */
const char *gpuring_format_name(uint32_t format);

/* The format with an FFmpeg name (the suffix "le" may be left out), or -EINVAL. */
int gpuring_format_from_name(const char *name);

/* Describes an image whose planes follow one another, with every pitch a multiple of
 * pitch_align (0 packs tightly). Odd sizes round chroma up. Other fields become unknown. */
int gpuring_desc_image(struct gpuring_desc *desc, uint32_t format, uint32_t width, uint32_t height,
                       uint32_t pitch_align);

/* Describes a dense, row-major tensor. dtype may also be a converter's element, with its bits. */
int gpuring_desc_tensor(struct gpuring_desc *desc, uint32_t dtype, uint32_t bits, uint32_t ndim,
                        const int64_t *shape);

/* Checks an image's or tensor's description, and gives the bytes it spans or -EINVAL. */
int64_t gpuring_desc_size(const struct gpuring_desc *desc);

/* Gives the shape of plane number index. */
int gpuring_image_plane(const struct gpuring_image *image, uint32_t index,
                        struct gpuring_plane *plane);

/* The H.273 code of the matrix that turns an image's YUV into RGB: its own, if that is known.
 * Otherwise it is BT.2020 (9) with those primaries, which PQ and HLG imply, or else BT.709 (1)
 * above 576 rows and BT.601 (6) for the rest. Gives 0 for a format that is not YUV. */
int gpuring_image_matrix(const struct gpuring_image *image);

#ifdef __cplusplus
}
#endif

#endif
