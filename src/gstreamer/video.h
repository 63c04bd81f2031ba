/* Translates between GStreamer's caps and buffers and a ring's image descriptions. */
#ifndef GST_GPURING_VIDEO_H
#define GST_GPURING_VIDEO_H

#include <gpuring.h>
#include <gst/video/video.h>

/* What fixed caps say about each buffer. */
struct video {
    struct gpuring_desc packed; /* the image in a slot */
    GstVideoInfo info;          /* the image in a buffer with no GstVideoMeta */
    gboolean bayer;             /* which info describes as gray */
    gboolean on_gpu;            /* buffers are CUDA memory */
    gboolean mixed;             /* only buffers flagged as interlaced are */
};

/* Adds a pad for every kind of video that both GStreamer and a ring can describe. A sink
 * also takes those of repack.h. */
void video_add_pad_template(GstElementClass *class, const char *name, GstPadDirection direction);

/* Those of the caps that name CUDA memory, or another kind. */
GstCaps *video_caps_in_memory(const GstCaps *caps, gboolean on_gpu);

gboolean video_from_caps(struct video *video, const GstCaps *caps);

/* Caps for system or CUDA memory, or NULL if GStreamer cannot describe the image so. mixed leaves
 * the field order to each buffer's flags. */
GstCaps *video_caps_for(const struct gpuring_image *image, gboolean on_gpu, gboolean mixed);

/* Gives info the planes of an image in a slot, and the size of its whole rows. It fails for odd
 * sizes, where elements touch more than the picture. */
gboolean video_lay_out(GstVideoInfo *info, const struct gpuring_image *image);

/* As video_lay_out(), with the planes that gpuringsink gives info's format and size. */
gboolean video_pack(GstVideoInfo *info);

/* Where the planes lie in one buffer. */
struct gpuring_image video_buffer_layout(const struct video *video, GstBuffer *buffer);

/* The field order of one buffer, which caps may leave to its flags. */
enum gpuring_interlace video_buffer_interlace(const struct video *video, const GstBuffer *buffer);

void video_flag_interlace(GstBuffer *buffer, enum gpuring_interlace interlace);

#endif
