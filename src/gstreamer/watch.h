/* Notices the errors of an element's pipeline. No event says that a stream was cut short: a source
 * that stops for an error sends EOS, as it does at the end. */
#ifndef GST_GPURING_WATCH_H
#define GST_GPURING_WATCH_H

#include <gst/gst.h>

/* Starts as zeroes. */
struct watch {
    GstBus *bus;
    gulong handler;
};

/* Calls on_error with the element, on the thread that posts each error. */
void watch_start(struct watch *watch, GstElement *element, void (*on_error)(GstElement *));

void watch_stop(struct watch *watch);

#endif
