/* Converts pictures that come from no decoder. */
#ifndef MEDIA_FFMPEG_CONVERT_H
#define MEDIA_FFMPEG_CONVERT_H

#include "media/ffmpeg_module.h"

enum media_result converter_run(struct converter **converter, struct media_context *context,
                                const struct picture *source, uint32_t format,
                                struct picture *result);
void converter_read(const struct converter *converter, const struct picture *picture);
void converter_free(struct converter *converter);

#endif
