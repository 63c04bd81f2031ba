#ifndef GR_FORK_GPU_H
#define GR_FORK_GPU_H

/* For a child that has just been forked. It takes no lock and allocates nothing. */
void gr_fork_gpu_disown(void);

#endif
