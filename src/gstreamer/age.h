/* How old frames are when a live gpuringsrc gets them, and so what latency it must report. */
#ifndef GST_GPURING_AGE_H
#define GST_GPURING_AGE_H

#include <gpuring.h>
#include <gst/gst.h>

/* Starts as zeroes. */
struct age {
    GstClockTime latency; /* that the ages call for */

    uint32_t producer;
    gint64 skew_ns; /* our clock minus that producer's */

    guint late; /* frames in a row that were older than the latency */
    GstClockTime youngest_late;

    gint64 window_start_ns;
    GstClockTime oldest_in_window;
};

/* The time since a frame was published. The source joined at join_time_ns. */
GstClockTime age_of(struct age *age, const struct gpuring_frame *frame, gint64 join_time_ns);

/* Lets the latency follow a frame's age. waited says that the source was waiting for the frame. */
void age_record(struct age *age, GstClockTime frame_age, gboolean waited);

#endif
