/* Where frames come from: the pattern, raw bytes, Y4M, or whatever FFmpeg decodes. */
#ifndef MEDIA_SOURCE_H
#define MEDIA_SOURCE_H

#include "media/ffmpeg_module.h"
#include "media/input.h"
#include "media/picture.h"
#include "media/source_spec.h"
#include "media/text.h"
#include "media/y4m.h"

struct source {
    /* The frame that source_next() found. Its bytes are the caller's to set. */
    struct picture picture;
    uint64_t number;
    int64_t time_ns;
    enum gpuring_decoder decoded_by;
    bool on_gpu;             /* it lies on spec.gpu, for source_copy_to_slot() */
    uint64_t missed;         /* frames lost just before it; number has jumped over them */
    bool damaged;            /* this and the next two as in struct gpuring_frame */
    int64_t capture_time_ns; /* only for a live source */
    uint32_t capture_clock;

    /* Whether frames come at their own pace, and are lost unless they are taken in time. It is
     * settled by source_open(). */
    bool live;

    struct media_context *context;
    struct source_spec spec;
    enum { SOURCE_PATTERN, SOURCE_RAW, SOURCE_Y4M, SOURCE_DECODER } kind;
    struct input input;
    struct y4m_reader y4m;
    const struct ffmpeg_module *ffmpeg;
    struct decoder *decoder;
    const char *converted_from; /* the format in the last notice of a conversion */
    uint8_t orientation;        /* of the last frame */
    bool restarted;             /* the next frame is the first of another pass */
    double loop_offset_ns; /* added to the input's own times, so that a loop keeps them rising */
    double next_time_ns;   /* one period after the last frame */

    struct text why_cpu; /* the reason in the last notice */
    struct converter *converter;
    struct picture unconverted; /* its size is 0 unless the converter holds the present frame */
    uint8_t *scratch;           /* for frames that are converted or skipped */
    size_t scratch_size;
};

/* Call source_close() whatever the result. Until then the source must not move, and the context
 * and the spec's path must stay. */
enum media_result source_open(struct source *source, struct media_context *context,
                              const struct source_spec *spec);
void source_close(struct source *source);

/* Describes the next frame, or gives MEDIA_END. */
enum media_result source_next(struct source *source);

/* Each frame is then taken by one of the next three calls. */

/* Writes the frame to picture.bytes, in host memory. One that lies on the GPU is downloaded. */
enum media_result source_read(struct source *source);

/* Queues the copy of a frame that is on_gpu into a reserved slot on that GPU (see gpu_holds()), and
 * sets the slot's desc to the picture's. Whatever the result, publish or cancel on stream, before
 * the next call on this source. */
enum media_result source_copy_to_slot(struct source *source, struct gpuring_frame *frame,
                                      gpuring_stream *stream);

/* Passes over the frame. */
enum media_result source_skip(struct source *source);

#endif
