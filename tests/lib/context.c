/* The library as a guest in its caller's CUDA context, and without one. */
#include "harness/harness.h"

#include <pthread.h>
#include <sys/random.h>

#define CAPTURE_MODE_RELAXED 2

static void *current_context(void)
{
    void *context = NULL;

    ck_assert_int_eq(DRIVER(cuCtxGetCurrent, void **)(&context), 0);
    return context;
}

#define UNCHANGED(call) ck_assert_ptr_eq((OK(call), current_context()), context)

static ACTION(use_every_call)
{
    static char host[FRAME_SIZE];
    void *context = NULL, *buffer;

    if (n) {
        ck_assert_int_eq(DRIVER(cuCtxCreate_v2, void **, unsigned, int)(&context, 0, 0), 0);
        ck_assert_ptr_eq(current_context(), context);
    }
    UNCHANGED(gpuring_probe(NULL, NULL));
    UNCHANGED(try_create());
    UNCHANGED(try_open(0));
    UNCHANGED(try_consumer(.flags = GPURING_EARLY));
    UNCHANGED(try_producer());
    UNCHANGED(gpuring_buffer_new(me.ring, GPURING_MEMORY_DEVICE, FRAME_SIZE, &buffer));
    UNCHANGED(try_reserve(me.producer, 0));
    UNCHANGED(gpuring_copy_in(me.frame, buffer, FRAME_SIZE, NULL, NULL));
    UNCHANGED(gpuring_publish(me.frame, NULL));
    UNCHANGED(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame));
    UNCHANGED(gpuring_copy_out(me.frame, host, FRAME_SIZE, NULL, GPURING_NO_STREAM));
    UNCHANGED(gpuring_release(me.frame, NULL));
    UNCHANGED(gpuring_stream_sync(me.ring, NULL));
    gpuring_buffer_free(me.ring, buffer);
    leave_all();
    ck_assert_ptr_eq(current_context(), context);
    if (n)
        ck_assert_int_eq(DRIVER(cuCtxDestroy_v2, void *)(context), 0);
}

TEST(the_current_context_is_left_as_it_was, NEEDS_CUDA)
{
    in(in(spawn(), use_every_call, false), use_every_call, true);
}

static void *finish_frames(void *frames)
{
    struct gpuring_frame **frame = frames;

    OK(gpuring_publish(frame[0], NULL));
    OK(gpuring_cancel(frame[1], NULL));
    OK(gpuring_release(frame[2], NULL));
    return backend == ON_HOST ? NULL : current_context();
}

TEST(frames_are_finished_on_a_thread_with_no_context, ANYWHERE)
{
    struct gpuring_frame *frames[3];
    pthread_t thread;
    void *context;

    create();
    OK(try_consumer());
    send_frames(producer(.max_holds = 2), 1);
    frames[0] = reserve(me.producer);
    frames[1] = reserve(me.producer);
    frames[2] = acquire(me.consumer);
    fill(frames[0], WRITING);
    settle();
    ck_assert_int_eq(pthread_create(&thread, NULL, finish_frames, frames), 0);
    ck_assert_int_eq(pthread_join(thread, &context), 0);
    ck_assert_ptr_null(context);
    expect(me.consumer, 1, 1);
}

TEST(a_capturing_stream_is_refused_and_the_frame_is_kept, NEEDS_CUDA)
{
    gpuring_stream capturing = stream(SPARE);
    struct gpuring_frame *written, *read;
    void *graph;

    create();
    OK(try_consumer(.flags = GPURING_EARLY));
    send_frames(producer(), 1);
    read = acquire(me.consumer);
    stall(WRITING);
    send_frames(me.producer, 1);
    written = reserve(me.producer);

    KIT(kit_make_current(kit()));
    ck_assert_int_eq(
        DRIVER(cuStreamBeginCapture_v2, gpuring_stream, int)(capturing, CAPTURE_MODE_RELAXED), 0);
    FAILS(gpuring_publish(written, capturing), -EINVAL, "captur");
    FAILS(gpuring_cancel(written, capturing), -EINVAL, "captur");
    FAILS(gpuring_release(read, capturing), -EINVAL, "captur");
    FAILS(gpuring_acquire(me.consumer, capturing, 0, &me.frame), -EINVAL, "captur");
    ck_assert_int_eq(DRIVER(cuStreamEndCapture, gpuring_stream, void **)(capturing, &graph), 0);
    ck_assert_int_eq(DRIVER(cuGraphDestroy, void *)(graph), 0);
    ck_assert_int_eq(DRIVER(cuCtxSetCurrent, void *)(NULL), 0);

    unstall(WRITING);
    publish(written);
    release(read);
    expect(me.consumer, 1, 2);
}

static ACTION(fault_while_writing)
{
    struct gpuring_frame *frame = reserve(me.producer);
    int result;

    queue_a_fault();
    publish(frame);
    let_it_fault();
    while ((result = try_reserve(me.producer, PATIENCE)) == 0)
        gpuring_publish(me.frame, stream(WRITING));
    FAILS(result, -EIO, "CUDA");
}

