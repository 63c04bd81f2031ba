/* Where the frames lie in a message of video. A driver may publish whatever its encoder gives at a
 * time: parameter sets alone, or several frames. */
#ifndef RECORDING_VIDEO_FRAMES_H
#define RECORDING_VIDEO_FRAMES_H

#include "carry/bytes.h"

/* The size of the first frame, with the headers before it; or 0 if there are only headers. What it
 * does not understand is one frame. The codec is named as in struct codec. */
size_t video_first_frame(const char *codec, struct slice data);

#endif
