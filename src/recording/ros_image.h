/* ROS 2 messages in CDR: sensor_msgs/msg/Image, and one that is a single array of bytes. */
#ifndef RECORDING_ROS_IMAGE_H
#define RECORDING_ROS_IMAGE_H

#include "carry/packet.h"

extern const char ros_image_schema[];

struct ros_image {
    int64_t stamp_ns;
    struct slice frame_id, encoding;
    uint32_t height, width, step;
    bool is_big_endian;
    struct slice data;
};

/* If ROS has an encoding for a part, marks its planes as omitted and describes the message whose
 * data they are. Only the stamp and the frame_id are left to fill in. */
bool ros_image_from_part(struct packet_part *part, struct ros_image *image);

/* Makes a part of a message from elsewhere, and puts its samples in little-endian order in place.
 * Gives 0, -ENOTSUP for an encoding that rings lack, or -EINVAL if its sizes disagree. */
int ros_image_to_part(const struct ros_image *image, struct packet_part *part);

/* These replace the contents of out with all of a message that comes before its array's bytes. */
void ros_put_image_head(struct buffer *out, const struct ros_image *image);
void ros_put_bytes_head(struct buffer *out, uint32_t size);

bool ros_parse_image(struct slice message, struct ros_image *image);
bool ros_parse_bytes(struct slice message, struct slice *bytes);

#endif
