/* A codec's use of the GPU. Whenever the stream's format changes, it takes Vulkan if it can, then
 * CUDA, and then the CPU. */
#ifndef MEDIA_FFMPEG_HARDWARE_H
#define MEDIA_FFMPEG_HARDWARE_H

#include "media/ffmpeg/nvdec.h"
#include "media/ffmpeg/vulkan.h"
#include "media/source_spec.h"

/* Set the first three fields, and zero the rest. It must not move while a codec uses it. */
struct hardware {
    struct media_context *context;
    const struct gpu *gpu;
    enum decode_choice choice;

    bool is_attached;
    bool has_decoded;     /* set by the caller, once a frame has come */
    bool has_met_fields;  /* which Vulkan is then spared */
    struct text refusal;  /* why the GPU does not decode the present pictures, or empty */
    struct text why_cuda; /* likewise for Vulkan, in a process that has it */

    struct nvdec nvdec;
    struct vulkan_decoder *vulkan;
    AVFrame *in_use; /* keeps a surface from being reused until its copy has run */
};

/* Whether what the GPU cannot decode fails, and is not left to the CPU. */
static inline bool hardware_is_required(const struct hardware *hardware)
{
    return hardware->choice >= DECODE_GPU;
}

/* Prepares a codec context, and gives the codec to open it with, or NULL and a refusal. The stream
 * may still be refused later, at its first picture and whenever its format changes. */
const AVCodec *hardware_attach(struct hardware *hardware, AVCodecContext *codec);

/* Frees the codec context too, which may be NULL. The refusal stays. */
void hardware_close(struct hardware *hardware, AVCodecContext **codec);

/* Waits for the last copy, and lets its surface go. Call it before any use of the codec. */
enum media_result hardware_settle(struct hardware *hardware);

/* After a packet: whether the codec must be attached afresh, and be given that packet again. */
bool hardware_must_restart(struct hardware *hardware);

/* After an error from the codec: fails if the cause is the GPU, and not the data. */
enum media_result hardware_check(struct hardware *hardware);

/* Gives an enum gpuring_decoder_api, or 0 for a frame that the CPU has decoded. */
uint32_t hardware_api_of(const AVFrame *frame);

/* Moves such a frame's pixels to a picture on the GPU. The frame then only describes them. */
enum media_result hardware_take(struct hardware *hardware, AVFrame *frame, struct picture *picture);

#endif
