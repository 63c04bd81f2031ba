#include "parts.h"

static struct gpuring_part *part_at(const GArray *parts, guint index)
{
    return &g_array_index(parts, struct gpuring_part, index);
}

static void clear_part(void *part)
{
    g_free(((struct gpuring_part *)part)->data);
}

int parts_copy_out(struct gpuring *ring, const struct gpuring_frame *frame, GArray **parts)
{
    int result = 0;

    if (frame->parts == 0)
        return 0;
    *parts = g_array_sized_new(FALSE, FALSE, sizeof(struct gpuring_part), frame->parts);
    g_array_set_clear_func(*parts, clear_part);
    for (uint32_t index = 0; index < frame->parts && result == 0; index++) {
        struct gpuring_part part = {.struct_size = sizeof part};

        result = gpuring_get_part(frame, index, &part);
        const void *in_slot = part.data;
        part.data = index > 0 ? g_malloc(part.used) : NULL;
        if (part.data)
            result = gpuring_buffer_copy(ring, part.data, in_slot, part.used, GPURING_NO_STREAM);
        g_array_append_val(*parts, part);
    }
    return result;
}

void parts_to_fields(GArray *parts, GstStructure *fields)
{
    if (parts)
        gst_structure_set(fields, "parts", G_TYPE_ARRAY, parts, NULL);
}

const GArray *parts_from_fields(const GstStructure *fields)
{
    const GValue *value = fields ? gst_structure_get_value(fields, "parts") : NULL;
    GArray *parts = G_VALUE_HOLDS(value, G_TYPE_ARRAY) ? g_value_get_boxed(value) : NULL;

    return parts && parts->len && g_array_get_element_size(parts) == sizeof(struct gpuring_part)
               ? parts
               : NULL;
}

uint64_t parts_frame_size(const GArray *parts, const struct gpuring_desc *image)
{
    uint64_t size = gpuring_desc_size(image);

    for (guint index = 1; parts && index < parts->len; index++)
        size = GST_ROUND_UP_N(size, (uint64_t)GPURING_PART_ALIGN) + part_at(parts, index)->used;
    return size;
}

int parts_copy_in(struct gpuring *ring, struct gpuring_frame *frame,
                  const struct gpuring_desc *image, const GArray *parts)
{
    const char *name = parts ? part_at(parts, 0)->name : "";
    int result = *name ? gpuring_add_part(frame, name, image, NULL) : 0;

    frame->desc = *image;
    for (guint index = 1; parts && index < parts->len && result == 0; index++) {
        const struct gpuring_part *part = part_at(parts, index);
        struct gpuring_part added = {.struct_size = sizeof added};

        result = gpuring_add_part(frame, part->name, &part->desc, &added);
        if (result == 0 && part->data)
            result = gpuring_buffer_copy(ring, added.data, part->data, MIN(added.used, part->used),
                                         GPURING_NO_STREAM);
    }
    return result;
}
