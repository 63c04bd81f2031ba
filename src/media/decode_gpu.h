/* Chooses how a process decodes: through Vulkan, else through CUDA, else on the CPU. */
#ifndef MEDIA_DECODE_GPU_H
#define MEDIA_DECODE_GPU_H

#include "media/gpu.h"
#include "media/source_spec.h"
#include "media/text.h"

/* Opens the gpu for a source_spec, and gives a notice if it falls back. It may leave NULL. */
enum media_result decode_gpu_open(struct media_context *context, enum decode_choice choice,
                                  const char *name, struct gpu **gpu);

/* Only the first choice. It also gives the codecs that Vulkan decodes. */
enum media_result decode_gpu_open_vulkan(struct media_context *context, const char *name,
                                         struct gpu **gpu, struct text *codecs);

#endif
