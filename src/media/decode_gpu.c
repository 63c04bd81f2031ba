#include "media/decode_gpu.h"

#include "media/ffmpeg_module.h"

#include <string.h>

enum media_result decode_gpu_open_vulkan(struct media_context *context, const char *name,
                                         struct gpu **gpu, struct text *codecs)
{
    struct ffmpeg_problem problem;

    if (gpu_open_for_vulkan(context, name, gpu))
        return MEDIA_ERROR;

    const struct ffmpeg_module *ffmpeg = ffmpeg_module_load(&problem);
    enum media_result result = ffmpeg ? ffmpeg->start_vulkan(context, *gpu, codecs)
                                      : media_fail(context, "%s", problem.text);
    if (result) {
        gpu_close(*gpu);
        *gpu = NULL;
    }
    return result;
}

static enum media_result insist_in_vain(struct media_context *context, const char *way)
{
    char why[sizeof context->message];

    memcpy(why, context->message, sizeof why);
    return media_fail(context, "cannot decode %s: %s; --decode auto takes what there is", way, why);
}

enum media_result decode_gpu_open(struct media_context *context, enum decode_choice choice,
                                  const char *name, struct gpu **gpu)
{
    char why_cuda[sizeof context->message];
    struct text codecs;

    *gpu = NULL;
    if (choice == DECODE_CPU)
        return MEDIA_OK;
    if (choice == DECODE_CUDA)
        return gpu_open(context, name, gpu) ? insist_in_vain(context, "through CUDA") : MEDIA_OK;
    if (!decode_gpu_open_vulkan(context, name, gpu, &codecs))
        return MEDIA_OK;
    if (choice == DECODE_VULKAN)
        return insist_in_vain(context, "through Vulkan");
    memcpy(why_cuda, context->message, sizeof why_cuda);
    if (!gpu_open(context, name, gpu))
        media_say(context, MEDIA_EVENT,
                  "decoding through CUDA, which takes GPU time from other processes: %s", why_cuda);
    else if (choice == DECODE_AUTO)
        media_say(context, MEDIA_EVENT, "decoding on the CPU: %s", context->message);
    else
        return insist_in_vain(context, "on the GPU");
    return MEDIA_OK;
}
