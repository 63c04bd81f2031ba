#include "cuda/device_memory.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/fork_safe.h"
#include "protocol/layout.h"

#define RDMA_CAPABLE 1 /* the byte of allocFlags.gpuDirectRDMACapable */

/* A network card can reach the slots only if they were made for it, and that cannot be added. */
static bool can_do_rdma(const struct gr_gpu *gpu)
{
    int supported = 0;

    return gr_cu.cuDeviceGetAttribute(&supported, CU_HAS_RDMA, gpu->device) == CU_OK && supported;
}

static int explain_shortage(const struct gr_gpu *gpu, uint64_t size)
{
    size_t available = 0, total = 0;

    if (!gpu->context)
        return gr_fail(
            ENOMEM,
            "the slots need %" PRIu64
            " bytes of GPU memory, and %s has less free (%s): use fewer or smaller slots",
            size, gpu->name, gpuring_error());
    gr_cu.cuMemGetInfo(&available, &total);
    return gr_fail(ENOMEM,
                   "the slots need %" PRIu64 " bytes of GPU memory, and %s has %zu free of %zu "
                   "(%s): use fewer or smaller slots",
                   size, gpu->name, available, total, gpuring_error());
}

int gr_device_memory_create(const struct gr_gpu *gpu, uint64_t *size)
{
    const struct cu_allocation allocation = {
        .type = CU_PINNED,
        .handle_types = CU_POSIX_FD,
        .location = {CU_ON_DEVICE, gpu->device},
        .flags[RDMA_CAPABLE] = can_do_rdma(gpu),
    };
    size_t granularity = 0;
    cu_handle handle;
    int fd = -1;
    int error = gr_gpu_check_export(gpu);

    if (!error)
        error =
            GR_CU(cuMemGetAllocationGranularity, &granularity, &allocation, CU_MINIMUM_GRANULARITY);
    if (error)
        return error;
    *size = gr_round_up(*size, granularity ? granularity : 1);
    error = GR_CU(cuMemCreate, &handle, *size, &allocation, 0);
    if (error) {
        /* A size far beyond the GPU's is refused as invalid, not as out of memory. */
        size_t available, total;
        bool too_large = gr_cu.cuMemGetInfo(&available, &total) == CU_OK && *size > total;
        return error == -ENOMEM || too_large ? explain_shortage(gpu, *size) : error;
    }

    /* Not inside gr_fd_begin(): the driver takes its own locks around fork. */
    error = GR_CU(cuMemExportToShareableHandle, &fd, handle, CU_POSIX_FD, 0);
    if (!error) {
        gr_fd_begin();
        fd = gr_fd_end(fd);
        error = fd < 0 ? gr_fail_errno(errno, "cannot keep the slots' descriptor") : 0;
    }
    gr_cu.cuMemRelease(handle);
    return error ? error : fd;
}

static int map_handle(const struct gr_gpu *gpu, cu_handle handle, size_t size, bool writable,
                      cu_pointer *address)
{
    const struct cu_access access = {.location = {CU_ON_DEVICE, gpu->device},
                                     .flags = writable ? CU_READ_WRITE : CU_READ};
    int error = GR_CU(cuMemAddressReserve, address, size, 0, 0, 0);

    if (error)
        return error;
    error = GR_CU(cuMemMap, *address, size, 0, handle, 0);
    if (!error) {
        error = GR_CU(cuMemSetAccess, *address, size, &access, 1);
        if (error)
            gr_cu.cuMemUnmap(*address, size);
    }
    if (error)
        gr_cu.cuMemAddressFree(*address, size);
    return error;
}

int gr_device_memory_map(const struct gr_gpu *gpu, int fd, size_t size, bool writable,
                         void **address)
{
    cu_handle handle;
    cu_pointer mapped;
    int error = GR_CU(cuMemImportFromShareableHandle, &handle, (void *)(intptr_t)fd, CU_POSIX_FD);

    if (error)
        return error;
    error = map_handle(gpu, handle, size, writable, &mapped);
    gr_cu.cuMemRelease(handle); /* the mapping has its own reference */
    if (!error)
        *address = (void *)(uintptr_t)mapped;
    return error;
}

void gr_device_memory_unmap(void *address, size_t size)
{
    gr_cu.cuMemUnmap((uintptr_t)address, size);
    gr_cu.cuMemAddressFree((uintptr_t)address, size);
}
