#include "cuda/stream_order.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/error.h"

/* No member has this column. */
#define PROBE_MEMBER GPURING_MAX_MEMBERS

/* Calls on the streams that every thread shares. The counts order nothing. */
enum { ALL, LEGACY, SHARED_STREAMS };
static _Atomic uint64_t uses[SHARED_STREAMS];
static _Thread_local uint64_t own_uses[SHARED_STREAMS];

static bool is_legacy(cu_stream stream)
{
    return (uintptr_t)stream <= 1; /* NULL, or CU_STREAM_LEGACY */
}

static void note_use(cu_stream stream)
{
    if (stream != GPURING_ALL_STREAMS && !is_legacy(stream))
        return;
    int which = is_legacy(stream) ? LEGACY : ALL;
    own_uses[which]++;
    atomic_fetch_add_explicit(&uses[which], 1, memory_order_relaxed);
}

static uint64_t uses_by_others(int which)
{
    return atomic_load_explicit(&uses[which], memory_order_relaxed) - own_uses[which];
}

uint64_t gr_stream_uses_by_others(cu_stream stream)
{
    return uses_by_others(ALL) + (is_legacy(stream) ? uses_by_others(LEGACY) : 0);
}

cu_pointer gr_fence_address(const struct gr_fence_table *fences, uint32_t slot, uint32_t member)
{
    return fences->device + slot * sizeof(struct gr_fence_row) + member * sizeof(gr_word);
}

static cu_result synchronize_relaxed(cu_stream stream)
{
    unsigned mode = gr_context_relax_capture();
    cu_result result = stream == GPURING_ALL_STREAMS ? gr_cu.cuCtxSynchronize()
                                                     : gr_cu.cuStreamSynchronize(stream);

    gr_context_restore_capture(mode);
    return result;
}

int gr_fence_table_register(struct gr_fence_table *fences, const struct gr_gpu *gpu,
                            struct gr_fence_row *rows, size_t size)
{
    int error = GR_CU(cuMemHostRegister, rows, size, CU_REGISTER_PORTABLE | CU_REGISTER_DEVICE_MAP);

    if (error)
        return error;
    fences->host = rows;
    error = GR_CU(cuMemHostGetDevicePointer, &fences->device, rows, 0);
    /* The device attributes for this have changed meaning between drivers. The call's result
     * is enough: waiting for the write would cost a turn on a busy GPU. */
    if (!error && gr_fence_table_touch(fences, gpu))
        return gr_fail(ENOTSUP,
                       "%s has no stream memory operations (%s): GPURING_SYNC_STREAMS works "
                       "without them, by waiting for the stream",
                       gpu->name, gpuring_error());
    return error;
}

void gr_fence_table_unregister(struct gr_fence_table *fences, const struct gr_gpu *gpu)
{
    if (!fences->host)
        return;
    synchronize_relaxed(gpu->stream);
    gr_cu.cuMemHostUnregister(fences->host);
    fences->host = NULL;
}

int gr_fence_table_touch(const struct gr_fence_table *fences, const struct gr_gpu *gpu)
{
    return gr_stream_signal_fence(fences, gpu->stream, 0, PROBE_MEMBER, 1);
}

static int check_capture(cu_result result, const char *call)
{
    if (gr_driver_is_capture_error(result))
        return gr_fail(EINVAL, "a stream is capturing a graph: launch the graph, and then make "
                               "this call outside the capture");
    return gr_driver_check(result, call);
}

/* No mode lets a call on the whole context pass a capture, and none can be seen beforehand. */
static int check_all_streams(cu_result result, const char *call)
{
    if (gr_driver_is_capture_error(result))
        return gr_fail(EINVAL,
                       "a stream was capturing a graph when gpuring waited for all streams (%s), "
                       "so the driver aborts that capture: give gpuring one stream (stream= in "
                       "Python), or make this call outside the capture",
                       call);
    return gr_driver_check(result, call);
}

