/* One call's work, which is planned in full before any of it is done. */
#ifndef GR_JOB_H
#define GR_JOB_H

#include "batch/colour.h"
#include "member/hold.h"

/* How a frame's pixels reach the kernel. */
enum gr_route {
    GR_NOT_READ,
    GR_IN_PLACE,
    GR_UPLOADED, /* from a pinned slot */
    GR_COPIED,   /* by the CPU into pinned memory, and uploaded from there */
    GR_REPEATED, /* an earlier entry uploads the same frame */
};

/* The part of struct gpuring_batch_row that planning decides. The rest is five times as large. */
struct gr_planned_row {
    int32_t error;
    uint32_t index;
    const char *reason;
    double to_source[6];
};

struct gr_entry {
    const struct gr_hold *hold;
    const struct gpuring_cuts *cuts; /* its frame's, if the request has any */
    uint32_t box;                    /* its place among those */
    struct gr_planned_row row;
    struct gr_item item; /* whose addresses count from start */
    struct gr_grids grids;
    enum gr_route route;
    int light;             /* its kind, as in light.h */
    uint64_t start;        /* of the frame, where the kernel reads it */
    uint64_t size, staged; /* of an upload, and its offset in the staging memory */
};

/* Its item is then yet to be fitted to the box, which the kernel does. */
static inline bool gr_entry_box_is_on_gpu(const struct gr_entry *entry)
{
    return entry->cuts && entry->cuts->on_gpu;
}

/* Sets all of a row but its frame and its origin. */
void gr_entry_describe(const struct gr_entry *entry, struct gpuring_batch_row *row);

struct gr_job {
    struct gr_launch launch;
    struct gpuring_tensor tensor;
    size_t tensor_size;
    bool is_pooled, is_bgr, has_boxes_on_gpu;
    uint32_t fit;
    uint32_t
        filled[GPURING_BATCH_MAX_ROWS / 32]; /* rows to fill, unless a frame is written there */
    uint32_t lights;                         /* a bit for each kind among the entries */
    struct gr_entry *entries;
    uint32_t count, failed;
    size_t copied_size, staged_size; /* the copied frames come first in the staging memory */
};

/* Plans a job whose entries have their holds, and any cuts. context is the converter's, or NULL for
 * the CPU. */
int gr_job_plan(struct gr_job *job, const struct gpuring_converter_options *options,
                cu_context context, const struct gpuring_convert_request *request);

/* Calls run for each launch that the job takes, once its tensor and its frames have addresses. */
int gr_job_launch(struct gr_job *job, int (*run)(struct gr_launch *launch, void *context),
                  void *context);

#endif
