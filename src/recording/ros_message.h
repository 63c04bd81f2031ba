/* Parses the messages that hold pictures, as ROS 2, ROS 1 and Foxglove store them. */
#ifndef RECORDING_ROS_MESSAGE_H
#define RECORDING_ROS_MESSAGE_H

#include "carry/bytes.h"

enum serialization { SERIAL_UNKNOWN, SERIAL_CDR, SERIAL_ROS1, SERIAL_PROTOBUF };

/* CONTENT_VIDEO is our own message, for streams that Foxglove's does not allow. */
enum message_content { CONTENT_PACKET, CONTENT_RAW, CONTENT_COMPRESSED, CONTENT_VIDEO };

struct message_type {
    const char *package, *name;
    enum message_content content;
    /* A letter for each field: in their order, and by protobuf's numbers. */
    const char *fields, *numbered_fields;
};

/* How a channel's messages are read. */
struct message_format {
    const struct message_type *type; /* or NULL if they cannot be */
    enum serialization serialization;
};

/* The fields of any such message. Those that its type lacks are zero. */
struct ros_image {
    int64_t stamp_ns;
    struct slice frame_id, encoding; /* which is the format of a compressed one */
    uint32_t height, width, step;
    bool is_big_endian;
    uint64_t late_ns; /* as in struct video_fields */
    struct slice data;
};

struct message_format ros_find_format(const char *name, struct slice serialization);

/* Whether a user would expect frames from a type, by its name. */
bool ros_suggests_pictures(const char *type);

bool ros_parse(struct message_format format, struct slice message, struct ros_image *image);

#endif
