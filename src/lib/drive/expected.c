#include "drive/expected.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "frame/format.h"

struct summary {
    char text[200];
};

static struct summary summarise(const struct gpuring_desc *desc)
{
    static const char *const kinds[] = {"int", "uint", "float", "", "bfloat", "complex", "bool"};
    const struct gpuring_tensor *tensor = &desc->tensor;
    struct summary it = {"plain bytes"};

    if (desc->content == GPURING_IMAGE)
        (void)snprintf(it.text, sizeof it.text, "%ux%u %s", desc->image.width, desc->image.height,
                       gpuring_format_name(desc->image.format));
    if (desc->content != GPURING_TENSOR)
        return it;
    int end =
        snprintf(it.text, sizeof it.text, "%s%u (",
                 tensor->dtype <= GPURING_BOOL ? kinds[tensor->dtype] : "float", tensor->bits);
    for (uint32_t i = 0; i < tensor->ndim; i++)
        end += snprintf(it.text + end, sizeof it.text - end, "%s%" PRId64, i ? ", " : "",
                        tensor->shape[i]);
    (void)snprintf(it.text + end, sizeof it.text - end, ")");
    return it;
}

/* An axis of length 1 changes nothing in memory. */
static struct gpuring_tensor squeezed(const struct gpuring_tensor *tensor)
{
    struct gpuring_tensor result = {.dtype = tensor->dtype, .bits = tensor->bits};

    for (uint32_t i = 0; i < tensor->ndim; i++) {
        if (tensor->shape[i] == 1)
            continue;
        result.shape[result.ndim] = tensor->shape[i];
        result.strides[result.ndim++] = tensor->strides[i];
    }
    return result;
}

static bool same_tensor(const struct gpuring_tensor *a, const struct gpuring_tensor *b)
{
    struct gpuring_tensor first = squeezed(a), second = squeezed(b);

    return memcmp(&first, &second, sizeof first) == 0;
}

static bool same_padding(const struct gpuring_image *a, const struct gpuring_image *b)
{
    return memcmp(a->offset, b->offset, a->planes * sizeof *a->offset) == 0 &&
           memcmp(a->pitch, b->pitch, a->planes * sizeof *a->pitch) == 0;
}

static bool has_shape(const struct gpuring_tensor *tensor, uint32_t bits, const int64_t shape[3])
{
    struct gpuring_desc dense;

    return gpuring_desc_tensor(&dense, GPURING_UINT, bits, 3, shape) == 0 &&
           same_tensor(tensor, &dense.tensor);
}

/* packed is an image with no padding. */
static bool stands_for(const struct gpuring_tensor *tensor, const struct gpuring_desc *packed)
{
    struct gpuring_plane plane = gr_format_plane(&packed->image, 0);
    uint32_t bits = plane.sample_size * 8;
    int64_t size = gpuring_desc_size(packed), samples = size / plane.sample_size;
    int64_t rows = plane.rows, columns = plane.columns;

    if (packed->image.planes == 1)
        return has_shape(tensor, bits, (int64_t[]){rows, columns, plane.channels});
    return has_shape(tensor, 8, (int64_t[]){1, 1, size}) ||
           (samples % columns == 0 &&
            has_shape(tensor, bits, (int64_t[]){1, samples / columns, columns}));
}

int gr_check_expected(const struct gpuring_frame *frame, const struct gpuring_desc *expected,
                      bool in_place)
{
    const struct gpuring_desc *found = &frame->desc;
    const struct gpuring_image *image = &found->image;
    struct gpuring_desc packed;
    bool fits = found->content == GPURING_BYTES || expected->content == GPURING_BYTES;
    bool is_padded_alike = true;

    if (in_place && found->content == GPURING_BYTES && expected->content != GPURING_BYTES &&
        (int64_t)frame->used != gpuring_desc_size(expected))
        return gr_fail(EINVAL, "the frame has %" PRIu64 " bytes, and the graph expects %s",
                       frame->used, summarise(expected).text);
    if (found->content == GPURING_TENSOR && expected->content == GPURING_TENSOR) {
        fits = same_tensor(&found->tensor, &expected->tensor);
    } else if (found->content == GPURING_IMAGE && expected->content == GPURING_IMAGE) {
        fits = image->format == expected->image.format && image->width == expected->image.width &&
               image->height == expected->image.height;
        is_padded_alike = same_padding(image, &expected->image);
    } else if (found->content == GPURING_IMAGE && expected->content == GPURING_TENSOR &&
               gpuring_desc_image(&packed, image->format, image->width, image->height, 0) == 0) {
        fits = stands_for(&expected->tensor, &packed);
        is_padded_alike = same_padding(image, &packed.image);
    }
    if (!fits)
        return gr_fail(EINVAL, "the frame is %s, and the graph expects %s%s", summarise(found).text,
                       summarise(expected).text,
                       found->content == GPURING_IMAGE ? ": a converter takes any image"
                                                       : ", with the same strides");
    return in_place && !is_padded_alike
               ? gr_fail(EINVAL, "the frame's rows are not padded as the graph expects")
               : 0;
}
