/* Loading the driver, and the kit's context and modules. */
#include "kit/internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

kit_symbol kit_lookup(struct kit *kit, const char *name)
{
    void *address = kit->library ? dlsym(kit->library, name) : NULL;
    kit_symbol symbol;

    memcpy(&symbol, &address, sizeof(symbol));
    return symbol;
}

void *kit_context(struct kit *kit)
{
    return kit->context;
}

int kit_make_current(struct kit *kit)
{
    if (!kit->context)
        return 0;
    return kit_result(kit, "cuCtxSetCurrent", kit->cuCtxSetCurrent(kit->context));
}

static int load_module(struct kit *kit, const char *ptx, CUmodule *handle)
{
    struct kit_module *module;
    int error;

    if (!kit->context)
        return kit_fail(ENOTSUP, "a host kit runs no PTX");
    module = calloc(1, sizeof(*module));
    if (!module)
        return kit_fail(ENOMEM, "out of memory");
    error = KIT_CALL(kit, cuModuleLoadData, &module->handle, ptx);
    if (error) {
        free(module);
        return error;
    }
    *handle = module->handle;
    module->next = atomic_exchange(&kit->modules, module);
    return 0;
}

static int find_kernel(struct kit *kit, CUmodule module, const char *name,
                       struct kit_kernel **kernel)
{
    CUfunction function = NULL;
    int error = KIT_CALL(kit, cuModuleGetFunction, &function, module, name);

    *kernel = (struct kit_kernel *)function;
    return error;
}

int kit_load(struct kit *kit, const char *ptx, const char *name, struct kit_kernel **kernel)
{
    CUmodule module = NULL;
    int error = load_module(kit, ptx, &module);

    return error ? error : find_kernel(kit, module, name, kernel);
}

static int load_driver(struct kit *kit)
{
    static const struct {
        const char *name;
        size_t offset;
    } calls[] = {
#define KIT_LOCATE(name, parameters) {#name, offsetof(struct kit, name)},
        CUDA_KIT_FUNCTIONS(KIT_LOCATE)
#undef KIT_LOCATE
    };

    /* The driver starts threads, so it is never unloaded. */
    kit->library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!kit->library)
        return kit_fail(ENODEV, "no NVIDIA driver: %s", dlerror());
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        kit_symbol symbol = kit_lookup(kit, calls[i].name);

        if (!symbol)
            return kit_fail(ENODEV, "the NVIDIA driver is too old: it lacks %s", calls[i].name);
        memcpy((char *)kit + calls[i].offset, &symbol, sizeof(symbol));
    }
    return 0;
}

static int open_device(struct kit *kit, int ordinal)
{
    CUmodule module = NULL;
    int error = load_driver(kit);

    if (error)
        return error;
    if (kit_result(kit, "cuInit", kit->cuInit(0)) ||
        kit_result(kit, "cuDeviceGet", kit->cuDeviceGet(&kit->device, ordinal)))
        return -ENODEV;
    error = kit_result(kit, "cuDevicePrimaryCtxRetain",
                       kit->cuDevicePrimaryCtxRetain(&kit->context, kit->device));
    if (!error)
        error = kit_stream_new(kit, &kit->own_stream);
    if (!error)
        error = load_module(kit, kit_ptx, &module);
    for (int op = 0; !error && op < KIT_OPS; op++)
        error = find_kernel(kit, module, kit_ops[op].name, &kit->kernels[op]);
    /* A context sets itself up at its first launch. */
    return error ? error : kit_delay(kit, GPURING_NO_STREAM, 0);
}

int kit_open(uint32_t memory, int ordinal, struct kit **kit)
{
    struct kit *opened = calloc(1, sizeof(*opened));
    int error = 0;

    *kit = NULL;
    if (!opened)
        return kit_fail(ENOMEM, "out of memory");
    if (memory == GPURING_MEMORY_DEVICE)
        error = open_device(opened, ordinal);
    if (error)
        kit_close(opened);
    else
        *kit = opened;
    return error;
}

static void close_device(struct kit *kit)
{
    for (struct kit_module *module = kit->modules, *next; module; module = next) {
        next = module->next;
        (void)KIT_TRY(kit, cuModuleUnload, module->handle);
        free(module);
    }
    kit_stream_free(kit, kit->own_stream);
    kit->cuDevicePrimaryCtxRelease_v2(kit->device);
}

void kit_close(struct kit *kit)
{
    if (!kit)
        return;
    if (kit->context)
        close_device(kit);
    if (kit->library)
        dlclose(kit->library);
    free(kit);
}
