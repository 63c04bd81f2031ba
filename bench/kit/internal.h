/* What the kit's own files share. */
#ifndef KIT_INTERNAL_H
#define KIT_INTERNAL_H

#include "kit/cpu.h"
#include "kit/kit.h"
#include "private/cuda_api.h"

struct kit_module {
    struct kit_module *next;
    cu_module handle;
};

struct kit {
    struct cu_driver cu; /* zero in a host kit */
    cu_context context;
    int device;
    gpuring_stream own_stream; /* stands in for GPURING_NO_STREAM */
    _Atomic(struct kit_module *) modules;
    struct kit_kernel *kernels[KIT_OPS];
};

/* The text of kernels.ptx. */
extern const char kit_ptx[];

/* Sets the message of kit_error(). kit_fail() then gives -code. */
__attribute__((format(printf, 1, 2))) void kit_explain(const char *format, ...);
#define kit_fail(code, ...) (kit_explain(__VA_ARGS__), -(code))

/* Pops the context that was pushed for a call, and gives that call's result. */
static inline cu_result kit_pop(struct kit *kit, cu_result result)
{
    cu_context context;

    kit->cu.cuCtxPopCurrent(&context);
    return result;
}

/* Calls the driver in the kit's context, and gives its result. */
#define KIT_TRY(kit, name, ...)                                                                    \
    ((kit)->cu.cuCtxPushCurrent((kit)->context) ? (kit)->cu.name(__VA_ARGS__)                      \
                                                : kit_pop(kit, (kit)->cu.name(__VA_ARGS__)))

/* The same, giving 0 or -EIO. */
#define KIT_CALL(kit, name, ...) kit_result(kit, #name, KIT_TRY(kit, name, __VA_ARGS__))

#endif
