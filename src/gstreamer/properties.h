/* Properties that are plain fields of an element, so that each is declared in one line. */
#ifndef GST_GPURING_PROPERTIES_H
#define GST_GPURING_PROPERTIES_H

#include <gst/gst.h>

/* The streaming thread reads the fields with no lock, so they change only while it is stopped. */
#define PROPERTY_FLAGS                                                                             \
    (G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)

/* Installs a string, boolean, uint, uint64 or enum property, kept offset bytes into the element. */
void properties_add(GObjectClass *class, size_t offset, GParamSpec *spec);

#endif
