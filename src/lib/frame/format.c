/* The table of pixel formats, and the shape of their planes. */
#include "frame/format.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"
#include "base/struct_size.h"

#define STANDARD_DEFINITION_ROWS 576

enum { H273_BT709 = 1, H273_UNSPECIFIED = 2, H273_BT601 = 6, H273_BT2020 = 9 };
enum { H273_PQ = 16, H273_HLG = 18 };

struct format {
    const char *name;
    uint8_t bits, planes;
    uint8_t channels;         /* of the first plane */
    uint8_t shift_x, shift_y; /* of chroma */
};

#define PLANAR(constant, name, x, y)                                                               \
    [constant] = {name, 8, 3, 1, x, y}, [constant##9] = {name "9le", 9, 3, 1, x, y},               \
    [constant##10] = {name "10le", 10, 3, 1, x, y},                                                \
    [constant##12] = {name "12le", 12, 3, 1, x, y},                                                \
    [constant##14] = {name "14le", 14, 3, 1, x, y}, [constant##16] = {name "16le", 16, 3, 1, x, y}

#define BAYER(constant, name)                                                                      \
    [constant##8] = {name "8", 8, 1, 1, 0, 0}, [constant##16] = {name "16le", 16, 1, 1, 0, 0}

static const struct format formats[] = {
    [GPURING_GRAY8] = {"gray", 8, 1, 1, 0, 0},
    [GPURING_GRAY9] = {"gray9le", 9, 1, 1, 0, 0},
    [GPURING_GRAY10] = {"gray10le", 10, 1, 1, 0, 0},
    [GPURING_GRAY12] = {"gray12le", 12, 1, 1, 0, 0},
    [GPURING_GRAY14] = {"gray14le", 14, 1, 1, 0, 0},
    [GPURING_GRAY16] = {"gray16le", 16, 1, 1, 0, 0},
    [GPURING_RGB24] = {"rgb24", 8, 1, 3, 0, 0},
    [GPURING_BGR24] = {"bgr24", 8, 1, 3, 0, 0},
    [GPURING_RGBA] = {"rgba", 8, 1, 4, 0, 0},
    [GPURING_BGRA] = {"bgra", 8, 1, 4, 0, 0},
    [GPURING_RGB48] = {"rgb48le", 16, 1, 3, 0, 0},
    [GPURING_BGR48] = {"bgr48le", 16, 1, 3, 0, 0},
    [GPURING_RGBA64] = {"rgba64le", 16, 1, 4, 0, 0},
    [GPURING_BGRA64] = {"bgra64le", 16, 1, 4, 0, 0},
    [GPURING_YUYV422] = {"yuyv422", 8, 1, 2, 1, 0},
    [GPURING_UYVY422] = {"uyvy422", 8, 1, 2, 1, 0},
    [GPURING_NV12] = {"nv12", 8, 2, 1, 1, 1},
    [GPURING_P010] = {"p010le", 10, 2, 1, 1, 1},
    [GPURING_P016] = {"p016le", 16, 2, 1, 1, 1},
    PLANAR(GPURING_YUV420P, "yuv420p", 1, 1),
    PLANAR(GPURING_YUV422P, "yuv422p", 1, 0),
    PLANAR(GPURING_YUV444P, "yuv444p", 0, 0),
    BAYER(GPURING_BAYER_BGGR, "bayer_bggr"),
    BAYER(GPURING_BAYER_RGGB, "bayer_rggb"),
    BAYER(GPURING_BAYER_GBRG, "bayer_gbrg"),
    BAYER(GPURING_BAYER_GRBG, "bayer_grbg"),
};

#define FORMAT_END (sizeof formats / sizeof *formats)

const char *gpuring_format_name(uint32_t format)
{
    return format < FORMAT_END ? formats[format].name : NULL;
}

static bool is_called(const char *full_name, const char *name)
{
    size_t length = strlen(name);

    return strncmp(full_name, name, length) == 0 &&
           (!full_name[length] || strcmp(full_name + length, "le") == 0);
}

int gpuring_format_from_name(const char *name)
{
    if (!name)
        return gr_fail(EINVAL, "the pixel format's name is NULL");
    if (strcmp(name, "gray8") == 0) /* FFmpeg takes this too */
        return GPURING_GRAY8;
    for (size_t format = 1; format < FORMAT_END; format++)
        if (is_called(formats[format].name, name))
            return (int)format;
    return gr_fail(EINVAL,
                   "'%.64s' is not a pixel format that gpuring has: try gray, rgb24, bgra, "
                   "yuyv422, nv12 or yuv420p",
                   name);
}

int gr_format_planes(uint32_t format, uint32_t width, uint32_t height)
{
    if (!gpuring_format_name(format))
        return gr_fail(EINVAL, "%u is not a pixel format", format);
    if (width < 1 || width > GPURING_MAX_SIDE || height < 1 || height > GPURING_MAX_SIDE)
        return gr_fail(EINVAL, "the size %ux%u is out of range: each side is 1 to %d", width,
                       height, GPURING_MAX_SIDE);
    return formats[format].planes;
}

static uint32_t shrink(uint32_t side, unsigned shift)
{
    return (side + (1U << shift) - 1) >> shift;
}

struct gpuring_plane gr_format_plane(const struct gpuring_image *image, uint32_t index)
{
    const struct format *format = &formats[image->format];
    struct gpuring_plane plane = {
        .rows = image->height,
        .columns = image->width,
        .channels = format->channels,
        .sample_size = format->bits > 8 ? 2 : 1,
        .bits = format->bits,
    };

    if (index > 0) {
        plane.rows = shrink(image->height, format->shift_y);
        plane.columns = shrink(image->width, format->shift_x);
        plane.channels = format->planes == 2 ? 2 : 1;
    } else if (format->planes == 1) { /* packed chroma comes in whole pairs of pixels */
        plane.columns = shrink(image->width, format->shift_x) << format->shift_x;
    }
    plane.row_size = (uint64_t)plane.columns * plane.channels * plane.sample_size;
    return plane;
}

int gpuring_image_plane(const struct gpuring_image *image, uint32_t index,
                        struct gpuring_plane *plane)
{
    if (!image)
        return gr_fail(EINVAL, "the image is NULL");
    int planes = gr_format_planes(image->format, image->width, image->height);
    if (planes < 0)
        return planes;
    if (index >= (uint32_t)planes)
        return gr_fail(EINVAL, "%s has no plane %u", formats[image->format].name, index);
    struct gpuring_plane shape = gr_format_plane(image, index);
    return gr_struct_size_write(plane, &shape, sizeof shape);
}

int gpuring_image_matrix(const struct gpuring_image *image)
{
    if (!image)
        return gr_fail(EINVAL, "the image is NULL");
    int planes = gr_format_planes(image->format, image->width, image->height);
    if (planes < 0)
        return planes;
    if (planes == 1 && !formats[image->format].shift_x)
        return 0;
    if (image->matrix && image->matrix != H273_UNSPECIFIED)
        return image->matrix;
    bool is_hdr = image->transfer == H273_PQ || image->transfer == H273_HLG;
    bool has_primaries = image->primaries && image->primaries != H273_UNSPECIFIED;
    if (has_primaries ? image->primaries == H273_BT2020 : is_hdr)
        return H273_BT2020;
    return image->height > STANDARD_DEFINITION_ROWS ? H273_BT709 : H273_BT601;
}
