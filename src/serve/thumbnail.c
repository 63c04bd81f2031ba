#include "serve/thumbnail.h"

#include "toolkit/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

#define QUALITY 80
#define CHANNELS 3
/* For a producer that runs so far ahead of its GPU that no frame is finished. */
#define OLDEST_IMPORT_S 60
#define FINISH_TIMEOUT (50 * MILLISECOND)

/* One picture, on its way from a frame to a JPEG. */
struct picture_job {
    struct viewed_ring *viewed;
    const struct thumbnail *last; /* for the newest frame, */
    const struct result *result;  /* or else for this one's origin */
    struct thumbnail *thumbnail;
    uint32_t side;
    struct conversion conversion;
    uint8_t *pixels;
};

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

static struct conversion conversion_for(const struct gpuring_image *image, uint32_t side)
{
    return (struct conversion){preview_size(image, side), is_depth(image)};
}

static size_t pixel_count(const struct picture_job *job)
{
    return (size_t)job->conversion.size.width * job->conversion.size.height;
}

static bool is_shown(const struct picture_job *job, int64_t publish_time_ns)
{
    return job->last && publish_time_ns == job->last->publish_time_ns &&
           same_size(job->conversion.size, job->last->extent);
}

/* A replay keeps the capture times of its recording. */
static bool is_from_the_past(const struct gpuring_frame *frame, const struct timespec *now)
{
    return frame->source_id.ring && frame->capture_time_ns / SECOND < now->tv_sec - OLDEST_IMPORT_S;
}

/* From the frame's capture. For a result, the frame's publishing will do if that is unknown. */
static int64_t delay_ns(const struct picture_job *job, const struct gpuring_frame *frame)
{
    int64_t start_ns = frame->publish_time_ns, delay;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    /* Another process wrote the frame's times. */
    if (frame->capture_clock == GPURING_CLOCK_NONE || is_from_the_past(frame, &now)
            ? !job->result
            : __builtin_sub_overflow(frame->capture_time_ns,
                                     now.tv_sec * SECOND + now.tv_nsec - now_ns(), &start_ns))
        return GPURING_NO_TIME;
    return __builtin_sub_overflow(job->thumbnail->publish_time_ns, start_ns, &delay)
               ? GPURING_NO_TIME
               : delay;
}

static bool take_newest(struct viewed_ring *viewed, struct gpuring_consumer *consumer,
                        struct gpuring_frame **frame)
{
    int result = gpuring_acquire(consumer, GPURING_NO_STREAM, FINISH_TIMEOUT, frame);

    return result == -ETIMEDOUT ? viewed_ring_refuse(viewed, "no frame is finished")
                                : viewed_ring_succeeded(viewed, result);
}

static bool take_origin(const struct picture_job *job, struct gpuring_consumer *consumer,
                        struct gpuring_frame **frame)
{
    return viewed_ring_succeeded(job->viewed, gpuring_consumer_find(consumer, &job->result->origin,
                                                                    FINISH_TIMEOUT, frame, NULL));
}

/* It passes over a frame that is not new, or whose shape has changed since the ring was read. */
static bool convert(struct picture_job *job, struct gpuring_converter *converter,
                    struct gpuring_batch **batch)
{
    struct viewed_ring *viewed = job->viewed;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    if (!viewed_ring_join(viewed, GPURING_LATEST, GPURING_START_NEWEST, &consumer))
        return false;
    bool taken =
        job->result ? take_origin(job, consumer, &frame) : take_newest(viewed, consumer, &frame);
    gpuring_consumer_free(consumer); /* its frame stays held */
    if (!taken)
        return false;
    bool converted =
        frame->desc.content == GPURING_IMAGE && !is_shown(job, frame->publish_time_ns) &&
        same_conversion(conversion_for(&frame->desc.image, job->side), job->conversion) &&
        viewed_ring_succeeded(
            viewed, gpuring_convert(converter, &frame, 1, NULL, GPURING_NO_STREAM, batch));
    if (job->result)
        job->thumbnail->boxes = job->result->boxes;
    else if (converted)
        boxes_read(&job->thumbnail->boxes, viewed->ring, frame);
    gpuring_release(frame, GPURING_NO_STREAM);
    return converted;
}

static bool copy_out(const struct picture_job *job, void *target, const void *source, size_t size)
{
    return viewed_ring_succeeded(job->viewed, gpuring_buffer_copy(job->viewed->ring, target, source,
                                                                  size, GPURING_NO_STREAM));
}

