/* The entry point for boxes in device memory. make-ptx compiles it into boxes.ptx, a module of its
 * own, so that only the programs that use it wait for the driver to compile it. */
#include "batch/kernel.h"

#pragma clang diagnostic ignored "-Wc99-designator"
#pragma clang diagnostic ignored "-Wmissing-field-initializers"
#pragma clang force_cuda_host_device begin
#include "batch/geometry.c" /* NOLINT(bugprone-suspicious-include): the same code for both */
#pragma clang force_cuda_host_device end

#include "batch/kernel_boxes.h"

#define THREADS (GR_BLOCK_WIDTH * GR_BLOCK_HEIGHT)
#define KERNEL extern "C" __attribute__((global, flatten, launch_bounds(THREADS)))
#define SHARED static __attribute__((shared))

typedef uint32_t __attribute__((may_alias)) word;

KERNEL void gpuring_convert_boxes(const struct gr_boxes_launch launch)
{
    /* With a pointer into the parameter, the compiler would give every thread its own copy. */
    SHARED struct gr_boxes_launch copy;
    SHARED struct gr_item item;
    uint32_t lane = __nvvm_read_ptx_sreg_tid_x(), line = __nvvm_read_ptx_sreg_tid_y();
    uint32_t y = (__nvvm_read_ptx_sreg_ctaid_y() * GR_BLOCK_HEIGHT + line) * GR_TILE_HEIGHT;

    GR_KEEP_ROLLED
    for (uint32_t i = line * GR_BLOCK_WIDTH + lane; i < sizeof copy / sizeof(word); i += THREADS)
        ((word *)&copy)[i] = ((const word *)&launch)[i];
    __syncthreads();
    if (lane == 0 && line == 0)
        gr_plan_box(&copy, __nvvm_read_ptx_sreg_ctaid_z(), &item);
    __syncthreads();
    if (y < launch.output.height)
        gr_write_tile(&launch.output, &item, copy.light.curve ? &copy.light : NULL,
                      __nvvm_read_ptx_sreg_ctaid_x() * GR_TILE_WIDTH, y, lane);
}
