#include "serve/thumbnail.h"

#include "serve/join_rules.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <turbojpeg.h>

#define QUALITY 80
#define CHANNELS 3
/* For a producer that runs so far ahead of its GPU that no frame is finished. */
#define FINISH_TIMEOUT (50 * MILLISECOND)

/* One picture, on its way from a frame to a JPEG. */
struct draft {
    struct thumbnail_source *source;
    struct thumbnail *thumbnail;
    uint32_t side;
    struct extent size;
    uint8_t *pixels;
};

static bool refuse(struct thumbnail_source *source, const char *problem)
{
    snprintf(source->problem, sizeof source->problem, "%s", problem);
    return false;
}

static bool succeeded(struct thumbnail_source *source, int result)
{
    return result >= 0 || refuse(source, gpuring_error());
}

static void detach(struct thumbnail_source *source)
{
    gpuring_close(source->ring);
    scaler_close(source->scaler);
    source->ring = NULL;
    source->scaler = NULL;
}

void thumbnail_source_check(struct thumbnail_source *source)
{
    if (!source->ring)
        return;
    struct gpuring_status status = status_of(source->ring);
    if (!status.producers || status.replaced)
        detach(source);
}

void thumbnail_source_close(struct thumbnail_source *source)
{
    detach(source);
    free(source->state.slots);
}

static bool may_join(struct thumbnail_source *source)
{
    ring_state_read(&source->state, source->ring);
    if (source->state.result < 0)
        return refuse(source, source->state.error);
    struct text reason = reason_not_to_join(&source->state);
    return !reason.chars[0] || refuse(source, reason.chars);
}

/* CUDA starts only for a device ring that has a picture to give. */
static bool reach_frames(struct thumbnail_source *source)
{
    /* Nothing here is ordered by a stream, so any driver will do. */
    struct gpuring_options options = {
        .struct_size = sizeof options, .flags = GPURING_SYNC_STREAMS, .interrupt = &stop_requested};
    struct gpuring *ring;

    if (source->state.memory.kind == GPURING_MEMORY_DEVICE) {
        if (!succeeded(source, gpuring_open(source->state.name, &options, 0, &ring)))
            return false;
        gpuring_close(source->ring);
        source->ring = ring;
    }
    struct gpuring_memory memory = memory_of(source->ring);
    source->scaler = scaler_open(&memory);
    return source->scaler ? may_join(source) : refuse(source, "out of memory");
}

static bool attach(struct thumbnail_source *source)
{
    if (!source->ring &&
        !succeeded(source, open_without_cuda(source->state.name, 0, &source->ring)))
        return false;
    return may_join(source) && (source->scaler || reach_frames(source));
}

/* Upright, with square pixels, and no larger than the image. */
static struct extent preview_size(const struct gpuring_image *image, uint32_t side)
{
    bool has_aspect = image->aspect_num && image->aspect_den;
    double width = image->width * (has_aspect ? (double)image->aspect_num / image->aspect_den : 1);
    double height = image->height;
    double longer = width > height ? width : height;
    double scale = longer > side ? side / longer : 1;
    uint32_t across = width * scale < 1 ? 1 : (uint32_t)(width * scale + 0.5);
    uint32_t down = height * scale < 1 ? 1 : (uint32_t)(height * scale + 0.5);

    return image->orientation >= GPURING_TRANSPOSE ? (struct extent){down, across}
                                                   : (struct extent){across, down};
}

static bool same_size(struct extent a, struct extent b)
{
    return a.width == b.width && a.height == b.height;
}

static size_t pixel_bytes(struct extent size)
{
    return (size_t)size.width * size.height * CHANNELS;
}

static bool is_shown(const struct draft *draft, int64_t publish_time_ns)
{
    return publish_time_ns == draft->source->shown_time_ns &&
           same_size(draft->size, draft->source->shown_size);
}

static int64_t capture_delay_ns(const struct gpuring_frame *frame)
{
    struct timespec now;
    int64_t age_ns, delay_ns;

    clock_gettime(CLOCK_REALTIME, &now);
    /* Another process wrote the frame's times. */
    if (frame->capture_clock == GPURING_CLOCK_NONE ||
        __builtin_sub_overflow(now.tv_sec * SECOND + now.tv_nsec - now_ns(), frame->capture_time_ns,
                               &age_ns) ||
        __builtin_add_overflow(age_ns, frame->publish_time_ns, &delay_ns))
        return GPURING_NO_TIME;
    return delay_ns;
}

