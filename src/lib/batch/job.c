#include "batch/job.h"

#include <string.h>

#include "batch/block.h"
#include "batch/cuts.h"
#include "batch/light.h"
#include "multi/set.h"

_Static_assert(GPURING_SET_MAX_RINGS <= GPURING_BATCH_MAX_ROWS, "a row for each ring of a set");

static uint32_t element_bits(const struct gpuring_converter_options *options)
{
    return options->element >> 8;
}

static int check_request(const struct gpuring_converter_options *options,
                         const struct gpuring_convert_request *request)
{
    if (request->crops && request->boxes)
        return gr_fail(EINVAL, "a request has crops or boxes, not both");
    if (request->set && !request->indexes)
        return gr_fail(EINVAL, "a request with a set needs that set's indexes");
    if (!request->tensor)
        return request->tensor_rows || request->indexes || request->fresh
                   ? gr_fail(EINVAL, "tensor_rows, indexes and fresh need a tensor")
                   : 0;
    if (request->tensor_rows < 1 || request->tensor_rows > GPURING_BATCH_MAX_ROWS)
        return gr_fail(EINVAL, "a tensor has 1 to %d rows, not %u", GPURING_BATCH_MAX_ROWS,
                       request->tensor_rows);
    if (!options->width)
        return gr_fail(EINVAL,
                       "a converter needs a height and a width to write the caller's tensor");
    if ((uintptr_t)request->tensor % (element_bits(options) / 8))
        return gr_fail(EINVAL, "the tensor's address is not a multiple of its element's size");
    return 0;
}

static enum gr_route route_of(const struct gr_member *member, cu_context context)
{
    bool shares_context = context && member->ring->gpu.context == context;

    if (member->control->shape.memory_kind == GPURING_MEMORY_DEVICE)
        return shares_context ? GR_IN_PLACE : GR_NOT_READ;
    if (!context)
        return GR_IN_PLACE;
    return shares_context ? GR_UPLOADED : GR_COPIED;
}

static void refuse(struct gr_entry *entry, int error, const char *reason)
{
    entry->route = GR_NOT_READ;
    entry->row.error = -error;
    entry->row.reason = reason;
}

static bool has_row(const uint32_t *rows, uint32_t index)
{
    return rows[index / 32] >> index % 32 & 1;
}

static void add_row(uint32_t *rows, uint32_t index)
{
    rows[index / 32] |= 1U << index % 32;
}

/* size is that of the rows, which the first good frame sets if it is zero. */
static void plan_entry(struct gr_entry *entry, struct gr_launch *launch,
                       const struct gpuring_converter_options *options, cu_context context,
                       const struct gpuring_rectangle *crop, uint32_t size[2])
{
    const struct gr_member *member = entry->hold->member;
    const struct gpuring_desc *desc = &entry->hold->frame.desc;
    int64_t span = desc->content == GPURING_IMAGE ? gpuring_desc_size(desc) : -1;
    uint32_t index = entry->row.index;
    struct gr_view view;

    entry->route = route_of(member, context);
    entry->size = span;
    entry->light =
        options->flags & GPURING_CONVERT_RAW_LEVELS ? GR_PLAIN_LIGHT : gr_light_kind(&desc->image);
    if (span < 0 || entry->size > entry->hold->memory.extent.slot_size)
        refuse(entry, ENOTSUP, "the frame is not an image");
    else if (span > UINT32_MAX)
        refuse(entry, ENOTSUP, "the image is over the limit of 4 GiB");
    else if (entry->route == GR_NOT_READ)
        refuse(
            entry, EXDEV,
            context
                ? "the frame is not in the converter's CUDA context: open its ring on the same GPU"
                : "the frame is in device memory, and the converter works in host memory");
    else if (!gr_colour_describe(&desc->image, options->flags, &entry->item, &entry->grids))
        refuse(entry, ENOTSUP,
               "the image's matrix is not BT.601, BT.709, BT.2020, FCC or SMPTE 240M");
    else if (entry->light == GR_UNKNOWN_LIGHT)
        refuse(entry, ENOTSUP, "the HDR image's primaries are not BT.2020, Display P3 or BT.709");
    else if (!gr_geometry_view(&desc->image, crop, &view))
        refuse(entry, ERANGE, "the crop has no pixel of the image");
    else if (!size[GR_ACROSS] && gr_geometry_own_size(&view, view.transposed) > GPURING_MAX_SIDE)
        refuse(entry, ENOTSUP, "in square pixels, the image is over the limit of 65,536 across");
    else if (index >= launch->rows)
        refuse(entry, ERANGE, "the frame's row is outside the tensor");
    else if (has_row(launch->written, index))
        refuse(entry, ERANGE, "an earlier frame has the same row of the tensor");
    if (entry->row.error)
        return;
    if (!size[GR_ACROSS]) {
        size[GR_ACROSS] = gr_geometry_own_size(&view, GR_ACROSS);
        size[GR_DOWN] = gr_geometry_own_size(&view, GR_DOWN);
    }
    entry->item.index = index;
    entry->item.is_plain_nv12 = desc->image.format == GPURING_NV12;
    if (!gr_entry_box_is_on_gpu(entry))
        gr_geometry_fit(&view, &entry->grids, options->fit, size, &entry->item,
                        entry->row.to_source);
    entry->start = (uintptr_t)gr_hold_data(entry->hold);
    add_row(launch->written, index);
}

