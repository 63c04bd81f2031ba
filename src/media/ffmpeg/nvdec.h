/* Decodes on NVIDIA's video engines, through libavcodec's "cuda" acceleration. */
#ifndef MEDIA_FFMPEG_NVDEC_H
#define MEDIA_FFMPEG_NVDEC_H

#include "media/ffmpeg/compat.h"
#include "media/gpu.h"
#include "media/text.h"

/* Zero it first. It must not move while a codec uses it. */
struct nvdec {
    struct gpu_queue queue;
    AVBufferRef *device;
};

/* Gives why it cannot be opened, or no text. It may be open already. Close it whatever the result,
 * after the codec. */
struct text nvdec_open(struct nvdec *nvdec, struct media_context *context, const struct gpu *gpu,
                       enum AVCodecID id);
void nvdec_close(struct nvdec *nvdec);

/* For a codec that is choosing its format. */
bool nvdec_give_surfaces(struct nvdec *nvdec, AVCodecContext *codec);

/* Points a picture at the visible part of a surface. NV16 becomes NV12, by leaving out every
 * other row of chroma. */
void nvdec_lend(struct nvdec *nvdec, const AVFrame *surface, struct picture *picture);

#endif
