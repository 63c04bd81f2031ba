#include "serve/thumbnail.h"

#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <turbojpeg.h>

#define QUALITY 80
#define CHANNELS 3
/* A preview's own hold and member id, and two more for newcomers: a reader's default holds, or two
 * of the tool's readers. */
#define ROOM_NEEDED 3
/* For a producer that runs so far ahead of its GPU that no frame is finished. */
#define FINISH_TIMEOUT (50 * MILLISECOND)

/* One picture, on its way from a frame to a JPEG. */
struct picture_job {
    struct thumbnail_source *source;
    const struct thumbnail *last;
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

void thumbnail_source_detach(struct thumbnail_source *source)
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
        thumbnail_source_detach(source);
}

static bool may_join(struct thumbnail_source *source)
{
    const struct ring_state *state = &source->state;

    ring_state_read(&source->state, source->ring);
    if (state->result < 0)
        return refuse(source, state->error);
    if (!state->status.producers || state->status.replaced)
        return refuse(source, "the ring has no producer");
    if (!state->newest)
        return refuse(source, "waiting for a producer's first frame");
    if (state->newest->desc.content != GPURING_IMAGE)
        return refuse(source, "the frames are not images");
    if (state->status.spare_holds < ROOM_NEEDED)
        return refuse(source, text_format("a preview needs %d spare slots, and the ring has %u",
                                          ROOM_NEEDED, state->status.spare_holds)
                                  .chars);
    return state->status.spare_members >= ROOM_NEEDED ||
           refuse(source, "the ring has no room for another reader");
}

static bool observe(struct thumbnail_source *source, uint32_t flags)
{
    gpuring_close(source->ring);
    return succeeded(source, open_now(source->state.name, flags | GPURING_OBSERVE, &source->ring));
}

/* CUDA starts only for a device ring that has a picture to give. Nothing here is ordered by a
 * stream, so any driver will do. */
static bool attach(struct thumbnail_source *source)
{
    if ((!source->ring && !observe(source, GPURING_NO_CUDA)) || !may_join(source))
        return false;
    if (source->scaler)
        return true;
    if (source->state.memory.kind == GPURING_MEMORY_DEVICE &&
        !(observe(source, GPURING_SYNC_STREAMS) && may_join(source)))
        return false;
    source->scaler = scaler_open(source->state.memory.gpu_ordinal);
    return source->scaler || refuse(source, "out of memory");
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

static bool is_shown(const struct picture_job *job, int64_t publish_time_ns)
{
    return publish_time_ns == job->last->publish_time_ns && same_size(job->size, job->last->extent);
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

/* It passes over a frame that is not new, or whose shape has changed since the ring was read. */
static bool convert_newest(struct picture_job *job, struct gpuring_converter *converter,
                           struct gpuring_batch **batch)
{
    struct thumbnail_source *source = job->source;
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = GPURING_LATEST,
                                               .flags = GPURING_START_NEWEST,
                                               .max_holds = 1,
                                               .spin_ns = GPURING_NO_SPIN};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    if (!succeeded(source, gpuring_consumer_new(source->ring, &options, &consumer)))
        return false;
    int result = gpuring_acquire(consumer, GPURING_NO_STREAM, FINISH_TIMEOUT, &frame);
    if (result < 0)
        refuse(source, result == -ETIMEDOUT ? "no frame is finished" : gpuring_error());
    gpuring_consumer_free(consumer); /* its frame stays held */
    if (result < 0)
        return false;
    bool converted =
        frame->desc.content == GPURING_IMAGE && !is_shown(job, frame->publish_time_ns) &&
        same_size(preview_size(&frame->desc.image, job->side), job->size) &&
        succeeded(source, gpuring_convert(converter, &frame, 1, NULL, GPURING_NO_STREAM, batch));
    gpuring_release(frame, GPURING_NO_STREAM);
    return converted;
}

static bool download(struct picture_job *job, const struct gpuring_batch *batch)
{
    const struct gpuring_batch_row *row = batch->rows[0];

    if (row->error)
        return refuse(job->source, row->reason);
    *job->thumbnail = (struct thumbnail){.extent = job->size,
                                         .publish_time_ns = row->frame->publish_time_ns,
                                         .capture_delay_ns = capture_delay_ns(row->frame),
                                         .damaged = row->frame->damaged};
    return succeeded(job->source, gpuring_buffer_copy(job->source->ring, job->pixels, batch->data,
                                                      pixel_bytes(job->size), GPURING_NO_STREAM));
}

/* All waiting comes before the last look at the ring, which comes just before joining it. */
static bool fetch_pixels(struct picture_job *job)
{
    struct thumbnail_source *source = job->source;
    struct gpuring_converter *converter;
    struct gpuring_batch *batch = NULL;

    scaler_enter(source->scaler);
    bool fetched = !stop_requested &&
                   succeeded(source, scaler_converter(source->scaler, job->size, &converter)) &&
                   may_join(source) && convert_newest(job, converter, &batch) &&
                   download(job, batch);
    gpuring_batch_release(batch, GPURING_NO_STREAM);
    scaler_leave(source->scaler);
    return fetched;
}

static bool encode(const struct picture_job *job)
{
    struct thumbnail *thumbnail = job->thumbnail;
    tjhandle encoder = tjInitCompress();
    bool encoded = encoder && tjCompress2(encoder, job->pixels, (int)job->size.width, 0,
                                          (int)job->size.height, TJPF_RGB, &thumbnail->jpeg,
                                          &thumbnail->size, TJSAMP_420, QUALITY, 0) == 0;

    if (!encoded) {
        refuse(job->source, tjGetErrorStr2(encoder));
        thumbnail_free(thumbnail);
    }
    if (encoder)
        tjDestroy(encoder);
    return encoded;
}

bool thumbnail_take(struct thumbnail_source *source, uint32_t side, const struct thumbnail *last,
                    struct thumbnail *thumbnail)
{
    struct picture_job job = {.source = source, .last = last, .thumbnail = thumbnail, .side = side};

    source->problem[0] = '\0';
    if (!attach(source))
        return false;
    job.size = preview_size(&source->state.newest->desc.image, side);
    if (is_shown(&job, source->state.newest->publish_time_ns))
        return false;
    job.pixels = malloc(pixel_bytes(job.size));
    bool taken = job.pixels ? fetch_pixels(&job) && encode(&job) : refuse(source, "out of memory");
    free(job.pixels);
    return taken;
}

void thumbnail_free(struct thumbnail *thumbnail)
{
    tjFree(thumbnail->jpeg);
    *thumbnail = (struct thumbnail){0};
}
