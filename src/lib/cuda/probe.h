/* Finding out whether a GPU can hold a ring. */
#ifndef GR_PROBE_H
#define GR_PROBE_H

#include "cuda/gpu.h"
#include "gpuring.h"

/* As gpuring_probe(), but the GPU stays bound, whatever the result, until the caller unbinds it. */
int gr_probe(struct gr_gpu *gpu, const char *wanted, struct gpuring_gpu_info *info);

/* Its first steps. */
int gr_probe_without_context(struct gr_gpu *gpu, const char *wanted, struct gpuring_gpu_info *info);

#endif