/* Gives each frame of a route its place in the staging memory, once however often it is listed. */
static void plan_staging(struct gr_job *job, enum gr_route route, bool may_repeat)
{
    struct gr_entry *end = job->entries + job->count;

    for (struct gr_entry *entry = job->entries; entry < end; entry++) {
        if (entry->route != route)
            continue;
        entry->staged = job->staged_size;
        job->staged_size += gr_round_up(entry->size, GR_BLOCK_ALIGN);
        for (struct gr_entry *later = entry + 1; may_repeat && later < end; later++)
            if (later->hold == entry->hold && later->route == route) {
                later->route = GR_REPEATED;
                later->staged = entry->staged;
            }
    }
}

static int plan_tensor(struct gr_job *job, const struct gpuring_converter_options *options,
                       const uint32_t size[2], const void *own)
{
    struct gr_output *output = &job->launch.output;
    bool nhwc = options->flags & GPURING_CONVERT_NHWC;
    int64_t rows = job->launch.rows, width = size[GR_ACROSS], height = size[GR_DOWN];
    uint32_t bits = element_bits(options);
    struct gpuring_desc desc;
    int error = gpuring_desc_tensor(&desc, options->element, bits, 4,
                                    nhwc ? (int64_t[]){rows, height, width, 3}
                                         : (int64_t[]){rows, 3, height, width});

    if (error)
        return error;
    job->tensor = desc.tensor;
    job->tensor_size = rows * 3 * height * width * bits / 8;
    *output = (struct gr_output){
        .row_stride = desc.tensor.strides[0],
        .channel_stride = desc.tensor.strides[nhwc ? 3 : 1],
        .pixel_stride = nhwc ? 3 : 1,
        .width = width,
        .height = height,
        .element = options->element,
        .takes_pairs = !nhwc && width % 2 == 0 && (uintptr_t)own % (2 * bits / 8) == 0,
        .antialias = !!(options->flags & GPURING_CONVERT_ANTIALIAS),
    };
    for (int c = 0; c < 3; c++) {
        output->gain[c] = options->scale / options->deviation[c];
        output->bias[c] = -options->mean[c] / options->deviation[c];
        output->fill[c] = (float)options->fill[c] / 255;
    }
    return 0;
}

/* Gives NULL for the whole image. */
static const struct gpuring_rectangle *crop_of(const struct gpuring_convert_request *request,
                                               const struct gr_entry *entry, uint32_t frame,
                                               struct gpuring_rectangle *room)
{
    if (gr_entry_box_is_on_gpu(entry))
        return NULL;
    if (entry->cuts) {
        struct gr_boxes boxes = gr_cuts_boxes(entry->cuts);
        *room = gr_boxes_crop(&boxes, entry->box);
        return room;
    }
    if (!request->boxes)
        return request->crops ? &request->crops[frame] : NULL;
    *room = gr_geometry_crop_of(&request->boxes[frame]);
    return room;
}

