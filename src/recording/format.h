/* The names by which a recording's packets are known inside MCAP. See doc/recording.md. */
#ifndef RECORDING_FORMAT_H
#define RECORDING_FORMAT_H

#define PROFILE "ros2"
#define LIBRARY_PREFIX "gpuring "   /* in the header, before the version */
#define SERIES_MARK " series file " /* after it, and then the file's number */
#define PACKET_SCHEMA_NAME "gpuring_msgs/msg/Packet"
#define IMAGE_SCHEMA_NAME "sensor_msgs/msg/Image"
#define VIDEO_SCHEMA_NAME "foxglove_msgs/msg/CompressedVideo"
#define JPEG_SCHEMA_NAME "foxglove_msgs/msg/CompressedImage"
#define OWN_VIDEO_SCHEMA_NAME "gpuring_msgs/msg/Video"
#define MESSAGE_ENCODING "cdr"

/* Keys of a channel's metadata. */
#define KEY_RING "gpuring.ring"
#define KEY_SLOT_SIZE "gpuring.slot_size"
#define KEY_SLOTS "gpuring.slots"
#define KEY_METADATA_SIZE "gpuring.metadata_size"
#define KEY_MEMORY "gpuring.memory"
#define KEY_KEYS "gpuring.keys" /* "true" if its packets are key frames of video */

#endif
