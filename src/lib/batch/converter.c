/* The life of a converter, which lasts until its last batch is given back. */
#include "batch/converter.h"

#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/struct_size.h"
#include "frame/format.h"

#define KNOWN_FLAGS                                                                                \
    (GPURING_CONVERT_BGR | GPURING_CONVERT_NHWC | GPURING_CONVERT_ANTIALIAS |                      \
     GPURING_CONVERT_KEEP_FRAMES | GPURING_CONVERT_RAW_LEVELS | GPURING_CONVERT_BOTH_FIELDS)
#define DEFAULT_FILL 114

static int check_options(const struct gpuring_converter_options *options)
{
    if (options->flags & ~KNOWN_FLAGS)
        return gr_fail(EINVAL, "the converter's flags 0x%x are unknown",
                       options->flags & ~KNOWN_FLAGS);
    if (!options->width != !options->height || options->width > GPURING_MAX_SIDE ||
        options->height > GPURING_MAX_SIDE)
        return gr_fail(
            EINVAL,
            "a height of %u and a width of %u are out of range: each is 1 to %d, or both are 0",
            options->height, options->width, GPURING_MAX_SIDE);
    if (options->element != GPURING_FLOAT32 && options->element != GPURING_FLOAT16 &&
        options->element != GPURING_BFLOAT16 && options->element != GPURING_UINT8)
        return gr_fail(EINVAL,
                       "%u is not a type of element: use GPURING_FLOAT32, GPURING_FLOAT16, "
                       "GPURING_BFLOAT16 or "
                       "GPURING_UINT8, and rebuild a program that does",
                       options->element);
    if (options->fit > GPURING_FIT_COVER)
        return gr_fail(EINVAL, "%u is not a way to fit a picture", options->fit);
    if (options->memory > GPURING_MEMORY_HOST)
        return gr_fail(EINVAL, "%u is not a memory kind", options->memory);
    return 0;
}

static int read_options(struct gpuring_converter *converter,
                        const struct gpuring_converter_options *given)
{
    struct gpuring_converter_options *options = &converter->options;
    int error = gr_struct_size_read(options, sizeof *options, given);

    if (!options->element)
        options->element = GPURING_FLOAT32;
    if (!error)
        error = check_options(options);
    if (error)
        return error;
    if (options->scale == 0)
        options->scale = options->element == GPURING_UINT8 ? 255 : 1;
    for (int c = 0; c < 3; c++) {
        float deviation = options->deviation[c] == 0 ? 1 : options->deviation[c];
        if (!__builtin_isfinite(deviation) || !__builtin_isfinite(options->scale / deviation) ||
            !__builtin_isfinite(options->mean[c] / deviation))
            return gr_fail(EINVAL, "the scale, mean and deviation must give finite numbers");
        options->deviation[c] = deviation;
        converter->fill[c] = options->fill ? options->fill[c] : DEFAULT_FILL;
    }
    options->fill = converter->fill;
    return 0;
}

static int start_gpu(struct gpuring_converter *converter)
{
    int error = gr_gpu_find(&converter->gpu, converter->options.gpu);

    if (!error)
        error = gr_context_bind(&converter->gpu);
    if (error)
        return error;
    int entered = gr_context_enter(&converter->gpu);
    error = entered < 0 ? entered : gr_gpu_runner_load(&converter->runner, &converter->gpu);
    gr_context_leave(entered);
    return error;
}

static void unref(struct gpuring_converter *converter)
{
    struct gr_message_copy message;

    if (atomic_fetch_sub(&converter->references, 1) > 1)
        return;
    gr_error_save(&message);
    int state = gr_cancel_disable();
    int entered = gr_converter_enter(converter);
    gr_pool_free(&converter->pool);
    if (converter->gpu.context)
        gr_gpu_runner_free(&converter->runner);
    gr_context_leave(entered);
    gr_context_unbind(&converter->gpu);
    gr_block_free(&converter->entries);
    free(converter);
    gr_cancel_restore(state);
    gr_error_restore(&message);
}

int gpuring_converter_new(const struct gpuring_converter_options *options,
                          struct gpuring_converter **converter)
{
    if (!converter)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *converter = NULL;
    struct gpuring_converter *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    made->generation = gr_process_generation;
    made->references = 1;
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->pool.lock, NULL);

    int state = gr_cancel_disable();
    int error = read_options(made, options);
    if (!error && made->options.memory == GPURING_MEMORY_DEVICE)
        error = start_gpu(made);
    made->options.gpu = NULL; /* the caller's text */
    if (error)
        unref(made);
    else
        *converter = made;
    gr_cancel_restore(state);
    return error;
}

void gpuring_converter_free(struct gpuring_converter *converter)
{
    if (converter && converter->generation == gr_process_generation)
        unref(converter);
}

int gr_converter_check(const struct gpuring_converter *converter)
{
    if (!converter)
        return gr_fail(EINVAL, "the converter is NULL");
    if (converter->generation != gr_process_generation)
        return gr_fail(ECHILD, "this converter is from before a fork: make another here");
    return 0;
}

int gr_converter_enter(const struct gpuring_converter *converter)
{
    return converter->gpu.context ? gr_context_enter(&converter->gpu) : 0;
}

struct gpuring_batch *gr_converter_lend(struct gpuring_converter *converter, struct gr_batch *batch)
{
    batch->converter = converter;
    batch->lent = true;
    atomic_fetch_add(&converter->references, 1);
    return &batch->public;
}

int gr_converter_blame(const struct gpuring_converter *converter, int error)
{
    if (!error || error == -EINVAL)
        return error;
    return gr_context_query(&converter->gpu)
               ? -EIO
               : gr_fail(EINVAL, "cannot use this stream: %s", gpuring_error());
}

static int order_reuse(const struct gr_batch *batch, gpuring_stream stream)
{
    const struct gr_gpu *gpu = &batch->converter->gpu;
    int entered = gr_context_enter(gpu);
    int error = entered < 0 ? entered : gr_stream_record(gpu, stream, batch->released);

    gr_context_leave(entered);
    return gr_converter_blame(batch->converter, error);
}

int gpuring_batch_release(struct gpuring_batch *batch, gpuring_stream stream)
{
    struct gr_batch *ours = (struct gr_batch *)batch;

    if (!ours)
        return 0;
    struct gpuring_converter *converter = ours->converter;
    int error = gr_converter_check(converter);
    if (error)
        return error;
    if (!ours->lent)
        return gr_fail(EINVAL, "this batch was already given back");
    if (ours->released && stream != GPURING_NO_STREAM)
        error = order_reuse(ours, stream);
    if (error == -EINVAL)
        return error;
    ours->lent = false;
    gr_pool_put(&converter->pool, ours);
    unref(converter);
    return error;
}