/* A reader that is freed keeps its frame, but no longer counts for a producer that waits for
 * consumers. So it is freed at once. */
static bool borrow_newest(struct thumbnail_source *source, struct gpuring_frame **frame)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = GPURING_LATEST,
                                               .flags = GPURING_START_NEWEST,
                                               .max_holds = 1,
                                               .spin_ns = GPURING_NO_SPIN};
    struct gpuring_consumer *consumer;

    if (!succeeded(source, gpuring_consumer_new(source->ring, &options, &consumer)))
        return false;
    int result = gpuring_acquire(consumer, GPURING_NO_STREAM, FINISH_TIMEOUT, frame);
    if (result < 0)
        refuse(source, result == -ETIMEDOUT ? "no frame is finished" : gpuring_error());
    gpuring_consumer_free(consumer);
    return result >= 0;
}

/* It passes over a frame that is not new, or whose shape has changed since the ring was read. */
static bool convert_newest(struct draft *draft, struct gpuring_converter *converter,
                           struct gpuring_batch **batch)
{
    struct gpuring_frame *frame;

    if (!borrow_newest(draft->source, &frame))
        return false;
    bool converted =
        frame->desc.content == GPURING_IMAGE && !is_shown(draft, frame->publish_time_ns) &&
        same_size(preview_size(&frame->desc.image, draft->side), draft->size) &&
        succeeded(draft->source,
                  gpuring_convert(converter, &frame, 1, NULL, GPURING_NO_STREAM, batch));
    gpuring_release(frame, GPURING_NO_STREAM);
    return converted;
}

static bool download(struct draft *draft, const struct gpuring_batch *batch)
{
    const struct gpuring_batch_row *row = batch->rows[0];

    if (row->error)
        return refuse(draft->source, row->reason);
    *draft->thumbnail = (struct thumbnail){.publish_time_ns = row->frame->publish_time_ns,
                                           .capture_delay_ns = capture_delay_ns(row->frame),
                                           .damaged = row->frame->damaged};
    return succeeded(draft->source,
                     gpuring_buffer_copy(draft->source->ring, draft->pixels, batch->data,
                                         pixel_bytes(draft->size), GPURING_NO_STREAM));
}

/* All waiting comes before the last look at the ring, which comes just before joining it. */
static bool fetch_pixels(struct draft *draft)
{
    struct thumbnail_source *source = draft->source;
    struct gpuring_converter *converter;
    struct gpuring_batch *batch = NULL;

    scaler_enter(source->scaler);
    bool fetched = !stop_requested &&
                   succeeded(source, scaler_converter(source->scaler, draft->size, &converter)) &&
                   may_join(source) && convert_newest(draft, converter, &batch) &&
                   download(draft, batch);
    gpuring_batch_release(batch, GPURING_NO_STREAM);
    scaler_leave(source->scaler);
    return fetched;
}

static bool encode(const struct draft *draft)
{
    struct thumbnail *thumbnail = draft->thumbnail;
    tjhandle encoder = tjInitCompress();
    bool encoded = encoder && tjCompress2(encoder, draft->pixels, (int)draft->size.width, 0,
                                          (int)draft->size.height, TJPF_RGB, &thumbnail->jpeg,
                                          &thumbnail->size, TJSAMP_420, QUALITY, 0) == 0;

    if (!encoded) {
        refuse(draft->source, tjGetErrorStr2(encoder));
        thumbnail_free(thumbnail);
    }
    if (encoder)
        tjDestroy(encoder);
    return encoded;
}

bool thumbnail_take(struct thumbnail_source *source, uint32_t side, struct thumbnail *thumbnail)
{
    struct draft draft = {.source = source, .thumbnail = thumbnail, .side = side};

    source->problem[0] = '\0';
    if (!attach(source))
        return false;
    draft.size = preview_size(&source->state.newest->desc.image, side);
    if (is_shown(&draft, source->state.newest->publish_time_ns))
        return false;
    draft.pixels = malloc(pixel_bytes(draft.size));
    bool taken =
        draft.pixels ? fetch_pixels(&draft) && encode(&draft) : refuse(source, "out of memory");
    free(draft.pixels);
    if (taken) {
        source->shown_time_ns = thumbnail->publish_time_ns;
        source->shown_size = draft.size;
    }
    return taken;
}

void thumbnail_free(struct thumbnail *thumbnail)
{
    tjFree(thumbnail->jpeg);
    *thumbnail = (struct thumbnail){0};
}
