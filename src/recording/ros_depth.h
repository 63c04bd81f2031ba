/* The compressedDepth transport: a header, and then 16-bit samples as PNG or RVL. */
#ifndef RECORDING_ROS_DEPTH_H
#define RECORDING_ROS_DEPTH_H

#include "recording/ros_message.h"

struct depth_coding {
    bool is_rvl;
    bool is_inverse; /* a sample s stands for scale / (s - offset) metres, and 0 for no reading */
    float scale, offset;
};

/* If the message is of this kind, takes the header off its data. */
bool depth_take_header(struct ros_image *message, struct depth_coding *coding);

/* These turn an image into a raw one, whose data lie in out. They give NULL, or why they cannot. */
const char *depth_decode_rvl(struct ros_image *image, uint64_t max_pixels, struct buffer *out);
const char *depth_to_metres(struct ros_image *image, const struct depth_coding *coding,
                            struct buffer *out);

#endif