int gr_job_plan(struct gr_job *job, const struct gpuring_converter_options *options,
                cu_context context, const struct gpuring_convert_request *request)
{
    struct gr_launch *launch = &job->launch;
    uint32_t size[2] = {options->width, options->height};
    bool may_repeat = request->cuts || options->flags & GPURING_CONVERT_KEEP_FRAMES;
    int error = check_request(options, request);

    if (error)
        return error;
    job->is_pooled = !request->tensor;
    job->is_bgr = options->flags & GPURING_CONVERT_BGR;
    job->fit = options->fit;
    job->has_boxes_on_gpu = false;
    job->failed = job->lights = 0;
    launch->rows = job->is_pooled ? job->count : request->tensor_rows;
    launch->fresh = (uintptr_t)request->fresh;
    memset(launch->written, 0, sizeof launch->written);
    memset(job->filled, 0, sizeof job->filled);
    error = request->set ? gr_set_mark_outdated(request->set, job->filled) : 0;
    if (error)
        return error;
    for (uint32_t i = 0; i < job->count; i++) {
        struct gr_entry *entry = &job->entries[i];
        struct gpuring_rectangle crop;
        entry->cuts = request->cuts ? entry->cuts : NULL;
        entry->row = (struct gr_planned_row){.index = request->indexes ? request->indexes[i] : i,
                                             .reason = ""};
        plan_entry(entry, launch, options, context, crop_of(request, entry, i, &crop), size);
        job->has_boxes_on_gpu |= gr_entry_box_is_on_gpu(entry);
        job->failed += entry->row.error != 0;
        if (!entry->row.error)
            job->lights |= 1U << entry->light;
        else if (entry->row.index < launch->rows)
            add_row(job->filled, entry->row.index);
    }
    /* Without indexes a row belongs to nobody, so what it had from an earlier call means nothing.
     */
    for (uint32_t row = job->count; !request->indexes && row < launch->rows; row++)
        add_row(job->filled, row);
    job->staged_size = 0;
    plan_staging(job, GR_COPIED, may_repeat);
    job->copied_size = job->staged_size;
    plan_staging(job, GR_UPLOADED, may_repeat);
    return plan_tensor(job, options, size, request->tensor);
}

void gr_entry_describe(const struct gr_entry *entry, struct gpuring_batch_row *row)
{
    row->error = entry->row.error;
    row->index = entry->row.index;
    row->reason = entry->row.reason;
    memcpy(row->to_source, entry->row.to_source, sizeof row->to_source);
}

/* == Launching == */

struct launcher {
    struct gr_launch *launch;
    int (*run)(struct gr_launch *launch, void *context);
    void *context;
    int error;
};

/* The first launch also writes the mask. */
static void flush(struct launcher *launcher)
{
    struct gr_launch *launch = launcher->launch;

    if (!launcher->error && (launch->count || launch->fresh))
        launcher->error = launcher->run(launch, launcher->context);
    launch->count = launch->fresh = 0;
}

static struct gr_item *next_item(struct launcher *launcher)
{
    if (launcher->launch->count == GR_MOST_ITEMS)
        flush(launcher);
    return &launcher->launch->items[launcher->launch->count++];
}

static void add_frames(struct launcher *launcher, const struct gr_job *job, int light)
{
    for (const struct gr_entry *entry = job->entries; entry < job->entries + job->count; entry++) {
        if (entry->row.error || entry->light != light || gr_entry_box_is_on_gpu(entry))
            continue;
        struct gr_item *item = next_item(launcher);
        *item = entry->item;
        for (int c = 0; c < 3; c++)
            item->channels[c].address += entry->start;
    }
}

int gr_job_launch(struct gr_job *job, int (*run)(struct gr_launch *launch, void *context),
                  void *context)
{
    struct gr_launch *launch = &job->launch;
    struct launcher launcher = {launch, run, context, 0};

    if (!launch->output.width)
        return 0;
    launch->count = 0;
    launch->light = (struct gr_light){.curve = GR_CURVE_NONE};
    add_frames(&launcher, job, GR_PLAIN_LIGHT);
    for (uint32_t row = 0; row < launch->rows; row++)
        if (has_row(job->filled, row) && !has_row(launch->written, row))
            *next_item(&launcher) = (struct gr_item){.index = row};
    for (int light = GR_PLAIN_LIGHT + 1; job->lights >> light; light++) {
        if (!(job->lights >> light & 1))
            continue;
        if (launch->count)
            flush(&launcher);
        gr_light_describe(light, job->is_bgr, &launch->light);
        add_frames(&launcher, job, light);
    }
    flush(&launcher);
    return launcher.error;
}
