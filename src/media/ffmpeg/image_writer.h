/* Writes a picture as PNG or JPEG. */
#ifndef MEDIA_FFMPEG_IMAGE_WRITER_H
#define MEDIA_FFMPEG_IMAGE_WRITER_H

#include "media/output.h"

enum media_result image_write(struct output *output, const struct picture *picture);

#endif
