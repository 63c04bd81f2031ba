/* The kernel's threads, one after another. */
#include "batch/kernel.h"
#include "batch/run.h"

GR_INLINE void run_grid(const struct gr_launch *launch, bool has_light)
{
    unsigned grid[3];

    gr_launch_grid(launch, grid);
    for (uint32_t z = 0; z < grid[2]; z++)
        for (uint32_t y = 0; y < grid[1] * GR_BLOCK_HEIGHT; y++)
            for (uint32_t x = 0; x < grid[0] * GR_BLOCK_WIDTH; x++)
                gr_run_thread(launch, has_light, x, y, z);
}

/* Apart, so that the plain kernel is compiled as if it were alone. */
__attribute__((noinline)) static void run_with_light(const struct gr_launch *launch)
{
    run_grid(launch, true);
}

static int run(struct gr_launch *launch, void *unused)
{
    (void)unused;
    if (launch->light.curve)
        run_with_light(launch);
    else
        run_grid(launch, false);
    return 0;
}

int gr_run_on_cpu(struct gr_job *job)
{
    return gr_job_launch(job, run, NULL);
}
