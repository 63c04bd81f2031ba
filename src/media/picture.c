#include "media/picture.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int picture_pack(struct picture *picture, uint32_t format)
{
    struct gpuring_image *image = &picture->desc.image;
    struct gpuring_desc tight;
    int result = gpuring_desc_image(&tight, format, image->width, image->height, 0);

    if (result < 0)
        return result;
    picture->desc.content = GPURING_IMAGE;
    image->format = format;
    image->planes = tight.image.planes;
    memcpy(image->offset, tight.image.offset, sizeof image->offset);
    memcpy(image->pitch, tight.image.pitch, sizeof image->pitch);
    picture->size = (size_t)gpuring_desc_size(&tight);
    return 0;
}

enum media_result picture_allocate(struct media_context *context, struct picture *picture)
{
    uint8_t *bytes = realloc(picture->bytes, picture->size);

    if (!bytes)
        return media_fail(context, "out of memory for a frame of %zu bytes", picture->size);
    picture->bytes = bytes;
    return MEDIA_OK;
}

struct gpuring_plane picture_plane(const struct picture *picture, uint32_t index)
{
    struct gpuring_plane plane = {.struct_size = sizeof plane};

    gpuring_image_plane(&picture->desc.image, index, &plane);
    return plane;
}

struct components picture_components(const struct picture *picture, uint32_t plane, uint32_t row)
{
    const struct gpuring_image *image = &picture->desc.image;
    const char *name = gpuring_format_name(image->format);
    struct components components = {.shift = image->format == GPURING_P010 ? 6 : 0};

    /* Interleaved formats spell their order in their names: bgra, uyvy422, bayer_rggb8. */
    if (image->planes == 3) {
        components.letters[0] = "YUV"[plane];
    } else if (image->planes == 2 && plane == 1) {
        memcpy(components.letters, "UV", 2);
    } else if (image->planes == 2 || strncmp(name, "gray", 4) == 0) {
        components.letters[0] = 'Y';
    } else if (strncmp(name, "bayer_", 6) == 0) {
        memcpy(components.letters, name + (row % 2 ? 8 : 6), 2);
    } else {
        memcpy(components.letters, name, isalpha((unsigned char)name[3]) ? 4 : 3);
    }
    for (char *letter = components.letters; *letter; letter++, components.count++)
        *letter = (char)toupper((unsigned char)*letter);
    return components;
}

uint32_t planar_format(uint32_t format)
{
    switch (format) {
    case GPURING_YUYV422:
    case GPURING_UYVY422:
        return GPURING_YUV422P;
    case GPURING_NV12:
        return GPURING_YUV420P;
    case GPURING_P010:
        return GPURING_YUV420P10;
    case GPURING_P016:
        return GPURING_YUV420P16;
    default:
        return format;
    }
}

/* Copies the component at one position of the repeating group to its own plane. */
static void extract_component(const struct picture *source, uint32_t source_plane,
                              unsigned position, struct picture *planar)
{
    struct components components = picture_components(source, source_plane, 0);
    char letter = components.letters[position];
    uint32_t index = letter == 'Y' ? 0 : (uint32_t)(letter - 'U' + 1);
    struct gpuring_plane plane = picture_plane(planar, index);
    size_t stride = letter == 'Y' && components.count == 4 ? 2 : components.count;

    if (position >= stride)
        return; /* the second Y of a group, which went with the first */
    for (size_t row = 0; row < plane.rows; row++) {
        const struct gpuring_image *layout = &source->desc.image;
        const uint8_t *from =
            source->bytes + layout->offset[source_plane] + row * layout->pitch[source_plane];
        uint8_t *to = planar->bytes + planar->desc.image.offset[index] + row * plane.row_size;

        for (size_t column = 0, at = position; column < plane.columns; column++, at += stride) {
            if (plane.sample_size == 1) {
                to[column] = from[at];
                continue;
            }
            unsigned value = (unsigned)(from[2 * at] | from[2 * at + 1] << 8) >> components.shift;
            to[2 * column] = (uint8_t)value;
            to[2 * column + 1] = (uint8_t)(value >> 8);
        }
    }
}

void picture_deinterleave(const struct picture *source, struct picture *planar)
{
    for (uint32_t plane = 0; plane < source->desc.image.planes; plane++) {
        for (unsigned at = 0; at < picture_components(source, plane, 0).count; at++)
            extract_component(source, plane, at, planar);
    }
}
