#include "watch.h"

/* The bus of an inner bin passes its messages up, and signals none. */
static GstBus *outermost_bus(GstElement *element)
{
    GstObject *top = gst_object_ref(element);

    for (GstObject *parent; (parent = gst_object_get_parent(top)); top = parent)
        gst_object_unref(top);
    GstBus *bus = gst_element_get_bus(GST_ELEMENT(top));
    gst_object_unref(top);
    return bus;
}

void watch_start(struct watch *watch, GstElement *element, void (*on_error)(GstElement *))
{
    watch_stop(watch);
    watch->bus = outermost_bus(element);
    if (!watch->bus)
        return;
    gst_bus_enable_sync_message_emission(watch->bus);
    watch->handler = g_signal_connect_object(watch->bus, "sync-message::error",
                                             G_CALLBACK(on_error), element, G_CONNECT_SWAPPED);
}

void watch_stop(struct watch *watch)
{
    if (!watch->bus)
        return;
    g_signal_handler_disconnect(watch->bus, watch->handler);
    gst_bus_disable_sync_message_emission(watch->bus);
    gst_clear_object(&watch->bus);
}
