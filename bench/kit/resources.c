/* Streams, graphs, and host memory that kernels can reach. */
#include "kit/internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_queue(const struct kit *kit, gpuring_stream stream)
{
    return kit->context && stream != GPURING_NO_STREAM;
}

int kit_stream_new(struct kit *kit, gpuring_stream *stream)
{
    *stream = GPURING_NO_STREAM;
    return kit->context ? KIT_CALL(kit, cuStreamCreate, stream, CU_NON_BLOCKING) : 0;
}

void kit_stream_free(struct kit *kit, gpuring_stream stream)
{
    if (stream && is_queue(kit, stream))
        (void)KIT_TRY(kit, cuStreamDestroy, stream);
}

int kit_stream_sync(struct kit *kit, gpuring_stream stream)
{
    return is_queue(kit, stream) ? KIT_CALL(kit, cuStreamSynchronize, stream) : 0;
}

int kit_stream_query(struct kit *kit, gpuring_stream stream)
{
    int result = is_queue(kit, stream) ? KIT_TRY(kit, cuStreamQuery, stream) : 0;

    if (result == CU_NOT_READY)
        return kit_fail(EINPROGRESS, "the stream is busy");
    return kit_result(kit, "cuStreamQuery", result);
}

int kit_graph_begin(struct kit *kit, gpuring_stream stream)
{
    return KIT_CALL(kit, cuStreamBeginCapture, stream, CU_CAPTURE_LOCAL);
}

int kit_graph_end(struct kit *kit, gpuring_stream stream, gpuring_graph *graph)
{
    return KIT_CALL(kit, cuStreamEndCapture, stream, graph);
}

void kit_graph_free(struct kit *kit, gpuring_graph graph)
{
    (void)KIT_TRY(kit, cuGraphDestroy, graph);
}

int kit_words_new(struct kit *kit, size_t count, volatile uint64_t **words)
{
    size_t size = count * sizeof(uint64_t);
    void *memory = NULL;

    if (kit->context) {
        int error =
            KIT_CALL(kit, cuMemHostAlloc, &memory, size, CU_ALLOC_PORTABLE | CU_ALLOC_DEVICE_MAP);

        if (error)
            return error;
    } else {
        memory = malloc(size);
    }
    if (!memory)
        return kit_fail(ENOMEM, "out of memory");
    *words = memset(memory, 0, size);
    return 0;
}

void kit_words_free(struct kit *kit, volatile uint64_t *words)
{
    if (!kit->context)
        free((void *)words);
    else if (words)
        (void)KIT_TRY(kit, cuMemFreeHost, (void *)words);
}

int kit_register(struct kit *kit, void *host, size_t size, void **mapped)
{
    cu_pointer address = 0;
    int error;

    *mapped = host;
    if (!kit->context)
        return 0;
    error =
        KIT_CALL(kit, cuMemHostRegister, host, size, CU_REGISTER_PORTABLE | CU_REGISTER_DEVICE_MAP);
    if (error)
        return error;
    error = KIT_CALL(kit, cuMemHostGetDevicePointer, &address, host, 0);
    if (error)
        kit_unregister(kit, host);
    *mapped = cuda_pointer(address);
    return error;
}

void kit_unregister(struct kit *kit, void *host)
{
    if (kit->context)
        (void)KIT_TRY(kit, cuMemHostUnregister, host);
}
