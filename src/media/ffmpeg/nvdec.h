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
    AVFrame *in_use; /* keeps a surface from being reused until its copy has run */

    bool required;       /* what the GPU cannot decode fails, and is not left to the CPU */
    bool has_decoded;    /* set by the caller, once a frame has come */
    struct text refusal; /* why the GPU does not decode the present pictures, or empty */
};

/* Prepares a codec context, and gives the codec to open it with, or NULL and a refusal. The stream
 * may still be refused later, at its first picture and whenever its format changes. */
const AVCodec *nvdec_attach(struct nvdec *nvdec, struct media_context *context,
                            const struct gpu *gpu, AVCodecContext *codec);

/* Free the codec context first. The refusal stays. */
void nvdec_close(struct nvdec *nvdec, struct media_context *context);

/* Waits for the last copy, and lets its surface go. Call it before decoding more. */
enum media_result nvdec_settle(struct nvdec *nvdec, struct media_context *context);

/* Moves a decoded frame's pixels to a picture on the GPU. The frame then only describes them. */
enum media_result nvdec_take(struct nvdec *nvdec, struct media_context *context, AVFrame *frame,
                             struct picture *picture);

#endif
