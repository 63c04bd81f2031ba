#ifndef GR_FORK_NVIDIA_H
#define GR_FORK_NVIDIA_H

/* For a child that has just been forked. It takes no lock and allocates nothing. */
void gr_fork_nvidia_drop(void);

#endif
