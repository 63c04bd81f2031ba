#include "repack.h"

/* Padding is dropped, since readers would take it for alpha. */
static const struct {
    const char *from, *to;
} formats[] = {
    {"BGRx", "BGR"},  {"RGBx", "RGB"},  {"xBGR", "BGR"},  {"xRGB", "RGB"},
    {"ABGR", "BGRA"}, {"ARGB", "RGBA"}, {"YV12", "I420"}, {"NV21", "NV12"},
    {"YVYU", "YUY2"}, {"NV16", "Y42B"}, {"NV24", "Y444"}, {"GRAY16_BE", "GRAY16_LE"},
};

void repack_list_formats(GstStructure *structure)
{
    GValue names = G_VALUE_INIT;

    gst_value_list_init(&names, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        GValue name = G_VALUE_INIT;

        g_value_set_static_string(g_value_init(&name, G_TYPE_STRING), formats[i].from);
        gst_value_list_append_and_take_value(&names, &name);
    }
    gst_structure_take_value(structure, "format", &names);
}

void repacker_clear(struct repacker *repacker)
{
    g_clear_pointer(&repacker->converter, gst_video_converter_free);
    gst_clear_buffer(&repacker->buffer);
}

static GstStructure *exact_settings(void)
{
    return gst_structure_new("settings", GST_VIDEO_CONVERTER_OPT_CHROMA_MODE,
                             GST_TYPE_VIDEO_CHROMA_MODE, GST_VIDEO_CHROMA_MODE_NONE,
                             GST_VIDEO_CONVERTER_OPT_MATRIX_MODE, GST_TYPE_VIDEO_MATRIX_MODE,
                             GST_VIDEO_MATRIX_MODE_NONE, GST_VIDEO_CONVERTER_OPT_DITHER_METHOD,
                             GST_TYPE_VIDEO_DITHER_METHOD, GST_VIDEO_DITHER_NONE, NULL);
}

GstCaps *repacker_set_caps(struct repacker *repacker, GstCaps *caps)
{
    const char *name = gst_structure_get_string(gst_caps_get_structure(caps, 0), "format");
    GstCaps *result = gst_caps_copy(caps);

    repacker_clear(repacker);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_strcmp0(name, formats[i].from) != 0)
            continue;
        gst_caps_set_simple(result, "format", G_TYPE_STRING, formats[i].to, NULL);
        if (gst_video_info_from_caps(&repacker->from, caps) &&
            gst_video_info_from_caps(&repacker->to, result))
            repacker->converter =
                gst_video_converter_new(&repacker->from, &repacker->to, exact_settings());
        if (!repacker->converter)
            gst_caps_replace(&result, caps);
    }
    return result;
}

GstBuffer *repacker_run(struct repacker *repacker, GstBuffer *buffer)
{
    GstVideoFrame from, to;

    if (!repacker->converter)
        return buffer;
    if (!repacker->buffer)
        repacker->buffer = gst_buffer_new_allocate(NULL, repacker->to.size, NULL);
    if (!gst_video_frame_map(&from, &repacker->from, buffer, GST_MAP_READ))
        return NULL;

    gboolean is_mapped = gst_video_frame_map(&to, &repacker->to, repacker->buffer, GST_MAP_WRITE);
    if (is_mapped) {
        to.flags = from.flags; /* which say what rows share their chroma */
        gst_video_converter_frame(repacker->converter, &from, &to);
        gst_video_frame_unmap(&to);
    }
    gst_video_frame_unmap(&from);
    return is_mapped ? repacker->buffer : NULL;
}
