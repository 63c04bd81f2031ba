/* Finding a GPU. */
#ifndef GR_GPU_H
#define GR_GPU_H

#include "cuda/driver.h"

struct gr_gpu {
    int device, ordinal;
    struct cu_uuid uuid;
    char name[64];
    cu_context context;            /* NULL until bound */
    bool retained;                 /* the context is the primary one, and we hold a reference */
    cu_stream stream;              /* our own, for work that we wait for */
    cu_stream follower;            /* our own, for fences that follow all other streams */
    _Atomic(cu_event) spare_event; /* for gr_stream_chain(), unless a thread has borrowed it */
};

struct gr_uuid_text {
    char text[48];
};

/* In nvidia-smi's form, "GPU-...". */
struct gr_uuid_text gr_uuid_text(const uint8_t uuid[16]);

/* Finds a GPU by ordinal or UUID text; NULL is the current context's, else the first. This
 * starts CUDA and makes no context. */
int gr_gpu_find(struct gr_gpu *gpu, const char *wanted);

/* The device of the calling thread's context, or -1. */
int gr_gpu_current_device(void);

/* Gives -ENOTSUP unless the GPU can share memory by descriptor. */
int gr_gpu_check_export(const struct gr_gpu *gpu);

#endif
