#include "video.h"

#include <string.h>

#include "gpu.h"
#include "repack.h"

#define RAW "video/x-raw"
#define BAYER "video/x-bayer"
#define H273_UNSPECIFIED 2

static const struct format {
    const char *media_type, *name;
    enum gpuring_format ring;
    gboolean on_gpu; /* GStreamer can allocate it as CUDA memory */
} formats[] = {
    {RAW, "I420", GPURING_YUV420P, TRUE},        {RAW, "NV12", GPURING_NV12, TRUE},
    {RAW, "YUY2", GPURING_YUYV422, TRUE},        {RAW, "UYVY", GPURING_UYVY422, TRUE},
    {RAW, "Y42B", GPURING_YUV422P, TRUE},        {RAW, "Y444", GPURING_YUV444P, TRUE},
    {RAW, "RGB", GPURING_RGB24, TRUE},           {RAW, "BGR", GPURING_BGR24, TRUE},
    {RAW, "RGBA", GPURING_RGBA, TRUE},           {RAW, "BGRA", GPURING_BGRA, TRUE},
    {RAW, "GRAY8", GPURING_GRAY8, FALSE},        {RAW, "GRAY16_LE", GPURING_GRAY16, FALSE},
    {RAW, "P010_10LE", GPURING_P010, TRUE},      {RAW, "P016_LE", GPURING_P016, TRUE},
    {RAW, "I420_10LE", GPURING_YUV420P10, TRUE}, {RAW, "I420_12LE", GPURING_YUV420P12, TRUE},
    {RAW, "I422_10LE", GPURING_YUV422P10, TRUE}, {RAW, "I422_12LE", GPURING_YUV422P12, TRUE},
    {RAW, "Y444_10LE", GPURING_YUV444P10, TRUE}, {RAW, "Y444_12LE", GPURING_YUV444P12, TRUE},
    {RAW, "Y444_16LE", GPURING_YUV444P16, TRUE}, {RAW, "RGBA64_LE", GPURING_RGBA64, FALSE},
    {RAW, "BGRA64_LE", GPURING_BGRA64, FALSE},   {BAYER, "bggr", GPURING_BAYER_BGGR8, FALSE},
    {BAYER, "rggb", GPURING_BAYER_RGGB8, FALSE}, {BAYER, "gbrg", GPURING_BAYER_GBRG8, FALSE},
    {BAYER, "grbg", GPURING_BAYER_GRBG8, FALSE},
};

static const GstVideoChromaSite sitings[] = {
    [GPURING_SITING_UNKNOWN] = GST_VIDEO_CHROMA_SITE_UNKNOWN,
    [GPURING_SITING_LEFT] = GST_VIDEO_CHROMA_SITE_MPEG2,
    [GPURING_SITING_CENTER] = GST_VIDEO_CHROMA_SITE_JPEG,
    [GPURING_SITING_TOP_LEFT] = GST_VIDEO_CHROMA_SITE_COSITED,
};

static GstStructure *template_structure(const char *media_type, gboolean on_gpu)
{
    GstStructure *structure = gst_structure_new(
        media_type, "width", GST_TYPE_INT_RANGE, 1, GPURING_MAX_SIDE, "height", GST_TYPE_INT_RANGE,
        1, GPURING_MAX_SIDE, "framerate", GST_TYPE_FRACTION_RANGE, 0, 1, G_MAXINT, 1, NULL);
    GValue names = G_VALUE_INIT;

    gst_value_list_init(&names, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        GValue name = G_VALUE_INIT;

        if (strcmp(formats[i].media_type, media_type) != 0 || (on_gpu && !formats[i].on_gpu))
            continue;
        g_value_set_static_string(g_value_init(&name, G_TYPE_STRING), formats[i].name);
        gst_value_list_append_and_take_value(&names, &name);
    }
    gst_structure_take_value(structure, "format", &names);
    return structure;
}

void video_add_pad_template(GstElementClass *class, const char *name, GstPadDirection direction)
{
    GstCaps *caps =
        gst_caps_new_full(template_structure(RAW, FALSE), template_structure(BAYER, FALSE), NULL);

    if (gpu_is_supported())
        gst_caps_append_structure_full(caps, template_structure(RAW, TRUE),
                                       gst_caps_features_new(GPU_CAPS_FEATURE, NULL));
    if (direction == GST_PAD_SINK) {
        GstStructure *repacked = template_structure(RAW, FALSE);

        repack_list_formats(repacked);
        gst_caps_append_structure(caps, repacked);
    }
    GST_MINI_OBJECT_FLAG_SET(caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
    gst_element_class_add_pad_template(class,
                                       gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps));
    gst_caps_unref(caps);
}

