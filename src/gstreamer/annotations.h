/* Carries what a frame says of itself through a pipeline: its number, metadata and capture time in
 * a GstCustomMeta, its damage mark in a buffer flag, and its orientation in a tag. */
#ifndef GST_GPURING_ANNOTATIONS_H
#define GST_GPURING_ANNOTATIONS_H

#include <gpuring.h>
#include <gst/gst.h>

void annotations_register(void);

/* Gives the meta's fields, for more to be added. */
GstStructure *annotations_to_buffer(const struct gpuring_frame *frame, GstBuffer *buffer);

/* The fields of a buffer's meta, or NULL. */
const GstStructure *annotations_fields(GstBuffer *buffer);

/* Leaves alone the fields that the buffer lacks. Gives the size of metadata that did not fit, and
 * so was left out, or 0. */
gsize annotations_to_frame(GstBuffer *buffer, struct gpuring_frame *frame);

GstEvent *annotations_orientation_event(enum gpuring_orientation orientation);

/* Updates orientation from an event that reaches a sink. */
void annotations_read_orientation(GstEvent *event, enum gpuring_orientation *orientation);

#endif
