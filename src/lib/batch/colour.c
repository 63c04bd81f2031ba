#include "batch/colour.h"

#include "frame/format.h"

enum model { GRAY, RGB, YUV, BAYER };

/* A channel's plane, and its first sample and step in a row of that plane. */
struct place {
    uint8_t plane, first, step;
};

struct arrangement {
    enum model model;
    struct place places[3];
    uint8_t shift[2]; /* of chroma */
    uint8_t red[2];   /* in a Bayer pattern */
};

static struct arrangement packed_rgb(uint8_t red, uint8_t step)
{
    return (struct arrangement){RGB, .places = {{0, red, step}, {0, 1, step}, {0, 2 - red, step}}};
}

static struct arrangement bayer(uint8_t red_x, uint8_t red_y)
{
    return (struct arrangement){BAYER, {{0, 0, 1}}, .red = {red_x, red_y}};
}

/* Two pixels each way have one chroma sample where it is halved. */
static struct arrangement planar_yuv(const struct gpuring_image *image)
{
    const struct gpuring_image square = {.format = image->format, .width = 2, .height = 2};
    struct gpuring_plane chroma = gr_format_plane(&square, 1);
    struct arrangement found = {
        YUV, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}, .shift = {chroma.columns == 1, chroma.rows == 1}};

    if (image->planes == 2) {
        found.places[1] = (struct place){1, 0, 2};
        found.places[2] = (struct place){1, 1, 2};
    }
    return found;
}

static struct arrangement arrangement_of(const struct gpuring_image *image, uint8_t channels)
{
    switch (image->format) {
    case GPURING_RGB24:
    case GPURING_RGBA:
    case GPURING_RGB48:
    case GPURING_RGBA64:
        return packed_rgb(0, channels);
    case GPURING_BGR24:
    case GPURING_BGRA:
    case GPURING_BGR48:
    case GPURING_BGRA64:
        return packed_rgb(2, channels);
    case GPURING_YUYV422:
        return (struct arrangement){YUV, {{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}, .shift = {1, 0}};
    case GPURING_UYVY422:
        return (struct arrangement){YUV, {{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}, .shift = {1, 0}};
    case GPURING_BAYER_RGGB8:
    case GPURING_BAYER_RGGB16:
        return bayer(0, 0);
    case GPURING_BAYER_GRBG8:
    case GPURING_BAYER_GRBG16:
        return bayer(1, 0);
    case GPURING_BAYER_GBRG8:
    case GPURING_BAYER_GBRG16:
        return bayer(0, 1);
    case GPURING_BAYER_BGGR8:
    case GPURING_BAYER_BGGR16:
        return bayer(1, 1);
    default: /* gray's other channels have no step, and so read only its first sample */
        return image->planes > 1 ? planar_yuv(image)
                                 : (struct arrangement){GRAY, .places = {{0, 0, 1}}};
    }
}

/* What each of Y, Cb and Cr adds to each of R, G and B, from the weights of red and blue in Y. */
#define FROM_YUV(kr, kb)                                                                           \
    {                                                                                              \
        {1, 0, 2 * (1 - (kr))},                                                                    \
            {1, -2 * (kb) * (1 - (kb)) / (1 - (kr) - (kb)),                                        \
             -2 * (kr) * (1 - (kr)) / (1 - (kr) - (kb))},                                          \
        {                                                                                          \
            1, 2 * (1 - (kb)), 0                                                                   \
        }                                                                                          \
    }

typedef double mixture[3][3];

static const mixture from_gray = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}};
static const mixture from_rgb = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

/* By ITU-T H.273 code. */
static const mixture from_yuv[] = {
    [1] = FROM_YUV(0.2126, 0.0722), /* BT.709 */
    [4] = FROM_YUV(0.30, 0.11),     /* FCC */
    [5] = FROM_YUV(0.299, 0.114),   /* BT.601, 625 lines */
    [6] = FROM_YUV(0.299, 0.114),   /* BT.601, 525 lines */
    [7] = FROM_YUV(0.212, 0.087),   /* SMPTE 240M */
    [9] = FROM_YUV(0.2627, 0.0593), /* BT.2020 */
};

