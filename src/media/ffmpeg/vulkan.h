/* Decodes on the same engines as NVDEC, through libavcodec's "vulkan" acceleration. That runs no
 * kernel, so it takes no turn on the GPU from any other process. Without Vulkan's headers or FFmpeg
 * 7.1, no_vulkan.c stands in. */
#ifndef MEDIA_FFMPEG_VULKAN_H
#define MEDIA_FFMPEG_VULKAN_H

#include "media/ffmpeg/compat.h"
#include "media/gpu.h"
#include "media/text.h"

struct vulkan_decoder;

/* As start_vulkan in struct ffmpeg_module. */
enum media_result vulkan_start(struct media_context *context, const struct gpu *gpu,
                               struct text *codecs);

/* Gives why it cannot be opened, or no text. Close it after the codec; it may be NULL. */
struct text vulkan_open(struct media_context *context, const struct gpu *gpu, enum AVCodecID id,
                        struct vulkan_decoder **result);
void vulkan_close(struct vulkan_decoder *decoder);

/* Says whose codec this thread is about to call. decoder may be NULL. */
void vulkan_enter(struct vulkan_decoder *decoder);

/* For a codec that is choosing its format. It gives none if it cannot decode that. */
void vulkan_give_surfaces(struct vulkan_decoder *decoder, AVCodecContext *codec);

/* Whether it has refused a packet because the stream may be interlaced. */
bool vulkan_has_met_fields(const struct vulkan_decoder *decoder);

/* Fails if the device is lost. */
enum media_result vulkan_check(struct media_context *context, const struct vulkan_decoder *decoder);

/* Points a picture at the visible part of a surface, which must stay while the picture is used. */
void vulkan_lend(struct vulkan_decoder *decoder, const AVFrame *surface, struct picture *picture);

#endif
