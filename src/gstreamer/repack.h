/* Formats that rings lack, but whose samples one of theirs has in another order, such as BGRx and
 * NV21. The sink reorders them on the CPU, and changes no value. */
#ifndef GST_GPURING_REPACK_H
#define GST_GPURING_REPACK_H

#include <gst/video/video.h>

/* Zero it first. */
struct repacker {
    GstVideoConverter *converter; /* or NULL for a format that rings have */
    GstVideoInfo from, to;
    GstBuffer *buffer;
};

/* Makes a structure of raw video name just these formats. */
void repack_list_formats(GstStructure *structure);

/* Gives the caps of what repacker_run() will give. */
GstCaps *repacker_set_caps(struct repacker *repacker, GstCaps *caps);
void repacker_clear(struct repacker *repacker);

/* Gives the buffer itself, or one that has only its pixels and lasts until the next call. Gives
 * NULL if it cannot be mapped. */
GstBuffer *repacker_run(struct repacker *repacker, GstBuffer *buffer);

#endif