static const mixture *mixture_of(const struct gpuring_image *image, enum model model)
{
    if (model != YUV)
        return model == GRAY ? &from_gray : &from_rgb;
    size_t code = gpuring_image_matrix(image);
    return code < sizeof from_yuv / sizeof *from_yuv && from_yuv[code][0][0] > 0 ? &from_yuv[code]
                                                                                 : NULL;
}

/* A sample stands for (sample - zero) x scale. */
struct quantisation {
    double zero, scale;
};

static struct quantisation quantisation_of(const struct gpuring_image *image, enum model model,
                                           uint32_t bits, bool is_chroma)
{
    bool limited = image->range == GPURING_RANGE_LIMITED ||
                   (model == YUV && image->range != GPURING_RANGE_FULL);
    unsigned padding = image->format == GPURING_P010 ? 16 - bits : 0; /* below the value */
    double level = 1U << (bits + padding - 8);                        /* one of 8 bits */
    double span = limited ? (is_chroma ? 224 : 219) * level : ((1U << bits) - 1) << padding;

    return (struct quantisation){(is_chroma ? 128 : limited ? 16 : 0) * level, 1 / span};
}

static void set_matrix(struct gr_item *item, const mixture *mix, bool bgr,
                       struct quantisation first, struct quantisation others)
{
    for (int colour = 0; colour < 3; colour++) {
        float *row = item->matrix[bgr ? 2 - colour : colour];
        double constant = 0;
        for (int c = 0; c < 3; c++) {
            struct quantisation samples = c ? others : first;
            double factor = (*mix)[colour][c] * samples.scale;
            row[c] = (float)factor;
            constant -= factor * samples.zero;
        }
        row[3] = (float)constant;
    }
}

/* The rows of every plane take turns between the fields, those of 4:2:0 chroma too, and each stays
 * where it is in the whole frame. A plane of one row serves both fields. */
static void take_field(bool is_bottom, struct gr_grid *down, struct gr_channel *channels, int count)
{
    if (down->count < 2)
        return;
    down->count = (down->count + !is_bottom) / 2;
    down->shift++;
    down->position += (uint32_t)is_bottom << down->shift;
    for (struct gr_channel *it = channels; it < channels + count; it++) {
        it->address += is_bottom ? it->stride[GR_DOWN] : 0;
        it->stride[GR_DOWN] *= 2;
    }
}

bool gr_colour_describe(const struct gpuring_image *image, uint32_t flags, struct gr_item *item,
                        struct gr_grids *grids)
{
    struct gpuring_plane plane = gr_format_plane(image, 0);
    struct arrangement found = arrangement_of(image, plane.channels);
    const mixture *mix = mixture_of(image, found.model);
    bool is_centred[2] = {image->siting == GPURING_SITING_CENTER,
                          image->siting != GPURING_SITING_TOP_LEFT};
    bool is_bottom = image->interlace == GPURING_BOTTOM_FIELD_FIRST;
    bool is_interlaced = is_bottom || image->interlace == GPURING_TOP_FIELD_FIRST;

    if (!mix)
        return false;
    set_matrix(item, mix, flags & GPURING_CONVERT_BGR,
               quantisation_of(image, found.model, plane.bits, false),
               quantisation_of(image, found.model, plane.bits, found.model == YUV));
    for (int c = 0; c < 3; c++) {
        struct place place = found.places[c];
        item->channels[c] = (struct gr_channel){
            image->offset[place.plane] + (uint64_t)place.first * plane.sample_size,
            {place.step * plane.sample_size, place.step ? (uint32_t)image->pitch[place.plane] : 0}};
    }
    for (int axis = 0; axis < 2; axis++) {
        uint32_t pixels = axis == GR_ACROSS ? image->width : image->height,
                 shift = found.shift[axis];
        grids->first[axis] = (struct gr_grid){.count = pixels};
        grids->others[axis] =
            (struct gr_grid){(pixels + shift) >> shift, shift, shift && is_centred[axis]};
        item->bayer.red[axis] = found.red[axis];
    }
    item->sample_size = plane.sample_size;
    item->is_bayer = found.model == BAYER;
    /* Every other row of a mosaic would lack a colour. */
    if (is_interlaced && !item->is_bayer && !(flags & GPURING_CONVERT_BOTH_FIELDS)) {
        take_field(is_bottom, &grids->first[GR_DOWN], item->channels, 1);
        take_field(is_bottom, &grids->others[GR_DOWN], item->channels + 1, 2);
    }
    return true;
}
