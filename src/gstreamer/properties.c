#include "properties.h"

/* A property's id is the offset of its field. */

static gboolean is_stopped(GObject *element)
{
    GST_OBJECT_LOCK(element);
    gboolean stopped =
        GST_STATE(element) <= GST_STATE_READY && GST_STATE_NEXT(element) <= GST_STATE_READY;
    GST_OBJECT_UNLOCK(element);
    return stopped;
}

static void set_property(GObject *element, guint offset, const GValue *value, GParamSpec *spec)
{
    void *field = G_STRUCT_MEMBER_P(element, offset);

    if (!is_stopped(element)) {
        g_warning("%s: \"%s\" can change only in the NULL or READY state", GST_OBJECT_NAME(element),
                  spec->name);
    } else if (G_VALUE_HOLDS_STRING(value)) {
        /* The element's data list frees the old string, and the last. */
        *(char **)field = g_value_dup_string(value);
        g_object_set_data_full(element, spec->name, *(char **)field, g_free);
    } else if (G_VALUE_HOLDS_BOOLEAN(value)) {
        *(gboolean *)field = g_value_get_boolean(value);
    } else if (G_VALUE_HOLDS_UINT(value)) {
        *(guint *)field = g_value_get_uint(value);
    } else if (G_VALUE_HOLDS_UINT64(value)) {
        *(guint64 *)field = g_value_get_uint64(value);
    } else {
        *(gint *)field = g_value_get_enum(value);
    }
}

static void get_property(GObject *element, guint offset, GValue *value,
                         GParamSpec *spec G_GNUC_UNUSED)
{
    void *field = G_STRUCT_MEMBER_P(element, offset);

    if (G_VALUE_HOLDS_STRING(value))
        g_value_set_string(value, *(char **)field);
    else if (G_VALUE_HOLDS_BOOLEAN(value))
        g_value_set_boolean(value, *(gboolean *)field);
    else if (G_VALUE_HOLDS_UINT(value))
        g_value_set_uint(value, *(guint *)field);
    else if (G_VALUE_HOLDS_UINT64(value))
        g_value_set_uint64(value, *(guint64 *)field);
    else
        g_value_set_enum(value, *(gint *)field);
}

void properties_add(GObjectClass *class, size_t offset, GParamSpec *spec)
{
    class->set_property = set_property;
    class->get_property = get_property;
    g_object_class_install_property(class, offset, spec);
}