int gr_stream_check(cu_stream stream)
{
    unsigned status = CU_NOT_CAPTURING;

    note_use(stream);
    if (stream == GPURING_ALL_STREAMS)
        return 0; /* the driver refuses those calls itself */
    cu_result result = gr_cu.cuStreamIsCapturing(stream, &status);
    return check_capture(status == CU_NOT_CAPTURING ? result : CU_FIRST_CAPTURE_ERROR,
                         "cuStreamIsCapturing");
}

int gr_stream_sync(cu_stream stream)
{
    int error = gr_stream_check(stream);

    if (error)
        return error;
    return stream == GPURING_ALL_STREAMS
               ? check_all_streams(synchronize_relaxed(stream), "cuCtxSynchronize")
               : gr_driver_check(synchronize_relaxed(stream), "cuStreamSynchronize");
}

int gr_stream_record(const struct gr_gpu *gpu, cu_stream stream, cu_event event)
{
    int error = gr_stream_check(stream);

    if (error)
        return error;
    if (stream != GPURING_ALL_STREAMS)
        return GR_CU(cuEventRecord, event, stream);
    return gr_cu.cuCtxRecordEvent
               ? check_all_streams(gr_cu.cuCtxRecordEvent(gpu->context, event), "cuCtxRecordEvent")
               : gr_stream_sync(stream);
}

int gr_stream_link(cu_event event, cu_stream first, cu_stream then)
{
    int error = GR_CU(cuEventRecord, event, first);

    return error ? error : GR_CU(cuStreamWaitEvent, then, event, 0);
}

int gr_stream_chain(struct gr_gpu *gpu, cu_stream first, cu_stream then)
{
    bool from_all = first == GPURING_ALL_STREAMS, to_all = then == GPURING_ALL_STREAMS;

    if ((from_all && !gr_cu.cuCtxRecordEvent) || (to_all && !gr_cu.cuCtxWaitEvent))
        return gr_stream_sync(first);
    int error = gr_stream_check(then);
    if (error)
        return error;
    cu_event event = atomic_exchange(&gpu->spare_event, NULL); /* partner: the exchange below */
    error = event ? 0 : GR_CU(cuEventCreate, &event, CU_NO_TIMING);
    if (error)
        return error;
    error = gr_stream_record(gpu, first, event);
    if (!error)
        error = to_all
                    ? check_all_streams(gr_cu.cuCtxWaitEvent(gpu->context, event), "cuCtxWaitEvent")
                    : GR_CU(cuStreamWaitEvent, then, event, 0);
    /* A wait that is queued is not changed by recording the event again, or by destroying it. */
    if (!error)
        event = atomic_exchange(&gpu->spare_event, event); /* partner: the exchange above */
    if (event)
        gr_cu.cuEventDestroy(event);
    return error;
}

void gr_signals_add(struct gr_signals *signals, const struct gr_fence_table *fences, uint32_t slot,
                    uint32_t member, uint64_t fence)
{
    union cu_memory_operation *operation = &signals->operations[signals->count++];

    *operation = (union cu_memory_operation){.whole = {0}};
    operation->write.operation = CU_WRITE_64;
    operation->write.address = gr_fence_address(fences, slot, member);
    operation->write.value = fence;
}

int gr_signals_queue(struct gr_signals *signals, cu_stream stream)
{
    if (!gr_cu.cuStreamBatchMemOp)
        return gr_fail_quickly(ENOTSUP, "the driver lacks cuStreamBatchMemOp");
    return GR_CU(cuStreamBatchMemOp, stream, signals->count, signals->operations, 0);
}

int gr_stream_signal_fence(const struct gr_fence_table *fences, cu_stream stream, uint32_t slot,
                           uint32_t member, uint64_t fence)
{
    return GR_CU(cuStreamWriteValue64, stream, gr_fence_address(fences, slot, member), fence, 0);
}

int gr_stream_wait_fence(const struct gr_fence_table *fences, cu_stream stream, uint32_t slot,
                         uint32_t member, uint64_t fence)
{
    return GR_CU(cuStreamWaitValue64, stream, gr_fence_address(fences, slot, member), fence,
                 CU_WAIT_AT_LEAST);
}
