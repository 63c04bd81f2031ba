#include "annotations.h"

#include <string.h>

#define META "GstGpuringMeta"

static const char *const orientations[] = {
    [GPURING_UPRIGHT] = "rotate-0",          [GPURING_FLIP_LEFT_RIGHT] = "flip-rotate-0",
    [GPURING_ROTATE_180] = "rotate-180",     [GPURING_FLIP_TOP_BOTTOM] = "flip-rotate-180",
    [GPURING_TRANSPOSE] = "flip-rotate-270", [GPURING_ROTATE_90] = "rotate-90",
    [GPURING_TRANSVERSE] = "flip-rotate-90", [GPURING_ROTATE_270] = "rotate-270",
};

void annotations_register(void)
{
    /* Filters copy a meta with no tags, whatever they do to the picture. */
    static const char *no_tags[] = {NULL};

    gst_meta_register_custom(META, no_tags, NULL, NULL, NULL);
}

GstStructure *annotations_to_buffer(const struct gpuring_frame *frame, GstBuffer *buffer)
{
    GstStructure *fields = gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, META));

    gst_structure_set(fields, "number", G_TYPE_UINT64, frame->source_number, NULL);
    if (frame->metadata_used > 0) {
        GBytes *metadata = g_bytes_new(frame->metadata, frame->metadata_used);

        gst_structure_set(fields, "metadata", G_TYPE_BYTES, metadata, NULL);
        g_bytes_unref(metadata);
    }
    if (frame->capture_clock != GPURING_CLOCK_NONE)
        gst_structure_set(fields, "capture-time", G_TYPE_INT64, frame->capture_time_ns,
                          "capture-clock", G_TYPE_UINT, frame->capture_clock, NULL);
    if (frame->damaged)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_CORRUPTED);
    return fields;
}

const GstStructure *annotations_fields(GstBuffer *buffer)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, META);

    return meta ? gst_custom_meta_get_structure(meta) : NULL;
}

gsize annotations_to_frame(GstBuffer *buffer, struct gpuring_frame *frame)
{
    const GstStructure *fields = annotations_fields(buffer);
    gsize size = 0;

    frame->damaged = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_CORRUPTED);
    if (!fields)
        return 0;
    gst_structure_get_uint64(fields, "number", &frame->source_number);
    if (gst_structure_get_int64(fields, "capture-time", &frame->capture_time_ns))
        gst_structure_get_uint(fields, "capture-clock", &frame->capture_clock);

    const GValue *value = gst_structure_get_value(fields, "metadata");
    GBytes *metadata = G_VALUE_HOLDS(value, G_TYPE_BYTES) ? g_value_get_boxed(value) : NULL;
    const void *bytes = metadata ? g_bytes_get_data(metadata, &size) : NULL;
    if (size > frame->metadata_capacity)
        return size;
    if (bytes)
        memcpy(frame->metadata, bytes, size);
    frame->metadata_used = size;
    return 0;
}

GstEvent *annotations_orientation_event(enum gpuring_orientation orientation)
{
    /* A tag cannot be withdrawn. */
    if (orientation >= G_N_ELEMENTS(orientations) || !orientations[orientation])
        orientation = GPURING_UPRIGHT;
    return gst_event_new_tag(
        gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, orientations[orientation], NULL));
}

void annotations_read_orientation(GstEvent *event, enum gpuring_orientation *orientation)
{
    const char *name;
    GstTagList *tags;

    if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START)
        *orientation = GPURING_ORIENTATION_UNKNOWN;
    if (GST_EVENT_TYPE(event) != GST_EVENT_TAG)
        return;
    gst_event_parse_tag(event, &tags);
    if (!gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &name))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(orientations); i++)
        if (g_strcmp0(orientations[i], name) == 0)
            *orientation = i;
}
