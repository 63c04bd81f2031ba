/* Streams: each is a queue of tasks, and a thread that runs them. */
#include "internal.h"
#include "kit.h"

#include <stdlib.h>
#include <time.h>

#define LEGACY_HANDLE 1
#define PER_THREAD_HANDLE 2

/* An unfinished task is polled quickly at first, and then gently. */
#define QUICK_POLL_NS 20000
#define SLOW_POLL_NS 250000
#define QUICK_PERIOD_NS 2000000

struct CUstream_st streams[MAX_STREAMS];

bool task_start(struct task *task)
{
    for (struct operand *it = task->operands; it < task->operands + MAX_OPERANDS; it++) {
        if (!it->size || it->bytes)
            continue;
        it->range = range_usable(task->stream->context, it->address, it->size, it->write);
        if (!it->range)
            return false;
        it->range->users++;
        it->bytes = range_reach(it->range, it->address);
    }
    task->start_ns = kit_now_ns();
    return true;
}

bool task_step(struct task *task)
{
    return (task->condition && !*task->condition) || task->step(task);
}

static void run_task(struct task *task)
{
    CUcontext context = task->stream->context;
    bool mapped = context->fault || task_start(task);

    pthread_mutex_unlock(&driver.lock);
    while (mapped && !context->fault && !task_step(task)) {
        bool quick = kit_now_ns() - task->start_ns < QUICK_PERIOD_NS;

        nanosleep(&(struct timespec){.tv_nsec = quick ? QUICK_POLL_NS : SLOW_POLL_NS}, NULL);
    }
    pthread_mutex_lock(&driver.lock);
    for (struct operand *it = task->operands; it < task->operands + MAX_OPERANDS; it++)
        if (it->range) {
            mapped &= !it->range->removed;
            range_put(it->range);
        }
    if (!mapped)
        context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

static void *run_stream(void *argument)
{
    CUstream stream = argument;

    pthread_mutex_lock(&driver.lock);
    while (stream->open || stream->head) {
        struct task *task = stream->head;

        if (!task) {
            pthread_cond_wait(&stream->queued, &driver.lock);
            continue;
        }
        run_task(task);
        stream->head = task->next;
        stream->completed++;
        free(task->staging);
        free(task);
        pthread_cond_broadcast(&driver.progress);
    }
    stream->running = false;
    pthread_mutex_unlock(&driver.lock);
    return NULL;
}

static CUresult open_stream(CUstream *opened, bool blocking)
{
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (!stream->open && !stream->running) {
            stream->context = context_current();
            stream->open = true;
            stream->blocking = blocking;
            stream->capturing = NULL;
            pthread_cond_init(&stream->queued, NULL);
            return ANSWER(opened, stream);
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static bool is_default(CUstream stream)
{
    return stream == stream->context->legacy || stream == stream->context->per_thread;
}

static void close_stream(CUstream stream)
{
    driver.counts[TEST_DRIVER_STREAMS][0] -= !is_default(stream);
    stream->open = false;
    pthread_cond_signal(&stream->queued);
}

/* All threads share one per-thread stream. */
CUresult stream_find(CUstream handle, CUstream *stream)
{
    CUcontext context = context_current();
    uintptr_t number = (uintptr_t)handle;

    if (number <= PER_THREAD_HANDLE) {
        CUstream *own = number <= LEGACY_HANDLE ? &context->legacy : &context->per_thread;
        CUresult result = *own ? CUDA_SUCCESS : open_stream(own, true);

        *stream = *own;
        return result;
    }
    if (number - (uintptr_t)streams >= sizeof(streams) || !handle->open)
        return CUDA_ERROR_INVALID_HANDLE;
    *stream = handle;
    return handle->context->fault;
}

/* The legacy stream and the blocking streams of its context wait for one another. */
static bool implicitly_ordered(CUstream stream, CUstream other)
{
    return stream != other && (other->open || other->running) &&
           stream->context == other->context && stream->blocking && other->blocking &&
           (stream == stream->context->legacy || other == stream->context->legacy);
}

static CUresult find_uncaptured(CUstream handle, CUstream *stream)
{
    CUresult result = stream_find(handle, stream);

    for (CUstream other = streams; !result && other < streams + MAX_STREAMS; other++)
        if (other->capturing && implicitly_ordered(*stream, other))
            result = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    return result;
}

static void append(CUstream stream, const struct task *model)
{
    struct task *task = malloc(sizeof(*task));

    if (!task)
        abort();
    *task = *model;
    task->stream = stream;
    if (stream->head)
        stream->tail->next = task;
    else
        stream->head = task;
    stream->tail = task;
    stream->submitted++;
}

static bool step_wait(struct task *task)
{
    return task->awaited->completed >= task->values[0].number;
}

static struct task wait_task(CUstream awaited, uint64_t count)
{
    return (struct task){.step = step_wait, .awaited = awaited, .values = {{.number = count}}};
}

CUresult stream_submit(CUstream handle, const struct task *task)
{
    CUstream stream = NULL;
    CUresult result = graph_recording ? CUDA_SUCCESS : find_uncaptured(handle, &stream);

    if (!result && (graph_recording || stream->capturing)) {
        graph_add(graph_recording ? graph_recording : stream->capturing, task);
        return CUDA_SUCCESS;
    }
    if (!result && !stream->running) {
        stream->running = start_thread(run_stream, stream);
        result = stream->running ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (result) {
        free(task->staging);
        return result;
    }
    for (CUstream other = streams; other < streams + MAX_STREAMS; other++) {
        uint64_t count = stream->context->barrier.counts[other - streams];

        if (other->head && implicitly_ordered(stream, other))
            count = other->submitted;
        if (count > other->completed) {
            struct task wait = wait_task(other, count);

            append(stream, &wait);
        }
    }
    append(stream, task);
    pthread_cond_signal(&stream->queued);
    return CUDA_SUCCESS;
}

CUresult stream_submit_wait(CUstream handle, CUstream awaited, uint64_t count)
{
    struct task wait = wait_task(awaited, count);

    return stream_submit(handle, &wait);
}

CUresult stream_await(CUstream stream, uint64_t count)
{
    CUcontext context = stream->context;

    while (stream->completed < count)
        pthread_cond_wait(&driver.progress, &driver.lock);
    return context->fault;
}

CUresult streams_drain(CUcontext context)
{
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (stream->context == context)
            stream_await(stream, stream->submitted);
    return context->fault;
}

bool streams_are_capturing(CUcontext context)
{
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (stream->context == context && stream->capturing)
            return true;
    return false;
}

void streams_close(CUcontext context)
{
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (stream->open && stream->context == context)
            close_stream(stream);
}

static _Thread_local CUstreamCaptureMode capture_mode;

static bool spoils_a_capture(void)
{
    for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
        if (driver.strict_capture && stream->capturing)
            return capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return false;
}

static CUresult finish(CUstream handle, bool wait)
{
    CUstream stream = NULL;
    CUresult result = find_uncaptured(handle, &stream);

    if (!result && (stream->capturing || spoils_a_capture()))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    for (CUstream other = streams; !result && other < streams + MAX_STREAMS; other++)
        if (other->head && (other == stream || (stream == stream->context->legacy &&
                                                implicitly_ordered(stream, other))))
            result = wait ? stream_await(other, other->submitted) : CUDA_ERROR_NOT_READY;
    return result;
}

CUresult stream_synchronize(CUstream handle)
{
    return finish(handle, true);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return CALL(NEEDS_HEALTH, finish(stream, true));
}

CUresult cuStreamQuery(CUstream stream)
{
    return CALL(NEEDS_HEALTH, finish(stream, false));
}

static CUresult create(CUstream *stream, unsigned flags)
{
    CUresult result = open_stream(stream, !(flags & CU_STREAM_NON_BLOCKING));

    driver.counts[TEST_DRIVER_STREAMS][0] += !result;
    return result;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return CALL(NEEDS_HEALTH, create(stream, flags));
}

static CUresult destroy(CUstream handle)
{
    CUstream stream = NULL;
    CUresult result = stream_find(handle, &stream);

    if (!stream || is_default(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    close_stream(stream);
    return result;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    return CALL(NEEDS_CONTEXT | GIVES_BACK, destroy(stream));
}

/* Ends a capture if graph is not NULL, and else begins one. */
static CUresult set_capturing(CUstream handle, CUgraph *graph)
{
    CUstream stream = NULL;
    CUresult result = stream_find(handle, &stream);

    if (result)
        return result;
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (!stream->capturing != !graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (graph)
        *graph = stream->capturing;
    return ANSWER(&stream->capturing, graph ? NULL : graph_new());
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    return CALL(NEEDS_HEALTH, set_capturing(stream, NULL));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return CALL(NEEDS_HEALTH, set_capturing(stream, graph));
}

static CUresult is_capturing(CUstream handle, CUstreamCaptureStatus *status)
{
    CUstream stream = NULL;
    CUresult result = find_uncaptured(handle, &stream);

    return result ? result
                  : ANSWER(status, stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                     : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return CALL(NEEDS_HEALTH, is_capturing(stream, status));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode wanted = *mode;

    return CALL(NEEDS_INIT | GIVES_BACK, (*mode = capture_mode, ANSWER(&capture_mode, wanted)));
}
