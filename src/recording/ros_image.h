/* Between a frame's parts and raw ROS images, and the writing of those in CDR. */
#ifndef RECORDING_ROS_IMAGE_H
#define RECORDING_ROS_IMAGE_H

#include "carry/packet.h"
#include "recording/ros_message.h"

extern const char ros_image_schema[], ros_compressed_schema[], ros_own_video_schema[];

/* If ROS has an encoding for a part, marks its planes as omitted and describes the message whose
 * data they are. Only the stamp and the frame_id are left to fill in. */
bool ros_image_from_part(struct packet_part *part, struct ros_image *image);

/* The format that has the same bytes as an encoding, or 0. */
uint32_t ros_image_format(struct slice name);

/* Makes a part of a message from elsewhere, and puts its samples in the ring's order: in place, or
 * else in room. Gives 0, -ENOTSUP for an encoding that rings lack, -EINVAL if its sizes disagree,
 * or -ENOMEM. */
int ros_image_to_part(const struct ros_image *image, struct packet_part *part, struct buffer *room);

/* These replace the contents of out with all of a message that comes before its array's bytes. */
void ros_put_image_head(struct buffer *out, const struct ros_image *image);
void ros_put_bytes_head(struct buffer *out, uint32_t size);

/* For a compressed message, whose format comes after its array. Gives where the array goes. */
size_t ros_put_compressed(struct buffer *out, const struct ros_image *image, bool has_lateness);

#endif
