/* Making and checking descriptions. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "frame/format.h"
#include "protocol/layout.h"

int gpuring_desc_image(struct gpuring_desc *desc, uint32_t format, uint32_t width, uint32_t height,
                       uint32_t pitch_align)
{
    struct gpuring_desc made = {.content = GPURING_IMAGE,
                                .image = {.format = format, .width = width, .height = height}};
    int planes = desc ? gr_format_planes(format, width, height) : gr_fail(EINVAL, "desc is NULL");
    uint64_t offset = 0;

    if (planes < 0)
        return planes;
    made.image.planes = planes;
    for (int i = 0; i < planes; i++) {
        struct gpuring_plane plane = gr_format_plane(&made.image, i);
        uint64_t step = pitch_align ? pitch_align : 1;
        if (step % plane.sample_size)
            step *= plane.sample_size;
        made.image.offset[i] = offset;
        made.image.pitch[i] = gr_round_up(plane.row_size, step);
        offset += made.image.pitch[i] * plane.rows;
    }
    if (gpuring_desc_size(&made) < 0)
        return -EINVAL;
    *desc = made;
    return 0;
}

static int too_large(void)
{
    return gr_fail(EINVAL, "the description spans more than the limit of 1 TiB");
}

int gpuring_desc_tensor(struct gpuring_desc *desc, uint32_t dtype, uint32_t bits, uint32_t ndim,
                        const int64_t *shape)
{
    struct gpuring_desc made = {
        .content = GPURING_TENSOR,
        .tensor = {.dtype = (uint16_t)dtype, .bits = (uint16_t)bits, .ndim = ndim}};
    int64_t stride = 1;

    if (!desc || (ndim && !shape))
        return gr_fail(EINVAL, "desc or shape is NULL");
    if (dtype >> 8 == bits)
        made.tensor.dtype = (uint8_t)dtype; /* an enum gpuring_element */
    if (dtype > UINT16_MAX || bits > UINT16_MAX)
        return gr_fail(EINVAL, "there is no element type %u of %u bits", dtype, bits);
    for (uint32_t i = ndim <= GPURING_MAX_DIMS ? ndim : 0; i-- > 0;) {
        made.tensor.shape[i] = shape[i];
        made.tensor.strides[i] = stride;
        if (shape[i] > 0 && __builtin_mul_overflow(stride, shape[i], &stride))
            return too_large();
    }
    if (gpuring_desc_size(&made) < 0)
        return -EINVAL;
    *desc = made;
    return 0;
}

static int64_t image_size(const struct gpuring_image *image)
{
    int planes = gr_format_planes(image->format, image->width, image->height);
    uint64_t size = 0;

    if (planes < 0)
        return planes;
    if (image->planes != (uint32_t)planes)
        return gr_fail(EINVAL, "%s has %d planes, not %u", gpuring_format_name(image->format),
                       planes, image->planes);
    for (int i = 0; i < planes; i++) {
        struct gpuring_plane plane = gr_format_plane(image, i);
        uint64_t offset = image->offset[i], pitch = image->pitch[i];
        if (offset > GPURING_MAX_SLOT_SIZE || pitch > GPURING_MAX_SLOT_SIZE)
            return too_large();
        if (pitch < plane.row_size)
            return gr_fail(EINVAL, "plane %d has a pitch of %" PRIu64 ", and rows of %" PRIu64, i,
                           pitch, plane.row_size);
        if ((offset | pitch) & (plane.sample_size - 1))
            return gr_fail(EINVAL, "plane %d has 16-bit samples at an odd offset or pitch", i);
        uint64_t end = offset + pitch * plane.rows;
        size = end > size ? end : size;
    }
    return size > GPURING_MAX_SLOT_SIZE ? too_large() : (int64_t)size;
}

static bool is_element_type(const struct gpuring_tensor *tensor)
{
    unsigned bits = tensor->bits;

    if (bits < 8 || bits & (bits - 1))
        return false;
    switch (tensor->dtype) {
    case GPURING_INT:
    case GPURING_UINT:
        return bits <= 64;
    case GPURING_FLOAT:
        return bits >= 16 && bits <= 64;
    case GPURING_BFLOAT:
        return bits == 16;
    case GPURING_COMPLEX:
        return bits >= 32 && bits <= 128;
    case GPURING_BOOL:
        return bits == 8;
    default:
        return bits == 8 && tensor->dtype >= GPURING_FLOAT8_E3M4 &&
               tensor->dtype <= GPURING_FLOAT8_E8M0FNU;
    }
}

static int64_t tensor_size(const struct gpuring_tensor *tensor)
{
    uint64_t last = 0, elements = 1;

    if (!is_element_type(tensor))
        return gr_fail(EINVAL, "there is no element type %u of %u bits", tensor->dtype,
                       tensor->bits);
    if (tensor->ndim > GPURING_MAX_DIMS)
        return gr_fail(EINVAL, "a tensor has %u dimensions, and the limit is %d", tensor->ndim,
                       GPURING_MAX_DIMS);
    bool empty = false;
    for (uint32_t i = 0; i < tensor->ndim; i++) {
        int64_t length = tensor->shape[i], stride = tensor->strides[i];
        uint64_t reach;
        if (length < 0 || stride < 0)
            return gr_fail(EINVAL, "dimension %u has a negative length or stride", i);
        empty |= length == 0;
        length += length == 0;
        /* The count too, which zero strides could otherwise push past any integer. */
        if ((uint64_t)stride > GPURING_MAX_SLOT_SIZE ||
            __builtin_mul_overflow(length - 1, stride, &reach) || reach > GPURING_MAX_SLOT_SIZE ||
            __builtin_mul_overflow(elements, length, &elements) || elements > GPURING_MAX_SLOT_SIZE)
            return too_large();
        last += reach;
    }
    uint64_t size = empty ? 0 : (last + 1) * (tensor->bits / 8);
    return size > GPURING_MAX_SLOT_SIZE ? too_large() : (int64_t)size;
}

int64_t gpuring_desc_size(const struct gpuring_desc *desc)
{
    if (desc && desc->content == GPURING_IMAGE)
        return image_size(&desc->image);
    if (desc && desc->content == GPURING_TENSOR)
        return tensor_size(&desc->tensor);
    return gr_fail(EINVAL, "the description is not an image's or a tensor's");
}
