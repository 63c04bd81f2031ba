/* How old frames are when a live gpuringsrc gets them, and so what latency it must report. */
#ifndef GST_GPURING_AGE_H
#define GST_GPURING_AGE_H

#include <gpuring.h>
#include <gst/gst.h>

/* Starts as zeroes. */
struct age {
    GstClockTime latency; /* that the ages call for */

    guint late; /* frames in a row that were older than the latency */
    GstClockTime youngest_late;

    gint64 window_start_ns;
    GstClockTime oldest_in_window;
};

/* The time since a frame was published. */
GstClockTime age_of(const struct gpuring_frame *frame);

/* Lets the latency follow a frame's age. waited says that the source was waiting for the frame. */
void age_record(struct age *age, GstClockTime frame_age, gboolean waited);

#endif
