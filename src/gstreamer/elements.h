/* The plugin's two elements. */
#ifndef GST_GPURING_ELEMENTS_H
#define GST_GPURING_ELEMENTS_H

#include <gst/base/gstbasesink.h>
#include <gst/base/gstpushsrc.h>

G_DECLARE_FINAL_TYPE(GstGpuringSink, gst_gpuring_sink, GST, GPURING_SINK, GstBaseSink)
G_DECLARE_FINAL_TYPE(GstGpuringSrc, gst_gpuring_src, GST, GPURING_SRC, GstPushSrc)

#endif
