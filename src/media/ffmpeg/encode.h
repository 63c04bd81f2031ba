/* Writes a picture as PNG or JPEG. */
#ifndef MEDIA_FFMPEG_ENCODE_H
#define MEDIA_FFMPEG_ENCODE_H

#include "media/ffmpeg_module.h"

enum media_result encode_image(struct media_context *context, const struct picture *picture,
                               enum image_type type, uint8_t **bytes, size_t *size);

#endif
