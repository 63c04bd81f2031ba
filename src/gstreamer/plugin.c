/* Registers gpuringsink and gpuringsrc. */
#include "annotations.h"
#include "elements.h"

static gboolean register_elements(GstPlugin *plugin)
{
    annotations_register();
    return gst_element_register(plugin, "gpuringsink", GST_RANK_NONE,
                                gst_gpuring_sink_get_type()) &&
           gst_element_register(plugin, "gpuringsrc", GST_RANK_NONE, gst_gpuring_src_get_type());
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpuring,
                  "Shares video with other processes through GPU memory", register_elements,
                  PACKAGE_VERSION, GST_LICENSE_UNKNOWN, PACKAGE_NAME, "Unknown package origin")
