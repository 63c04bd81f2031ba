/* Moving colour bars in any pixel format, with the frame's number in binary below them. */
#include "media/source.h"

#include <string.h>

#define BANDS 8 /* all but the last show the bars, each darker than the one above */
#define BARS 8
#define COUNTER_BITS 32
#define PIXELS_A_FRAME 4

struct color {
    int red, green, blue;
};

static struct color bar_color(unsigned band, unsigned bar)
{
    int level = 255 - 28 * (int)band;

    /* White, yellow, cyan, green, magenta, red, blue, black. */
    return (struct color){bar & 2 ? 0 : level, bar & 4 ? 0 : level, bar & 1 ? 0 : level};
}

static struct color color_at(unsigned band, size_t x, size_t width, uint64_t number)
{
    if (band < BANDS - 1)
        return bar_color(band, (unsigned)((x + number * PIXELS_A_FRAME) % width * BARS / width));

    bool set = number >> (COUNTER_BITS - 1 - x * COUNTER_BITS / width) & 1;
    return bar_color(0, set ? 0 : BARS - 1);
}

/* YUV is BT.601. Only gray and RGB use the full range. */
static unsigned component_of(struct color color, char letter, bool full_range)
{
    int red = color.red, green = color.green, blue = color.blue;

    switch (letter) {
    case 'Y':
        if (full_range)
            return (unsigned)(77 * red + 150 * green + 29 * blue + 128) >> 8;
        return (unsigned)(66 * red + 129 * green + 25 * blue + 128 + (16 << 8)) >> 8;
    case 'U':
        return (unsigned)(-38 * red - 74 * green + 112 * blue + 128 + (128 << 8)) >> 8;
    case 'V':
        return (unsigned)(112 * red - 94 * green - 18 * blue + 128 + (128 << 8)) >> 8;
    case 'R':
        return (unsigned)red;
    case 'G':
        return (unsigned)green;
    case 'B':
        return (unsigned)blue;
    default:
        return 255;
    }
}

static void draw_row(uint8_t *row, const struct gpuring_plane *plane, struct components components,
                     unsigned band, const struct gpuring_image *image, uint64_t number)
{
    bool full_range = image->range == GPURING_RANGE_FULL;
    size_t samples = plane->row_size / plane->sample_size;
    struct color color = {0};

    for (size_t sample = 0, at = 0; sample < samples; sample++) {
        if (at == 0)
            color = color_at(band, sample * image->width / samples, image->width, number);

        unsigned value = component_of(color, components.letters[at], full_range);
        if (plane->sample_size == 1) {
            *row++ = (uint8_t)value;
        } else {
            value = (value << 8 | (full_range ? value : 0)) >> (16 - plane->bits);
            value <<= components.shift;
            *row++ = (uint8_t)value;
            *row++ = (uint8_t)(value >> 8);
        }
        if (++at == components.count)
            at = 0;
    }
}

static enum media_result draw(struct source *source)
{
    const struct picture *picture = &source->picture;
    const struct gpuring_image *image = &picture->desc.image;

    for (uint32_t index = 0; index < image->planes; index++) {
        struct gpuring_plane plane = picture_plane(picture, index);
        struct components by_row[] = {picture_components(picture, index, 0),
                                      picture_components(picture, index, 1)};
        /* Rows repeat within a band: every row, or every other one in a Bayer mosaic. */
        uint32_t period = strcmp(by_row[0].letters, by_row[1].letters) == 0 ? 1 : 2;
        uint8_t *row = picture->bytes + image->offset[index];

        for (uint32_t y = 0; y < plane.rows; y++, row += plane.row_size) {
            unsigned band = y * BANDS / plane.rows;

            if (y >= period && (y - period) * BANDS / plane.rows == band)
                memcpy(row, row - period * plane.row_size, plane.row_size);
            else
                draw_row(row, &plane, by_row[y % 2], band, image, source->facts.source_number);
        }
    }
    return MEDIA_OK;
}

static enum media_result describe(struct source *source)
{
    const struct source_spec *spec = &source->spec;
    struct picture *picture = &source->picture;
    struct gpuring_image *image = &picture->desc.image;

    *image = (struct gpuring_image){
        .width = spec->size.width ? spec->size.width : 1920,
        .height = spec->size.height ? spec->size.height : 1080,
        .aspect_num = 1,
        .aspect_den = 1,
        .interlace = GPURING_PROGRESSIVE,
    };
    int result = picture_pack(picture, spec->format ? spec->format : GPURING_YUV420P);
    if (result < 0)
        return media_check(source->context, result);

    bool yuv = image->planes > 1 || strchr(picture_components(picture, 0, 0).letters, 'U');
    image->range = yuv ? GPURING_RANGE_LIMITED : GPURING_RANGE_FULL;
    image->matrix = yuv ? 6 : 0; /* BT.601 */
    return MEDIA_OK;
}

const struct source_kind pattern_source = {.next = describe, .read = draw};
