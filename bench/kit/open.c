/* Loading the driver, and the kit's context and modules. */
#include "kit/internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

kit_symbol kit_lookup(struct kit *kit, const char *name)
{
    void *address = kit->cu.library ? dlsym(kit->cu.library, name) : NULL;
    kit_symbol symbol;

    memcpy(&symbol, &address, sizeof(symbol));
    return symbol;
}

const struct cu_driver *kit_driver(struct kit *kit)
{
    return &kit->cu;
}

void *kit_context(struct kit *kit)
{
    return kit->context;
}

int kit_make_current(struct kit *kit)
{
    if (!kit->context)
        return 0;
    return kit_result(kit, "cuCtxSetCurrent", kit->cu.cuCtxSetCurrent(kit->context));
}

static int load_module(struct kit *kit, const char *ptx, cu_module *handle)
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

static int find_kernel(struct kit *kit, cu_module module, const char *name,
                       struct kit_kernel **kernel)
{
    cu_function function = NULL;
    int error = KIT_CALL(kit, cuModuleGetFunction, &function, module, name);

    *kernel = (struct kit_kernel *)function;
    return error;
}

int kit_load(struct kit *kit, const char *ptx, const char *name, struct kit_kernel **kernel)
{
    cu_module module = NULL;
    int error = load_module(kit, ptx, &module);

    return error ? error : find_kernel(kit, module, name, kernel);
}

static int open_device(struct kit *kit, int ordinal)
{
    cu_module module = NULL;
    char why[256];
    int error;

    if (!cu_load(&kit->cu, CU_PROGRAM, why, sizeof why))
        return kit_fail(ENODEV, "%s", why);
    if (kit_result(kit, "cuInit", kit->cu.cuInit(0)) ||
        kit_result(kit, "cuDeviceGet", kit->cu.cuDeviceGet(&kit->device, ordinal)))
        return -ENODEV;
    error = kit_result(kit, "cuDevicePrimaryCtxRetain",
                       kit->cu.cuDevicePrimaryCtxRetain(&kit->context, kit->device));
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
    kit->cu.cuDevicePrimaryCtxRelease(kit->device);
}

void kit_close(struct kit *kit)
{
    if (!kit)
        return;
    if (kit->context)
        close_device(kit);
    free(kit);
}
