/* Host rings that a GPU reads, and frames that are released together. */
#include "harness/harness.h"

#include <signal.h>
#include <sys/random.h>

#define HOST .memory = GPURING_MEMORY_HOST

static ACTION(make_a_camera)
{
    create(HOST, .slots = n);
    OK(try_producer());
}

static ACTION(publish_bytes)
{
    OK(gpuring_reserve(me.producer, PATIENCE, &me.frame));
    memset(me.frame->data, (int)n, FRAME_SIZE);
    OK(gpuring_publish(me.frame, GPURING_NO_STREAM));
}

static ACTION(find_no_slot)
{
    FAILS(gpuring_reserve(me.producer, MOMENT, &me.frame), -ETIMEDOUT, "GPU work");
}

TEST(a_host_slot_is_kept_until_the_upload_has_run, NEEDS_CUDA)
{
    struct peer *camera = in(spawn(), make_a_camera, 1);
    unsigned char seen[FRAME_SIZE];
    void *on_gpu;

    kit();
    FAILS(try_open(PATIENCE, .flags = GPURING_FOR_GPU | GPURING_NO_CUDA), -EINVAL);
    FAILS(try_open(PATIENCE, .flags = GPURING_FOR_GPU, .gpu = "99"), -ENODEV, "99");
    attach(.flags = GPURING_FOR_GPU);
    ck_assert_uint_eq(ring_memory().kind, GPURING_MEMORY_HOST);
    ck_assert_ptr_nonnull(ring_memory().device_base);
    OK(gpuring_buffer_new(me.ring, GPURING_MEMORY_DEVICE, FRAME_SIZE, &on_gpu));
    OK(try_consumer());

    in(camera, publish_bytes, 1);
    stall(READING);
    OK(gpuring_copy_out(acquire(me.consumer), on_gpu, FRAME_SIZE, NULL, stream(READING)));
    OK(gpuring_release(me.frame, stream(READING)));
    in(camera, find_no_slot, 0);
    unstall(READING);
    in(camera, publish_bytes, 2);
    OK(gpuring_buffer_copy(me.ring, seen, on_gpu, FRAME_SIZE, GPURING_NO_STREAM));
    ck_assert(seen[0] == 1 && seen[FRAME_SIZE - 1] == 1);
    gpuring_buffer_free(me.ring, on_gpu);
}

TEST(kernels_write_and_read_a_host_ring_across_a_replacement, NEEDS_CUDA)
{
    kit();
    create(HOST, .slots = 3, .flags = GPURING_FOR_GPU);
    OK(try_consumer(.flags = GPURING_FOLLOW));
    send_frames(producer(), 3);
    expect(me.consumer, 0, 3);
    create(HOST, .slots = 4, .flags = GPURING_FOR_GPU | GPURING_REPLACE);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    send_frames(producer(), 4);
    expect(me.consumer, 0, 4);
}

TEST(a_gpu_that_cannot_pin_read_only_memory_reads_a_host_ring, NEEDS_TEST_DRIVER)
{
    SYS(setenv("TEST_DRIVER_NO_READ_ONLY", "1", 1));
    kit();
    create(HOST, .slots = 3, .flags = GPURING_FOR_GPU);
    OK(try_consumer());
    send_frames(producer(), 3);
    expect(me.consumer, 0, 2);
    ck_assert_int_eq(getrandom(acquire(me.consumer)->data, 8, 0), -1);
    ck_assert_int_eq(errno, EFAULT);
}

static ACTION(linger_and_hold_a_frame)
{
    SYS(setenv("TEST_DRIVER_LINGER_MS", "500", 1));
    attach(.flags = GPURING_FOR_GPU);
    OK(try_consumer());
}

TEST(a_dead_gpu_member_of_a_host_ring_keeps_its_slot_until_it_is_quiescent, NEEDS_TEST_DRIVER)
{
    struct peer *reader;
    uint64_t killed;

    make_a_camera(1);
    reader = in(spawn(), linger_and_hold_a_frame, 0);
    publish_bytes(1);
    in(reader, hold_n, 1);
    killed = kit_now_ns();
    SYS(kill(reader->pid, SIGKILL));
    publish_bytes(2);
    ck_assert_uint_ge(kit_now_ns() - killed, 400 * MS);
    reap(reader);
}

TEST(frames_of_several_rings_are_released_together_behind_the_stream, ANYWHERE)
{
    enum { RINGS = 3, EACH = 50 }; /* more than one driver call takes */
    struct gpuring_frame *frames[RINGS * EACH + 1], **next = frames;
    struct gpuring_producer *producers[RINGS];

    for (int ring = 0; ring < RINGS; ring++) {
        OK(create_ring(text("%d", ring), SIZED(gpuring_options, .slots = EACH)));
        OK(try_consumer(.max_holds = EACH));
        send_frames(producers[ring] = producer(), EACH);
        for (int i = 0; i < EACH; i++)
            *next++ = acquire(me.consumer);
    }
    *next = frames[7];
    FAILS(gpuring_release_many(frames, COUNT(frames), stream(READING)), -EINVAL, "given back");
    FAILS(gpuring_release_many(NULL, 1, stream(READING)), -EINVAL);
    OK(gpuring_release_many(NULL, 0, stream(READING)));

    if (backend != ON_HOST)
        stall(READING);
    OK(gpuring_release_many(frames, RINGS * EACH, stream(READING)));
    for (int ring = 0; ring < RINGS && backend != ON_HOST; ring++)
        FAILS(try_reserve(producers[ring], 0), -ETIMEDOUT);
    unstall_all();
    for (int ring = 0; ring < RINGS; ring++)
        send_frames(producers[ring], EACH);
    expect(me.consumer, EACH, EACH);
    frames[0] = reserve(me.producer);
    FAILS(gpuring_release_many(frames, 1, stream(READING)), -EINVAL, "producers");
    OK(gpuring_cancel(frames[0], stream(WRITING)));
}

TEST(frames_are_released_one_by_one_when_the_driver_refuses_them_together, NEEDS_TEST_DRIVER)
{
    struct gpuring_frame *frames[2];

    create(.slots = 2);
    OK(try_consumer());
    send_frames(producer(), 2);
    frames[0] = acquire(me.consumer);
    frames[1] = acquire(me.consumer);
    HOOK(test_driver_fail)("cuStreamBatchMemOp_v2");
    OK(gpuring_release_many(frames, 2, GPURING_ALL_STREAMS));
    ck_assert_ptr_nonnull(HOOK(test_driver_failed_call)());
    send_frames(me.producer, 2);
    expect(me.consumer, 2, 2);
}
