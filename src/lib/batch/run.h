/* Doing a job that has been planned. */
#ifndef GR_RUN_H
#define GR_RUN_H

#include "batch/pool.h"
#include "batch/run_boxes.h"
#include "batch/staging.h"

int gr_run_on_cpu(struct gr_job *job);

/* The kernels in one context, which the caller of each of these has entered. */
struct gr_gpu_runner {
    cu_module module;
    cu_function kernel, light_kernel;
    struct gr_boxes_kernel boxes_kernel;
    struct gr_side_stream side;
    struct gr_staging staging;
};

int gr_gpu_runner_load(struct gr_gpu_runner *runner, const struct gr_gpu *gpu);
void gr_gpu_runner_free(struct gr_gpu_runner *runner);

/* Queues a job, behind the last use of the batch's tensor. */
int gr_run_on_gpu(struct gr_gpu_runner *runner, struct gr_job *job, const struct gr_batch *batch,
                  cu_stream stream);

#endif
