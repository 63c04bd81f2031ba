/* The GPU's entry point. make-ptx compiles it into kernel.ptx, with clang and no toolkit. */
#include "batch/kernel.h"

extern "C" __attribute__((global, launch_bounds(GR_BLOCK_WIDTH *GR_BLOCK_HEIGHT))) void
gpuring_convert_frames(const struct gr_launch launch)
{
    gr_run_thread(&launch,
                  __nvvm_read_ptx_sreg_ctaid_x() * GR_BLOCK_WIDTH + __nvvm_read_ptx_sreg_tid_x(),
                  __nvvm_read_ptx_sreg_ctaid_y() * GR_BLOCK_HEIGHT + __nvvm_read_ptx_sreg_tid_y(),
                  __nvvm_read_ptx_sreg_ctaid_z());
}