TEST(a_producer_whose_context_fails_counts_as_crashed, NEEDS_CUDA)
{
    struct peer *camera;
    struct tally tally;

    create(.slots = 3);
    OK(try_consumer());
    camera = in(in(producer_peer(), send_n, 1), settle_work, 0);
    in(camera, fault_while_writing, 0);
    tally = drain(me.consumer);
    ck_assert_int_eq(tally.ending, -EOWNERDEAD);
    ck_assert_uint_eq(tally.received, 1);
    ck_assert_uint_eq(tally.lost, ring_status().published - 1);
    send_frames(producer(), 3);
    ck_assert_int_eq(reap(start(camera, leave_the_ruins, 0)), 0);
}

static ACTION(fault_and_fall_silent)
{
    queue_a_fault();
    send_frames(me.producer, 1);
    unstall(WRITING);
}

TEST(leaving_a_failed_context_does_not_hang, NEEDS_CUDA)
{
    struct peer *camera;

    create();
    OK(try_consumer());
    camera = in(producer_peer(), fault_and_fall_silent, 0);
    ck_assert_int_eq(reap(start(camera, leave_the_ruins, 0)), 0);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
}

static ACTION(write_to_a_frame)
{
    struct gpuring_frame *frame = acquire(me.consumer);

    stall(READING);
    KIT(kit_fill(kit(), stream(READING), frame->data, frame->used, 0));
    OK(gpuring_release(frame, stream(READING)));
    unstall(READING);
    ck_assert_int_eq(kit_stream_sync(kit(), stream(READING)), -EIO);
    FAILS(try_acquire(me.consumer, PATIENCE), -EIO, "CUDA");
}

TEST(a_reader_that_writes_ruins_only_its_own_context, NEEDS_CUDA)
{
    struct peer *vandal;

    create(.slots = 1);
    OK(try_consumer());
    vandal = consumer_peer();
    send_frames(producer(), 1);
    in(vandal, write_to_a_frame, 0);
    expect(me.consumer, 0, 1);
    send_frames(me.producer, 1);
    expect(me.consumer, 1, 1);
    ck_assert_int_eq(reap(start(vandal, leave_the_ruins, 0)), 0);
}

TEST(a_host_frame_is_read_only_for_readers, ANYWHERE)
{
    create(.memory = GPURING_MEMORY_HOST);
    OK(try_consumer());
    ck_assert_int_eq(getrandom(reserve(producer())->data, 8, 0), 8);
    OK(gpuring_publish(me.frame, NULL));
    OK(gpuring_acquire(me.consumer, NULL, 0, &me.frame));
    ck_assert_int_eq(getrandom(me.frame->data, 8, 0), -1);
    ck_assert_int_eq(errno, EFAULT);
    FAILS(gpuring_release(me.frame, (gpuring_stream)&me), -EINVAL, "stream");
    OK(gpuring_release(me.frame, NULL));
}

static ACTION(read_without_cuda)
{
    struct gpuring_memory memory;

    attach(.flags = GPURING_NO_CUDA);
    memory = ring_memory();
    ck_assert_ptr_null(memory.base);
    ck_assert_int_eq(memory.gpu_ordinal, -1);
    ck_assert_int_ge(memory.fd, 0);

    OK(gpuring_acquire(consumer(.flags = GPURING_START_NEWEST), NULL, 0, &me.frame));
    ck_assert_ptr_null(me.frame->data);
    ck_assert_uint_eq(me.frame->offset, memory.slot_stride);
    ck_assert_int_lt(gpuring_copy_out(me.frame, board->taken, MAX_FRAMES, NULL, NULL), 0);
    FAILS(gpuring_release(me.frame, (gpuring_stream)&me), -EINVAL, "stream");
    OK(gpuring_release(me.frame, NULL));
    ck_assert_ptr_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
}

TEST(a_process_attaches_without_loading_cuda, NEEDS_CUDA)
{
    create();
    send_frames(producer(), 2);
    settle();
    in(spawn(), read_without_cuda, 0);
}

static ACTION(manage_without_stream_operations)
{
    struct gpuring_gpu_info info = SIZED(gpuring_gpu_info);

    SYS(setenv("TEST_DRIVER_NO_STREAM_OPS", "1", 1));
    gpuring_probe(NULL, &info);
    ck_assert_uint_eq(info.stream_ops, 0);
    ck_assert_int_lt(try_open(0), 0);
    ck_assert_ptr_nonnull(strstr(gpuring_error(), "GPURING_SYNC_STREAMS"));
    attach(.flags = GPURING_SYNC_STREAMS);
    OK(try_producer());
    send_and_end(n);
}

TEST(without_stream_operations_the_error_offers_synchronising, NEEDS_TEST_DRIVER)
{
    create();
    OK(try_consumer());
    start(spawn(), manage_without_stream_operations, 50);
    ck_assert_uint_eq(drain(me.consumer).received, 50);
}
