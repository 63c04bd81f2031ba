/* Translates between GStreamer's caps and buffers and a ring's image descriptions. */
#ifndef GST_GPURING_VIDEO_H
#define GST_GPURING_VIDEO_H

#include <gpuring.h>
#include <gst/video/video.h>

/* What fixed caps say about each buffer. */
struct video {
    struct gpuring_desc packed;  /* the image in a slot */
    struct gpuring_image layout; /* the image in a buffer with no GstVideoMeta */
    gsize buffer_size;
    gboolean mixed; /* only buffers flagged as interlaced are */
};

/* Adds a pad for every kind of video that both GStreamer and a ring can describe. */
void video_add_pad_template(GstElementClass *class, const char *name, GstPadDirection direction);

gboolean video_from_caps(struct video *video, const GstCaps *caps);

/* NULL if GStreamer cannot describe the image. */
GstCaps *video_caps_for(const struct gpuring_image *image);

/* Where the planes lie in one buffer. */
struct gpuring_image video_buffer_layout(const struct video *video, GstBuffer *buffer);

/* The field order of one buffer, which caps may leave to its flags. */
enum gpuring_interlace video_buffer_interlace(const struct video *video, const GstBuffer *buffer);

#endif