GstCaps *video_caps_in_memory(const GstCaps *caps, gboolean on_gpu)
{
    GstCaps *found = gst_caps_new_empty();

    for (guint i = 0; i < gst_caps_get_size(caps); i++) {
        GstCapsFeatures *features = gst_caps_get_features(caps, i);

        if (!gst_caps_features_is_any(features) &&
            gst_caps_features_contains(features, GPU_CAPS_FEATURE) == on_gpu)
            gst_caps_append(found, gst_caps_copy_nth(caps, i));
    }
    return found;
}

static gboolean is_bayer(const struct format *format)
{
    return strcmp(format->media_type, BAYER) == 0;
}

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_strcmp0(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static uint8_t known_code(guint code)
{
    return code == H273_UNSPECIFIED ? 0 : code;
}

static void read_colour(struct gpuring_image *image, const GstVideoInfo *info)
{
    const GstVideoColorimetry *colour = &info->colorimetry;

    image->matrix = known_code(gst_video_color_matrix_to_iso(colour->matrix));
    image->primaries = known_code(gst_video_color_primaries_to_iso(colour->primaries));
    image->transfer = known_code(gst_video_transfer_function_to_iso(colour->transfer));
    if (colour->range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
        image->range = colour->range == GST_VIDEO_COLOR_RANGE_0_255 ? GPURING_RANGE_FULL
                                                                    : GPURING_RANGE_LIMITED;
    for (size_t i = 0; i < G_N_ELEMENTS(sitings); i++)
        if (sitings[i] == (info->chroma_site & ~GST_VIDEO_CHROMA_SITE_ALT_LINE))
            image->siting = i;
}

/* Apart from the matrix, what the ring does not know keeps GStreamer's default for the format and
 * size. */
static void write_colour(GstVideoInfo *info, const struct gpuring_image *image)
{
    GstVideoColorimetry *colour = &info->colorimetry;
    int matrix = gpuring_image_matrix(image);

    if (matrix > 0)
        colour->matrix = gst_video_color_matrix_from_iso(matrix);
    if (known_code(image->primaries))
        colour->primaries = gst_video_color_primaries_from_iso(image->primaries);
    if (known_code(image->transfer))
        colour->transfer = gst_video_transfer_function_from_iso(image->transfer);
    if (image->range != GPURING_RANGE_UNKNOWN)
        colour->range = image->range == GPURING_RANGE_FULL ? GST_VIDEO_COLOR_RANGE_0_255
                                                           : GST_VIDEO_COLOR_RANGE_16_235;
    if (image->siting != GPURING_SITING_UNKNOWN && image->siting < G_N_ELEMENTS(sitings) &&
        GST_VIDEO_INFO_IS_YUV(info))
        info->chroma_site = sitings[image->siting];
}

static enum gpuring_interlace read_interlace(const GstVideoInfo *info)
{
    if (!GST_VIDEO_INFO_IS_INTERLACED(info))
        return GPURING_PROGRESSIVE;
    switch (GST_VIDEO_INFO_FIELD_ORDER(info)) {
    case GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST:
        return GPURING_TOP_FIELD_FIRST;
    case GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST:
        return GPURING_BOTTOM_FIELD_FIRST;
    default:
        return GPURING_INTERLACE_UNKNOWN;
    }
}

gboolean video_from_caps(struct video *video, const GstCaps *caps)
{
    const char *name = gst_structure_get_string(gst_caps_get_structure(caps, 0), "format");
    const struct format *format = format_named(name);
    struct gpuring_image *image = &video->packed.image;
    GstVideoInfo info;

    if (!format || !gst_video_info_from_caps(&info, caps) ||
        info.interlace_mode == GST_VIDEO_INTERLACE_MODE_FIELDS ||
        gpuring_desc_image(&video->packed, format->ring, info.width, info.height, 0) < 0)
        return FALSE;

    if (info.fps_n > 0) {
        image->rate_num = info.fps_n;
        image->rate_den = info.fps_d;
    }
    if (info.par_n > 0) {
        image->aspect_num = info.par_n;
        image->aspect_den = info.par_d;
    }
    image->interlace = read_interlace(&info);
    video->mixed = info.interlace_mode == GST_VIDEO_INTERLACE_MODE_MIXED;

    /* GstVideoInfo has no layout for Bayer, whose elements lay it out as they would gray. */
    if (!is_bayer(format))
        read_colour(image, &info);
    else if (!gst_video_info_set_format(&info, GST_VIDEO_FORMAT_GRAY8, image->width, image->height))
        return FALSE;

    video->info = info;
    video->on_gpu = gst_caps_features_contains(gst_caps_get_features(caps, 0), GPU_CAPS_FEATURE);
    video->bayer = is_bayer(format);
    return TRUE;
}

static void write_fraction(gint *numerator, gint *denominator, uint32_t top, uint32_t bottom)
{
    if (top > 0 && bottom > 0 && top <= G_MAXINT && bottom <= G_MAXINT) {
        *numerator = (gint)top;
        *denominator = (gint)bottom;
    }
}

GstCaps *video_caps_for(const struct gpuring_image *image, gboolean on_gpu, gboolean mixed)
{
    const struct format *format = NULL;
    GstVideoInfo info;

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i].ring == image->format)
            format = &formats[i];
    if (!format || (on_gpu && !(format->on_gpu && gpu_is_supported())))
        return NULL;

    gboolean top_first = image->interlace == GPURING_TOP_FIELD_FIRST;
    gboolean interlaced = top_first || image->interlace == GPURING_BOTTOM_FIELD_FIRST;
    GstVideoInterlaceMode mode =
        interlaced ? GST_VIDEO_INTERLACE_MODE_INTERLEAVED : GST_VIDEO_INTERLACE_MODE_PROGRESSIVE;
    if (!gst_video_info_set_interlaced_format(
            &info,
            is_bayer(format) ? GST_VIDEO_FORMAT_GRAY8 : gst_video_format_from_string(format->name),
            mixed ? GST_VIDEO_INTERLACE_MODE_MIXED : mode, image->width, image->height))
        return NULL;
    if (interlaced && !mixed)
        GST_VIDEO_INFO_FIELD_ORDER(&info) = top_first ? GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST
                                                      : GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST;
    write_fraction(&info.fps_n, &info.fps_d, image->rate_num, image->rate_den);
    write_fraction(&info.par_n, &info.par_d, image->aspect_num, image->aspect_den);
    write_colour(&info, image);

    GstCaps *caps = gst_video_info_to_caps(&info);
    if (is_bayer(format)) {
        GstStructure *structure = gst_caps_get_structure(caps, 0);

        gst_structure_set_name(structure, BAYER);
        gst_structure_set(structure, "format", G_TYPE_STRING, format->name, NULL);
        gst_structure_remove_field(structure, "colorimetry");
    }
    if (on_gpu)
        gst_caps_set_features(caps, 0, gst_caps_features_new(GPU_CAPS_FEATURE, NULL));
    return caps;
}

