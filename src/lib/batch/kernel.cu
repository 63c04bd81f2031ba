/* The GPU's entry points. make-ptx compiles them into kernel.ptx, with clang and no toolkit. */
#include "batch/kernel.h"

#define KERNEL extern "C" __attribute__((global, launch_bounds(GR_BLOCK_WIDTH * GR_BLOCK_HEIGHT)))

GR_INLINE void run_this_thread(const struct gr_launch *launch, bool has_light)
{
    gr_run_thread(launch, has_light,
                  __nvvm_read_ptx_sreg_ctaid_x() * GR_BLOCK_WIDTH + __nvvm_read_ptx_sreg_tid_x(),
                  __nvvm_read_ptx_sreg_ctaid_y() * GR_BLOCK_HEIGHT + __nvvm_read_ptx_sreg_tid_y(),
                  __nvvm_read_ptx_sreg_ctaid_z());
}

KERNEL void gpuring_convert_frames(const struct gr_launch launch)
{
    run_this_thread(&launch, false);
}

KERNEL void gpuring_convert_light(const struct gr_launch launch)
{
    run_this_thread(&launch, true);
}
