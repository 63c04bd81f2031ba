/* Ordering streams: events, and writing or waiting for a word. */
#include "internal.h"

#include <stdlib.h>

struct CUevent_st {
    struct milestone milestone;
};

static CUresult create_event(CUevent *event)
{
    *event = calloc(1, sizeof(**event));
    if (!*event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    driver.counts[TEST_DRIVER_EVENTS][0]++;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    return CALL(NEEDS_HEALTH, create_event(event));
}

static CUresult destroy_event(CUevent event)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    free(event);
    driver.counts[TEST_DRIVER_EVENTS][0]--;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    return CALL(NEEDS_CONTEXT | GIVES_BACK, destroy_event(event));
}

static CUresult record(CUevent event, CUstream handle)
{
    /* An empty task brings in what the stream waits for implicitly. */
    CUresult result = stream_submit_wait(handle, streams, 0);
    CUstream stream = NULL;

    if (!result)
        result = stream_find(handle, &stream);
    if (result)
        return result;
    event->milestone = (struct milestone){{0}};
    return ANSWER(&event->milestone.counts[stream - streams], stream->submitted);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return CALL(NEEDS_HEALTH, record(event, stream));
}

static CUresult record_context(CUcontext context, CUevent event)
{
    if (streams_are_capturing(context))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    for (int i = 0; i < MAX_STREAMS; i++)
        event->milestone.counts[i] = streams[i].context == context ? streams[i].submitted : 0;
    return context->fault;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    return CALL(NEEDS_INIT, record_context(context, event));
}

static CUresult raise_barrier(CUcontext context, CUevent event)
{
    for (int i = 0; i < MAX_STREAMS; i++)
        if (context->barrier.counts[i] < event->milestone.counts[i])
            context->barrier.counts[i] = event->milestone.counts[i];
    return context->fault;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    return CALL(NEEDS_INIT, raise_barrier(context, event));
}

/* With a NULL stream, the caller itself waits. */
static CUresult await_event(const CUstream *stream, struct milestone milestone)
{
    CUresult result = CUDA_SUCCESS;

    for (int i = 0; !result && i < MAX_STREAMS; i++)
        if (milestone.counts[i] > streams[i].completed)
            result = stream ? stream_submit_wait(*stream, &streams[i], milestone.counts[i])
                            : stream_await(&streams[i], milestone.counts[i]);
    return result;
}

CUresult cuEventSynchronize(CUevent event)
{
    return CALL(NEEDS_HEALTH, await_event(NULL, event->milestone));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    return CALL(NEEDS_HEALTH, await_event(&stream, event->milestone));
}

static bool step_write(struct task *task)
{
    __atomic_store_n((uint64_t *)task->operands[0].bytes, task->values[0].number, __ATOMIC_SEQ_CST);
    return true;
}

static bool step_wait(struct task *task)
{
    uint64_t word = __atomic_load_n((uint64_t *)task->operands[0].bytes, __ATOMIC_SEQ_CST);
    uint64_t value = task->values[0].number;

    switch (task->values[1].number) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == value;
    default:
        return word & value;
    }
}

static CUresult submit_word(CUstream stream, CUdeviceptr address, uint64_t value, unsigned flags,
                            bool write)
{
    struct task task = {
        .step = write ? step_write : step_wait,
        .operands = {{.address = address, .size = sizeof(value), .write = write}},
        .values = {{.number = value}, {.number = flags}},
    };

    if (!driver.stream_ops)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (flags > (write ? 0 : CU_STREAM_WAIT_VALUE_AND) || address % sizeof(value) ||
        !range_usable(context_current(), address, sizeof(value), write))
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream, &task);
}

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                 unsigned flags)
{
    return CALL(NEEDS_HEALTH, submit_word(stream, address, value, flags, true));
}

CUresult cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                unsigned flags)
{
    return CALL(NEEDS_HEALTH, submit_word(stream, address, value, flags, false));
}

static CUresult submit_writes(CUstream stream, unsigned count, const CUstreamBatchMemOpParams *list)
{
    CUresult result = count < 256 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

    for (unsigned i = 0; !result && i < count; i++)
        result = list[i].writeValue.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64
                     ? submit_word(stream, list[i].writeValue.address, list[i].writeValue.value64,
                                   list[i].writeValue.flags, true)
                     : CUDA_ERROR_NOT_SUPPORTED;
    return result;
}

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams *list,
                               unsigned flags)
{
    return CALL(NEEDS_HEALTH,
                flags ? CUDA_ERROR_INVALID_VALUE : submit_writes(stream, count, list));
}