gboolean video_lay_out(GstVideoInfo *info, const struct gpuring_image *image)
{
    struct gpuring_plane plane = {.struct_size = sizeof plane};

    info->size = 0;
    for (uint32_t i = 0; i < image->planes; i++) {
        if (gpuring_image_plane(image, i, &plane) < 0 || image->pitch[i] > G_MAXINT)
            return FALSE;
        info->offset[i] = image->offset[i];
        info->stride[i] = (gint)image->pitch[i];
        info->size = MAX(info->size, image->offset[i] + image->pitch[i] * plane.rows);
    }
    return image->width % 2 == 0 && image->height % 2 == 0;
}

gboolean video_pack(GstVideoInfo *info)
{
    const struct format *format = format_named(GST_VIDEO_INFO_NAME(info));
    struct gpuring_desc desc;

    return format && gpuring_desc_image(&desc, format->ring, info->width, info->height, 0) == 0 &&
           video_lay_out(info, &desc.image);
}

struct gpuring_image video_buffer_layout(const struct video *video, GstBuffer *buffer)
{
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    struct gpuring_image layout = video->packed.image;

    for (uint32_t plane = 0; plane < layout.planes; plane++) {
        gboolean has_own = meta && plane < meta->n_planes;

        layout.offset[plane] = has_own ? meta->offset[plane] : video->info.offset[plane];
        layout.pitch[plane] = has_own ? meta->stride[plane] : video->info.stride[plane];
    }
    return layout;
}

enum gpuring_interlace video_buffer_interlace(const struct video *video, const GstBuffer *buffer)
{
    if (video->mixed && !GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED))
        return GPURING_PROGRESSIVE;
    if (video->packed.image.interlace != GPURING_INTERLACE_UNKNOWN)
        return video->packed.image.interlace;
    return GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF) ? GPURING_TOP_FIELD_FIRST
                                                                     : GPURING_BOTTOM_FIELD_FIRST;
}

void video_flag_interlace(GstBuffer *buffer, enum gpuring_interlace interlace)
{
    if (interlace == GPURING_TOP_FIELD_FIRST || interlace == GPURING_BOTTOM_FIELD_FIRST)
        GST_BUFFER_FLAG_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED);
    if (interlace == GPURING_TOP_FIELD_FIRST)
        GST_BUFFER_FLAG_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF);
}
