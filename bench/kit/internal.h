/* What the kit's own files share. */
#ifndef KIT_INTERNAL_H
#define KIT_INTERNAL_H

#include "kit/cpu.h"
#include "kit/kit.h"

/* The name and parameters of each driver function that the kit calls. */
#define KIT_DRIVER_CALLS(X)                                                                        \
    X(cuInit, (unsigned flags))                                                                    \
    X(cuGetErrorName, (int result, const char **name))                                             \
    X(cuDeviceGet, (int *device, int ordinal))                                                     \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                                      \
    X(cuDevicePrimaryCtxRelease_v2, (int device))                                                  \
    X(cuCtxPushCurrent_v2, (void *context))                                                        \
    X(cuCtxPopCurrent_v2, (void **context))                                                        \
    X(cuCtxSetCurrent, (void *context))                                                            \
    X(cuStreamCreate, (gpuring_stream * stream, unsigned flags))                                   \
    X(cuStreamDestroy_v2, (gpuring_stream stream))                                                 \
    X(cuStreamQuery, (gpuring_stream stream))                                                      \
    X(cuStreamSynchronize, (gpuring_stream stream))                                                \
    X(cuMemHostAlloc, (void **host, size_t size, unsigned flags))                                  \
    X(cuMemFreeHost, (void *host))                                                                 \
    X(cuMemHostRegister_v2, (void *host, size_t size, unsigned flags))                             \
    X(cuMemHostUnregister, (void *host))                                                           \
    X(cuMemHostGetDevicePointer_v2, (unsigned long long *mapped, void *host, unsigned flags))      \
    X(cuModuleLoadData, (void **module, const void *image))                                        \
    X(cuModuleUnload, (void *module))                                                              \
    X(cuModuleGetFunction, (struct kit_kernel * *kernel, void *module, const char *name))          \
    X(cuLaunchKernel, (struct kit_kernel * kernel, unsigned grid_x, unsigned grid_y,               \
                       unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,      \
                       unsigned shared, gpuring_stream stream, void **arguments, void **extra))

struct kit_module {
    struct kit_module *next;
    void *handle;
};

struct kit {
    void *library; /* NULL in a host kit */
    void *context;
    int device;
    gpuring_stream own_stream; /* stands in for GPURING_NO_STREAM */
    _Atomic(struct kit_module *) modules;
    struct kit_kernel *kernels[KIT_OPS];
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list.
#define KIT_DECLARE(name, parameters) int(*name) parameters;
    KIT_DRIVER_CALLS(KIT_DECLARE)
#undef KIT_DECLARE
};

/* The text of kernels.ptx. */
extern const char kit_ptx[];

/* Sets the message of kit_error(). kit_fail() then gives -code. */
__attribute__((format(printf, 1, 2))) void kit_explain(const char *format, ...);
#define kit_fail(code, ...) (kit_explain(__VA_ARGS__), -(code))

/* Pops the context that was pushed for a call, and gives that call's result. */
static inline int kit_pop(struct kit *kit, int result)
{
    void *context;

    kit->cuCtxPopCurrent_v2(&context);
    return result;
}

/* Calls the driver in the kit's context, and gives its CUresult. */
#define KIT_TRY(kit, name, ...)                                                                    \
    ((kit)->cuCtxPushCurrent_v2((kit)->context) ? (kit)->name(__VA_ARGS__)                         \
                                                : kit_pop(kit, (kit)->name(__VA_ARGS__)))

/* The same, giving 0 or -EIO. */
#define KIT_CALL(kit, name, ...) kit_result(kit, #name, KIT_TRY(kit, name, __VA_ARGS__))

#endif
