/* The address space as the GPU sees it, and pinned host memory. */
#include "internal.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct range *ranges;

struct range *range_add(enum range_kind kind, CUdeviceptr base, size_t size)
{
    struct range *range = malloc(sizeof(*range));

    if (!range)
        abort();
    *range = (struct range){.next = ranges, .kind = kind, .base = base, .size = size, .users = 1};
    if (kind != RESERVED && kind != MAPPED) {
        range->owner = context_current();
        range->access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    }
    driver.counts[TEST_DRIVER_RANGES][0]++;
    ranges = range;
    return range;
}

struct range *range_at(enum range_kind kind, CUdeviceptr base)
{
    struct range *range = ranges;

    while (range && (range->kind != kind || range->base != base))
        range = range->next;
    return range;
}

struct range *range_overlapping(bool reservation, CUdeviceptr base, size_t size)
{
    for (struct range *range = ranges; range; range = range->next)
        if ((range->kind == RESERVED) == reservation && base < range->base + range->size &&
            range->base < base + size)
            return range;
    return NULL;
}

bool range_covers(const struct range *range, CUdeviceptr base, size_t size)
{
    return range && base >= range->base && size <= range->size &&
           base - range->base <= range->size - size;
}

struct range *range_usable(CUcontext context, CUdeviceptr base, size_t size, bool write)
{
    struct range *range = range_overlapping(false, base, 1);
    int access = write ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;

    if (!range_covers(range, base, size) || (range->access & access) != access)
        return NULL;
    return !range->allocation || range->allocation->gpu == context->gpu ? range : NULL;
}

void *range_reach(const struct range *range, CUdeviceptr address)
{
    return range->allocation ? range->allocation->bytes + (address - range->base)
                             : as_pointer(address);
}

void range_put(struct range *range)
{
    if (--range->users)
        return;
    if (range->kind != MAPPED && range->kind != HOST_REGISTERED)
        munmap(as_pointer(range->base), range->size);
    if (range->allocation)
        allocation_put(range->allocation);
    free(range);
}

void range_remove(struct range *range)
{
    struct range **link = &ranges;

    while (*link != range)
        link = &(*link)->next;
    *link = range->next;
    range->removed = true;
    driver.counts[TEST_DRIVER_RANGES][0]--;
    range_put(range);
}

void ranges_remove_owned(CUcontext owner)
{
    for (struct range *range = ranges, *next; range; range = next) {
        next = range->next;
        if (range->owner == owner)
            range_remove(range);
    }
}

/* As in the real driver, freeing waits for every stream, a parked one too. */
static CUresult drain_and_remove(enum range_kind kind, CUdeviceptr base, CUresult missing)
{
    CUresult fault = streams_drain(context_current());
    struct range *range = range_at(kind, base);

    if (!range)
        return missing;
    range_remove(range);
    return fault;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    return CALL(NEEDS_CONTEXT | GIVES_BACK,
                drain_and_remove(DEVICE_ALLOCATED, address, CUDA_ERROR_INVALID_VALUE));
}

static CUresult allocate_host(void **host, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    range_add(HOST_ALLOCATED, (uintptr_t)bytes, size);
    return ANSWER(host, bytes);
}

CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags)
{
    (void)flags;
    return CALL(NEEDS_HEALTH, allocate_host(host, size));
}

CUresult cuMemFreeHost(void *host)
{
    return CALL(NEEDS_CONTEXT | GIVES_BACK,
                drain_and_remove(HOST_ALLOCATED, (uintptr_t)host, CUDA_ERROR_INVALID_VALUE));
}

/* It changes no byte, though others may be writing. */
static bool is_writable(void *host)
{
    return syscall(SYS_futex, host, FUTEX_WAKE_OP, 0, 0, host, FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) >=
           0;
}

static CUresult register_host(void *host, size_t size, unsigned flags)
{
    enum { READ_ONLY = 8 };
    CUdeviceptr base = (uintptr_t)host;

    if (!driver.pins_read_only && flags & READ_ONLY)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!base || !size || (!driver.pins_read_only && !is_writable(host)))
        return CUDA_ERROR_INVALID_VALUE;
    if (range_overlapping(false, base, size))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    range_add(HOST_REGISTERED, base, size);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
    return CALL(NEEDS_HEALTH, register_host(host, size, flags));
}

CUresult cuMemHostUnregister(void *host)
{
    return CALL(
        NEEDS_CONTEXT | GIVES_BACK,
        drain_and_remove(HOST_REGISTERED, (uintptr_t)host, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
}

static CUresult map_host(CUdeviceptr *mapped, CUdeviceptr host, unsigned flags)
{
    struct range *range = range_overlapping(false, host, 1);

    return !range || range->allocation || flags ? CUDA_ERROR_INVALID_VALUE : ANSWER(mapped, host);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *mapped, void *host, unsigned flags)
{
    return CALL(NEEDS_HEALTH, map_host(mapped, (uintptr_t)host, flags));
}
