/* Carries a frame's parts through a pipeline. The first is the buffer itself. Its name, and copies
 * of the others in system memory, go in a field of the buffer's meta.
 *
 * Parts are an array of struct gpuring_part, or NULL for a frame that has none. */
#ifndef GST_GPURING_PARTS_H
#define GST_GPURING_PARTS_H

#include <gpuring.h>
#include <gst/gst.h>

/* The caller owns parts, whatever the result. */
int parts_copy_out(struct gpuring *ring, const struct gpuring_frame *frame, GArray **parts);

void parts_to_fields(GArray *parts, GstStructure *fields);
const GArray *parts_from_fields(const GstStructure *fields);

/* The bytes of a slot for an image and the other parts. */
uint64_t parts_frame_size(const GArray *parts, const struct gpuring_desc *image);

/* Describes a frame that was just reserved as image, and adds the other parts. */
int parts_copy_in(struct gpuring *ring, struct gpuring_frame *frame,
                  const struct gpuring_desc *image, const GArray *parts);

#endif
