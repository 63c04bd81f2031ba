/* Gives gpuringsrc's buffers their times. */
#ifndef GST_GPURING_TIMELINE_H
#define GST_GPURING_TIMELINE_H

#include <gpuring.h>
#include <gst/base/gstbasesrc.h>

/* Starts as zeroes. */
struct timeline {
    gboolean unbroken; /* clear it when the next frame starts another stream */
    uint32_t producer;
    GstClockTime step;        /* the duration that times are counted in; 0 for the source's own */
    GstClockTime start, last; /* on the source's clock */
    GstClockTime base, end;   /* running times: of start, and of the last frame's end */
};

/* How long a frame lasts, or GST_CLOCK_TIME_NONE. */
GstClockTime timeline_duration(const struct gpuring_image *image);

/* Sets the times, offsets and DISCONT flag of frame's buffer. Call it from create(). Only a live
 * source uses age, which is the time since the frame was published. */
void timeline_stamp(struct timeline *timeline, GstBaseSrc *src, const struct gpuring_frame *frame,
                    GstClockTime age, GstBuffer *buffer);

#endif
