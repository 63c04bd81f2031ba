/* Copying and setting memory. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { TARGET, SOURCE };
enum { ROW_SIZE, ROWS, TARGET_PITCH, SOURCE_PITCH };

static bool step_copy(struct task *task)
{
    const union kit_value *shape = task->values;
    const char *source = task->operands[SOURCE].bytes;
    char *target = task->operands[TARGET].bytes;

    for (size_t row = 0; row < shape[ROWS].number; row++)
        memmove(target + row * shape[TARGET_PITCH].number,
                source + row * shape[SOURCE_PITCH].number, shape[ROW_SIZE].number);
    return true;
}

/* Memory that the driver does not know is taken for the host's, and pageable. */
static bool prepare(struct operand *operand)
{
    if (range_usable(context_current(), operand->address, operand->size, operand->write))
        return true;
    operand->bytes = as_pointer(operand->address);
    return operand->address && !range_overlapping(false, operand->address, 1) &&
           !range_overlapping(true, operand->address, 1);
}

/* As in the real driver, a pageable source is read at once, and a pageable target is awaited. */
static CUresult copy_rows(CUdeviceptr target, size_t target_pitch, CUdeviceptr source,
                          size_t source_pitch, size_t row_size, size_t rows, CUstream stream)
{
    struct task task = {
        .step = step_copy,
        .operands = {{.address = target, .size = (rows - 1) * target_pitch + row_size, .write = 1},
                     {.address = source, .size = (rows - 1) * source_pitch + row_size}},
        .values = {{row_size}, {rows}, {target_pitch}, {source_pitch}},
    };
    struct operand *from = &task.operands[SOURCE];
    CUresult result;

    if (!row_size || !rows)
        return CUDA_SUCCESS;
    if (target_pitch < row_size || source_pitch < row_size || !prepare(&task.operands[TARGET]) ||
        !prepare(from))
        return CUDA_ERROR_INVALID_VALUE;
    if (from->bytes) {
        task.staging = malloc(task.staging_size = from->size);
        if (!task.staging)
            return CUDA_ERROR_OUT_OF_MEMORY;
        from->bytes = memcpy(task.staging, from->bytes, from->size);
    }
    result = stream_submit(stream, &task);
    return !result && task.operands[TARGET].bytes ? stream_synchronize(stream) : result;
}

static CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_rows(target, size, source, size, size, 1, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return CALL(NEEDS_HEALTH, copy(target, source, size, stream));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    return CALL(NEEDS_HEALTH, copy(target, (uintptr_t)source, size, stream));
}

CUresult cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    return CALL(NEEDS_HEALTH, copy((uintptr_t)target, source, size, stream));
}

/* Gives 0, which no copy accepts, for memory that is not of the stated type. */
static CUdeviceptr locate(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset)
{
    CUdeviceptr address = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
    struct range *range = range_overlapping(false, address, 1);
    CUmemorytype actual = range && range->allocation ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;

    return type == actual || type == CU_MEMORYTYPE_UNIFIED ? address + offset : 0;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *it, CUstream stream)
{
    CUdeviceptr target = locate(it->dstMemoryType, it->dstHost, it->dstDevice,
                                it->dstY * it->dstPitch + it->dstXInBytes);
    CUdeviceptr source = locate(it->srcMemoryType, it->srcHost, it->srcDevice,
                                it->srcY * it->srcPitch + it->srcXInBytes);

    return copy_rows(target, it->dstPitch, source, it->srcPitch, it->WidthInBytes, it->Height,
                     stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *shape, CUstream stream)
{
    return CALL(NEEDS_HEALTH, copy_2d(shape, stream));
}

static bool step_set(struct task *task)
{
    uint32_t word = (uint32_t)task->values[0].number;
    unsigned char *bytes = task->operands[TARGET].bytes;

    for (size_t i = 0; i < task->operands[TARGET].size; i++)
        bytes[i] = (unsigned char)(word >> (i % sizeof(word) * 8));
    return true;
}

static CUresult set(CUdeviceptr target, uint32_t word, size_t size, CUstream stream)
{
    struct task task = {
        .step = step_set,
        .operands = {{.address = target, .size = size, .write = true}},
        .values = {{word}},
    };

    if (!range_usable(context_current(), target, size, true))
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream, &task);
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t count, CUstream stream)
{
    return CALL(NEEDS_HEALTH, set(target, byte * 0x01010101U, count, stream));
}

CUresult cuMemsetD32_v2(CUdeviceptr target, unsigned word, size_t count)
{
    return CALL(NEEDS_HEALTH, set(target, word, count * sizeof(word), NULL));
}
