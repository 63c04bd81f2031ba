/* Choosing a GPU, and borrowing a context on it without disturbing the caller's. */
#ifndef GR_GPU_H
#define GR_GPU_H

#include <stdbool.h>

#include "driver.h"

struct gr_gpu {
    int device, ordinal;
    struct cu_uuid uuid;
    char name[64];
    cu_context context; /* NULL until bound */
    bool retained;      /* the context is the primary one, and we hold a reference */
    cu_stream stream;   /* our own, for work that we wait for */
    cu_stream follower; /* our own, for tickets that follow all other streams */
};

struct gr_uuid_text {
    char text[48];
};

/* In nvidia-smi's form, "GPU-...". */
struct gr_uuid_text gr_uuid_text(const uint8_t uuid[16]);

/* Finds a GPU by ordinal or UUID text; NULL is the current context's, else the first. This
 * starts CUDA and makes no context. */
int gr_gpu_find(struct gr_gpu *gpu, const char *wanted);

/* Binds the current context if it is on this GPU, and otherwise the primary one. */
int gr_gpu_bind(struct gr_gpu *gpu);
void gr_gpu_unbind(struct gr_gpu *gpu);

/* Makes the context current. Gives an error, or a value for gr_gpu_leave(). */
int gr_gpu_enter(const struct gr_gpu *gpu);
void gr_gpu_leave(int entered);

/* Gives -EIO once a fault has killed the context, and all the work queued in it. */
int gr_gpu_check_health(const struct gr_gpu *gpu);

/* Gives -ENOTSUP unless the GPU can share memory by descriptor. */
int gr_gpu_check_export(const struct gr_gpu *gpu);

#endif
