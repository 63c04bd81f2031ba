#include "batch/run_boxes.h"

#include "batch/cuts.h"
#include "batch/light.h"

#include "cuda/ptx.h"

GR_INCLUDE_PTX(gr_boxes_ptx, "batch/boxes.ptx");

_Static_assert(sizeof(struct gr_boxes_launch) <= GR_MOST_PARAMETER_BYTES, "it is one parameter");

int gr_boxes_prepare(struct gr_boxes_kernel *kernel, const struct gr_job *job)
{
    if (!job->has_boxes_on_gpu || kernel->function)
        return 0;
    unsigned mode = gr_context_relax_capture();
    int error = kernel->module ? 0 : GR_CU(cuModuleLoadData, &kernel->module, gr_boxes_ptx);

    if (!error)
        error = GR_CU(cuModuleGetFunction, &kernel->function, kernel->module, GR_BOXES_KERNEL_NAME);
    gr_context_restore_capture(mode);
    return error ? gr_fail(-error, "cannot load the kernel for boxes: %s", gpuring_error()) : 0;
}

static void add_frame(struct gr_boxes_launch *launch, const struct gr_entry *entry)
{
    const struct gpuring_image *image = &entry->hold->frame.desc.image;
    struct gr_boxed_frame *frame = &launch->frames[launch->count++];

    *frame = (struct gr_boxed_frame){
        .item = entry->item,
        .grids = entry->grids,
        .boxes = gr_cuts_boxes(entry->cuts),
        .width = image->width,
        .height = image->height,
        .aspect_num = image->aspect_num,
        .aspect_den = image->aspect_den,
        .orientation = image->orientation,
    };
    frame->boxes.count = 0;
    for (int c = 0; c < 3; c++)
        frame->item.channels[c].address += entry->start;
}

static int flush(const struct gr_boxes_kernel *kernel, struct gr_boxes_launch *launch,
                 const struct gr_job *job, cu_stream stream)
{
    unsigned grid[3], boxes = 0;

    gr_launch_grid(&job->launch, grid);
    for (uint32_t i = 0; i < launch->count; i++)
        boxes += launch->frames[i].boxes.count;
    int error = boxes
                    ? GR_CU(cuLaunchKernel, kernel->function, grid[0], grid[1], boxes,
                            GR_BLOCK_WIDTH, GR_BLOCK_HEIGHT, 1, 0, stream, (void *[]){launch}, NULL)
                    : 0;
    launch->count = 0;
    return error;
}

/* A frame's boxes fail together, but for the last ones when the caller's tensor is too short. So
 * those that are left start at its first, and have rows that follow one another. */
int gr_run_boxes(const struct gr_boxes_kernel *kernel, const struct gr_job *job, cu_stream stream)
{
    struct gr_boxes_launch launch = {.output = job->launch.output, .fit = job->fit};
    int light = GR_PLAIN_LIGHT, error = 0;

    for (const struct gr_entry *it = job->entries; !error && it < job->entries + job->count; it++) {
        if (it->row.error || !gr_entry_box_is_on_gpu(it))
            continue;
        if (it->box == 0 && (launch.count == GR_MOST_BOXED_FRAMES || it->light != light))
            error = flush(kernel, &launch, job, stream);
        if (it->light != light) {
            light = it->light;
            launch.light = (struct gr_light){.curve = GR_CURVE_NONE};
            if (light != GR_PLAIN_LIGHT)
                gr_light_describe(light, job->is_bgr, &launch.light);
        }
        if (it->box == 0)
            add_frame(&launch, it);
        launch.frames[launch.count - 1].boxes.count++;
    }
    return error ? error : flush(kernel, &launch, job, stream);
}
