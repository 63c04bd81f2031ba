/* Queuing the rows whose boxes lie in device memory. */
#ifndef GR_RUN_BOXES_H
#define GR_RUN_BOXES_H

#include "batch/job.h"

/* Their kernel, in a context that the caller has entered. It starts as zero. */
struct gr_boxes_kernel {
    cu_module module;
    cu_function function;
};

/* Loads the kernel, if the job is the first to need it. */
int gr_boxes_prepare(struct gr_boxes_kernel *kernel, const struct gr_job *job);

/* Queues those boxes, once the job's tensor and frames have addresses. */
int gr_run_boxes(const struct gr_boxes_kernel *kernel, const struct gr_job *job, cu_stream stream);

#endif