static bool download_depth(const struct picture_job *job, const struct gpuring_batch *batch)
{
    size_t count = pixel_count(job);
    float *levels = malloc(count * sizeof *levels);
    bool copied = levels && copy_out(job, levels, batch->data, count * sizeof *levels);
    bool done = copied && depth_to_rgb(levels, count, job->pixels, &job->thumbnail->scale);

    if (!done && !job->viewed->problem[0])
        viewed_ring_refuse(job->viewed, "out of memory");
    free(levels);
    return done;
}

static bool download(struct picture_job *job, const struct gpuring_batch *batch)
{
    const struct gpuring_batch_row *row = batch->rows[0];
    struct thumbnail *thumbnail = job->thumbnail;

    if (row->error)
        return viewed_ring_refuse(job->viewed, row->reason);
    thumbnail->extent = job->conversion.size;
    thumbnail->publish_time_ns =
        job->result ? job->result->publish_time_ns : row->frame->publish_time_ns;
    thumbnail->capture_delay_ns = delay_ns(job, row->frame);
    thumbnail->damaged = row->frame->damaged;
    if (job->result)
        memcpy(thumbnail->origin, job->viewed->state.name, sizeof thumbnail->origin);
    boxes_to_picture(&thumbnail->boxes, row, thumbnail->extent);
    return job->conversion.gives_levels
               ? download_depth(job, batch)
               : copy_out(job, job->pixels, batch->data, pixel_count(job) * CHANNELS);
}

/* All waiting comes before the last look at the ring, which comes just before joining it. */
static bool fetch_pixels(struct picture_job *job)
{
    struct viewed_ring *viewed = job->viewed;
    struct gpuring_converter *converter;
    struct gpuring_batch *batch = NULL;

    scaler_enter(viewed->scaler);
    bool fetched = !stop_requested &&
                   viewed_ring_succeeded(
                       viewed, scaler_converter(viewed->scaler, job->conversion, &converter)) &&
                   convert(job, converter, &batch) && download(job, batch);
    gpuring_batch_release(batch, GPURING_NO_STREAM);
    scaler_leave(viewed->scaler);
    return fetched;
}

static bool encode(const struct picture_job *job)
{
    struct thumbnail *thumbnail = job->thumbnail;
    tjhandle encoder = tjInitCompress();
    bool encoded = encoder && tjCompress2(encoder, job->pixels, (int)thumbnail->extent.width, 0,
                                          (int)thumbnail->extent.height, TJPF_RGB, &thumbnail->jpeg,
                                          &thumbnail->size, TJSAMP_420, QUALITY, 0) == 0;

    if (!encoded) {
        viewed_ring_refuse(job->viewed, tjGetErrorStr2(encoder));
        thumbnail_free(thumbnail);
    }
    if (encoder)
        tjDestroy(encoder);
    return encoded;
}

static bool take(struct picture_job *job)
{
    const struct gpuring_slot_info *newest = job->viewed->state.newest;

    if (newest->desc.content != GPURING_IMAGE)
        return viewed_ring_refuse(job->viewed, "the frames are not images");
    job->conversion = conversion_for(&newest->desc.image, job->side);
    if (is_shown(job, newest->publish_time_ns))
        return false;
    *job->thumbnail = (struct thumbnail){0};
    job->pixels = malloc(pixel_count(job) * CHANNELS);
    bool taken = job->pixels ? fetch_pixels(job) && encode(job)
                             : viewed_ring_refuse(job->viewed, "out of memory");
    free(job->pixels);
    return taken;
}

bool thumbnail_of_newest(struct viewed_ring *viewed, uint32_t side, const struct thumbnail *last,
                         struct thumbnail *thumbnail)
{
    return take(&(struct picture_job){viewed, .last = last, .thumbnail = thumbnail, .side = side});
}

bool thumbnail_of_origin(struct viewed_ring *viewed, uint32_t side, const struct result *result,
                         struct thumbnail *thumbnail)
{
    return take(
        &(struct picture_job){viewed, .result = result, .thumbnail = thumbnail, .side = side});
}

void thumbnail_free(struct thumbnail *thumbnail)
{
    tjFree(thumbnail->jpeg);
    *thumbnail = (struct thumbnail){0};
}
