/* No decoder opens, so the calls that need one are never made. */
#include "media/ffmpeg/vulkan.h"

#define REASON "gpuring was built without Vulkan, which needs FFmpeg 7.1 and libvulkan-dev"

enum media_result vulkan_start(struct media_context *context, const struct gpu *gpu,
                               struct text *codecs)
{
    (void)gpu, (void)codecs;
    return media_fail(context, REASON);
}

struct text vulkan_open(struct media_context *context, const struct gpu *gpu, enum AVCodecID id,
                        struct vulkan_decoder **result)
{
    (void)context, (void)gpu, (void)id;
    *result = NULL;
    return text_format(REASON);
}

void vulkan_close(struct vulkan_decoder *decoder)
{
    (void)decoder;
}

void vulkan_enter(struct vulkan_decoder *decoder)
{
    (void)decoder;
}

void vulkan_give_surfaces(struct vulkan_decoder *decoder, AVCodecContext *codec)
{
    (void)decoder, (void)codec;
}

bool vulkan_has_met_fields(const struct vulkan_decoder *decoder)
{
    (void)decoder;
    return false;
}

enum media_result vulkan_check(struct media_context *context, const struct vulkan_decoder *decoder)
{
    (void)decoder;
    return media_fail(context, REASON);
}

void vulkan_lend(struct vulkan_decoder *decoder, const AVFrame *surface, struct picture *picture)
{
    (void)decoder, (void)surface, (void)picture;
}
