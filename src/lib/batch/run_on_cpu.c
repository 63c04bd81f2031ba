/* The kernel's threads, one after another. */
#include "batch/kernel.h"
#include "batch/run.h"

static int run(struct gr_launch *launch, void *unused)
{
    unsigned grid[3];

    (void)unused;
    gr_launch_grid(launch, grid);
    for (uint32_t z = 0; z < grid[2]; z++)
        for (uint32_t y = 0; y < grid[1] * GR_BLOCK_HEIGHT; y++)
            for (uint32_t x = 0; x < grid[0] * GR_BLOCK_WIDTH; x++)
                gr_run_thread(launch, x, y, z);
    return 0;
}

int gr_run_on_cpu(struct gr_job *job)
{
    return gr_job_launch(job, run, NULL);
}
