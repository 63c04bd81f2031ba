/* Loading the kernel, and queuing a job on a stream. */
#include "batch/run.h"

#include "cuda/ptx.h"

GR_INCLUDE_PTX(gr_kernel_ptx, "batch/kernel.ptx");

_Static_assert(sizeof(struct gr_launch) <= GR_MOST_PARAMETER_BYTES, "a launch is one parameter");

int gr_gpu_runner_load(struct gr_gpu_runner *runner, const struct gr_gpu *gpu)
{
    unsigned mode = gr_context_relax_capture();
    int error = GR_CU(cuModuleLoadData, &runner->module, gr_kernel_ptx);

    if (!error)
        error = GR_CU(cuModuleGetFunction, &runner->kernel, runner->module, GR_KERNEL_NAME);
    if (!error)
        error =
            GR_CU(cuModuleGetFunction, &runner->light_kernel, runner->module, GR_LIGHT_KERNEL_NAME);
    if (!error)
        error = GR_CU(cuEventCreate, &runner->side.link, CU_NO_TIMING);
    runner->side.stream = gpu->follower;
    gr_context_restore_capture(mode);
    return error ? gr_fail(-error, "cannot load the converter's kernel: %s", gpuring_error()) : 0;
}

void gr_gpu_runner_free(struct gr_gpu_runner *runner)
{
    unsigned mode = gr_context_relax_capture();

    gr_staging_free(&runner->staging);
    if (runner->side.link)
        gr_cu.cuEventDestroy(runner->side.link);
    if (runner->module)
        gr_cu.cuModuleUnload(runner->module);
    if (runner->boxes_kernel.module)
        gr_cu.cuModuleUnload(runner->boxes_kernel.module);
    gr_context_restore_capture(mode);
}

struct target {
    const struct gr_gpu_runner *runner;
    cu_stream stream;
};

static int run(struct gr_launch *launch, void *context)
{
    const struct target *target = context;
    cu_function kernel =
        launch->light.curve ? target->runner->light_kernel : target->runner->kernel;
    unsigned grid[3];

    gr_launch_grid(launch, grid);
    return GR_CU(cuLaunchKernel, kernel, grid[0], grid[1], grid[2], GR_BLOCK_WIDTH, GR_BLOCK_HEIGHT,
                 1, 0, target->stream, (void *[]){launch}, NULL);
}

static int wait_for_tensor(const struct gr_batch *batch, cu_stream stream)
{
    int error = GR_CU(cuStreamWaitEvent, stream, batch->written, 0);

    return error ? error : GR_CU(cuStreamWaitEvent, stream, batch->released, 0);
}

static int first_of(int error, int later)
{
    return error ? error : later;
}

int gr_run_on_gpu(struct gr_gpu_runner *runner, struct gr_job *job, const struct gr_batch *batch,
                  cu_stream stream)
{
    int error = gr_boxes_prepare(&runner->boxes_kernel, job);

    if (!error && job->is_pooled)
        error = wait_for_tensor(batch, stream);
    if (error)
        return error;
    if (job->staged_size)
        error = gr_staging_begin(&runner->staging, job, stream, runner->side);
    if (!error)
        error = gr_job_launch(job, run, &(struct target){runner, stream});
    if (!error && job->has_boxes_on_gpu)
        error = gr_run_boxes(&runner->boxes_kernel, job, stream);
    /* After a failure too, since part of the work may be queued. */
    if (job->staged_size)
        error = first_of(error, gr_staging_end(&runner->staging, stream));
    if (job->is_pooled)
        error = first_of(error, GR_CU(cuEventRecord, batch->written, stream));
    return error;
}
