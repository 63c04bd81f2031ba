/* Chooses gpuringsrc's caps, among the ways to describe an image, by what downstream takes. */
#ifndef GST_GPURING_CHOOSE_CAPS_H
#define GST_GPURING_CHOOSE_CAPS_H

#include <gpuring.h>
#include <gst/gst.h>

/* Whether downstream names CUDA memory, rather than taking anything. */
gboolean choose_caps_wants_gpu(GstPad *pad);

/* Gives NULL if GStreamer cannot describe the image. If downstream takes none of the caps, it gives
 * the plainest. on_gpu makes CUDA memory the first choice. mixed says that the stream has had
 * an interlaced frame. */
GstCaps *choose_caps(GstPad *pad, const struct gpuring_image *image, gboolean on_gpu,
                     gboolean mixed);

#endif
