/* Device memory. A device pointer lies in an inaccessible mapping, so the CPU faults on it; tasks
 * reach the bytes through a second mapping of the memfd. */
#include "internal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRANULARITY ((size_t)2 << 20)

/* The memfd ends with this plus its GPU's number, by which an importer knows it. */
#define TRAILER UINT64_C(0x7465737467707500)

static struct allocation *allocations;

static struct allocation *allocation_new(int fd, size_t size, int gpu)
{
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    struct allocation *allocation;

    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, size, MADV_DONTFORK);
    allocation = malloc(sizeof(*allocation));
    if (!allocation)
        abort();
    *allocation = (struct allocation){
        .next = allocations, .bytes = bytes, .size = size, .fd = -1, .gpu = gpu, .users = 1};
    allocations = allocation;
    driver.counts[TEST_DRIVER_ALLOCATIONS][gpu]++;
    driver.counts[TEST_DRIVER_BYTES][gpu] += (int64_t)size;
    return allocation;
}

static void close_descriptor(struct allocation *allocation)
{
    if (allocation->fd >= 0)
        close(allocation->fd);
    allocation->fd = -1;
}

void allocation_put(struct allocation *allocation)
{
    struct allocation **link = &allocations;

    if (--allocation->users)
        return;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    driver.counts[TEST_DRIVER_ALLOCATIONS][allocation->gpu]--;
    driver.counts[TEST_DRIVER_BYTES][allocation->gpu] -= (int64_t)allocation->size;
    munmap(allocation->bytes, allocation->size);
    free(allocation);
}

void allocations_close_in_child(void)
{
    for (struct allocation *allocation = allocations; allocation; allocation = allocation->next)
        close_descriptor(allocation);
}

static struct allocation *from_handle(CUmemGenericAllocationHandle handle)
{
    struct allocation *allocation = allocations;

    while (allocation && ((uintptr_t)allocation != handle || !allocation->has_handle))
        allocation = allocation->next;
    return allocation;
}

static CUresult give_handle(struct allocation *allocation, CUmemGenericAllocationHandle *handle)
{
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->has_handle = true;
    return ANSWER(handle, (uintptr_t)allocation);
}

static size_t free_bytes(int gpu)
{
    int64_t left = driver.memory - driver.counts[TEST_DRIVER_BYTES][gpu];

    return left > 0 ? (size_t)left : 0;
}

