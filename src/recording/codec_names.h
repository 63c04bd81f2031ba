/* Which of FFmpeg's decoders a compressed message needs. */
#ifndef RECORDING_CODEC_NAMES_H
#define RECORDING_CODEC_NAMES_H

#include "recording/ros_message.h"

struct codec {
    const char *name; /* or NULL if it is not known; each codec has one such pointer */
    bool is_video;
};

struct codec codec_of(const struct ros_image *message);

#endif