static CUresult allocate(size_t size, int gpu, bool exportable, struct allocation **allocation)
{
    uint64_t trailer = TRAILER + (uint64_t)gpu;
    int fd;

    if (size > free_bytes(gpu))
        return CUDA_ERROR_OUT_OF_MEMORY;
    fd = memfd_create("test-gpu-memory", MFD_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    *allocation = NULL;
    if (pwrite(fd, &trailer, sizeof(trailer), (off_t)size) == sizeof(trailer))
        *allocation = allocation_new(fd, size, gpu);
    if (*allocation && exportable)
        (*allocation)->fd = fd;
    else
        close(fd);
    return *allocation ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    if (properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    if (gpu_of(properties->location.id) < 0)
        return CUDA_ERROR_INVALID_DEVICE;
    if (properties->requestedHandleTypes &&
        (properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
         !driver.can_export))
        return CUDA_ERROR_NOT_SUPPORTED;
    return properties->allocFlags.gpuDirectRDMACapable == driver.rdma ? CUDA_SUCCESS
                                                                      : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    (void)option;
    *granularity = GRANULARITY;
    return CALL(NEEDS_INIT, check_properties(properties));
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size,
                       const CUmemAllocationProp *properties)
{
    struct allocation *allocation = NULL;
    CUresult result = check_properties(properties);

    if (!result && (!size || size % GRANULARITY))
        result = CUDA_ERROR_INVALID_VALUE;
    if (!result)
        result = allocate(size, gpu_of(properties->location.id), properties->requestedHandleTypes,
                          &allocation);
    return result ? result : give_handle(allocation, handle);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    return CALL(NEEDS_INIT, flags ? CUDA_ERROR_INVALID_VALUE : create(handle, size, properties));
}

static CUresult release(struct allocation *allocation)
{
    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;
    allocation->has_handle = false;
    close_descriptor(allocation);
    allocation_put(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return CALL(NEEDS_INIT | GIVES_BACK, release(from_handle(handle)));
}

/* The descriptor lacks close-on-exec, since the real driver does not promise it. */
static CUresult export(int *fd, struct allocation *allocation, CUmemAllocationHandleType type)
{
    if (!allocation || allocation->fd < 0 || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_INVALID_VALUE;
    *fd = dup(allocation->fd);
    return *fd < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    return CALL(NEEDS_INIT,
                flags ? CUDA_ERROR_INVALID_VALUE : export(fd, from_handle(handle), type));
}

static CUresult import(CUmemGenericAllocationHandle *handle, int fd, CUmemAllocationHandleType type)
{
    uint64_t trailer = 0;
    struct stat status;
    off_t size;

    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || fstat(fd, &status))
        return CUDA_ERROR_INVALID_VALUE;
    size = status.st_size - (off_t)sizeof(trailer);
    if (pread(fd, &trailer, sizeof(trailer), size) < 0 || trailer - TRAILER >= MAX_GPUS)
        return CUDA_ERROR_INVALID_VALUE;
    for (int device = 0; device < driver.visible_count; device++)
        if (gpu_of(device) == (int)(trailer - TRAILER))
            return give_handle(allocation_new(fd, (size_t)size, gpu_of(device)), handle);
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                        CUmemAllocationHandleType type)
{
    return CALL(NEEDS_INIT, import(handle, (int)(intptr_t)fd, type));
}

/* Finds addresses that are aligned to the granularity, and that the CPU cannot use. */
static CUresult claim_addresses(CUdeviceptr *address, size_t size)
{
    char *wide = mmap(NULL, size + GRANULARITY, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t before = -(uintptr_t)wide % GRANULARITY, page = (size_t)getpagesize();

    if (wide == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    munmap(wide, before);
    munmap(wide + before + (size + page - 1) / page * page, GRANULARITY - before);
    return ANSWER(address, (uintptr_t)(wide + before));
}

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment)
{
    CUresult result;

    if (!size || size % GRANULARITY || (alignment & (alignment - 1)) || alignment > GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    result = claim_addresses(address, size);
    if (!result)
        range_add(RESERVED, *address, size);
    return result;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)hint;
    return CALL(NEEDS_INIT, flags ? CUDA_ERROR_INVALID_VALUE : reserve(address, size, alignment));
}

static CUresult remove_whole(enum range_kind kind, CUdeviceptr address, size_t size)
{
    struct range *range = range_at(kind, address);

    if (!range || range->size != size ||
        (kind == RESERVED && range_overlapping(false, address, size)))
        return CUDA_ERROR_INVALID_VALUE;
    range_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    return CALL(NEEDS_INIT | GIVES_BACK, remove_whole(RESERVED, address, size));
}

static CUresult map(CUdeviceptr address, size_t size, size_t offset, struct allocation *allocation)
{
    if (!allocation || address % GRANULARITY || range_overlapping(false, address, size) ||
        !range_covers(range_overlapping(true, address, size), address, size))
        return CUDA_ERROR_INVALID_VALUE;
    if (offset || size != allocation->size)
        return CUDA_ERROR_NOT_SUPPORTED;
    range_add(MAPPED, address, size)->allocation = allocation;
    allocation->users++;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    return CALL(NEEDS_INIT,
                flags ? CUDA_ERROR_INVALID_VALUE : map(address, size, offset, from_handle(handle)));
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    return CALL(NEEDS_INIT | GIVES_BACK, remove_whole(MAPPED, address, size));
}

static CUresult set_access(struct range *range, size_t size, const CUmemAccessDesc *access)
{
    if (!range || range->size != size || access->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    if (gpu_of(access->location.id) != range->allocation->gpu)
        return CUDA_ERROR_INVALID_DEVICE;
    return ANSWER(&range->access, (int)access->flags);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    return CALL(NEEDS_INIT, count != 1 ? CUDA_ERROR_INVALID_VALUE
                                       : set_access(range_at(MAPPED, address), size, access));
}

static CUresult allocate_private(CUdeviceptr *address, size_t size)
{
    struct allocation *allocation = NULL;
    CUresult result = CUDA_ERROR_INVALID_VALUE;

    if (size)
        result = allocate(size, context_current()->gpu, false, &allocation);
    if (result)
        return result;
    result = claim_addresses(address, size);
    if (result)
        allocation_put(allocation);
    else
        range_add(DEVICE_ALLOCATED, *address, size)->allocation = allocation;
    return result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    return CALL(NEEDS_HEALTH, allocate_private(address, size));
}

CUresult cuMemGetInfo_v2(size_t *left, size_t *total)
{
    return CALL(NEEDS_HEALTH,
                (*total = (size_t)driver.memory, ANSWER(left, free_bytes(context_current()->gpu))));
}
