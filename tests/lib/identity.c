/* Finding the ring's GPU, whatever each process calls it. */
#include "harness/harness.h"

static const char *const orders[] = {"0,1", "1,0", "0", ""};

enum { BOTH, SWAPPED, FIRST_ONLY, NONE };

static ACTION(see_gpus)
{
    SYS(setenv("TEST_DRIVER_GPUS", "2", 1));
    SYS(setenv("CUDA_VISIBLE_DEVICES", orders[n], 1));
}

static const char *uuid_of_ring(void)
{
    struct gpuring_memory memory = ring_memory();
    static char uuid[48];
    char *end = stpcpy(uuid, "GPU");

    for (int i = 0; i < COUNT(memory.gpu_uuid); i++)
        end +=
            sprintf(end, "%s%02x", i != 2 && i <= 10 && i % 2 == 0 ? "-" : "", memory.gpu_uuid[i]);
    return uuid;
}

static ACTION(create_on_the_second)
{
    create(.gpu = "1");
    FAILS(try_create(.gpu = "0"), -EEXIST, "GPU-a0a0a0a0", "GPU-a1a1a1a1");
    create();
    create(.gpu = "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1");
}

static ACTION(expect_ordinal_and_no_other_context)
{
    struct gpuring_memory memory = ring_memory();

    ck_assert_int_eq(memory.gpu_ordinal, n);
    ck_assert_uint_eq(memory.gpu_uuid[0], 0xa1);
    ck_assert_int_eq(HOOK(test_driver_count)(TEST_DRIVER_CONTEXTS, 0), 0);
}

static ACTION(miss_the_gpu)
{
    attach(.flags = GPURING_NO_CUDA);
    FAILS(try_open(GPURING_FOREVER), -ENODEV, uuid_of_ring(), "CUDA_VISIBLE_DEVICES");
}

TEST(the_gpu_is_matched_by_uuid, NEEDS_TEST_DRIVER)
{
    struct peer *creator = in(in(spawn(), see_gpus, BOTH), create_on_the_second, 0);
    struct peer *swapped = in(in(spawn(), see_gpus, SWAPPED), join_as_consumer, 0);

    in(creator, expect_ordinal_and_no_other_context, 1);
    in(swapped, expect_ordinal_and_no_other_context, 0);
    in(in(in(spawn(), see_gpus, SWAPPED), join_as_producer, 0), send_n, 3);
    in(swapped, expect_n, 3);
    in(in(spawn(), see_gpus, FIRST_ONLY), miss_the_gpu, 0);
}

static ACTION(create_in_a_context_on_the_second)
{
    void *context, *current;

    ck_assert_int_eq(DRIVER(cuCtxCreate_v2, void **, unsigned, int)(&context, 0, 1), 0);
    create();
    ck_assert_int_eq(ring_memory().gpu_ordinal, 1);
    OK(create_ring("another", SIZED(gpuring_options, .gpu = "0")));
    ck_assert_int_eq(ring_memory().gpu_ordinal, 0);
    OK(try_consumer());
    send_frames(producer(), 1);
    expect(me.consumer, 0, 1);
    ck_assert_int_eq(DRIVER(cuCtxGetCurrent, void **)(&current), 0);
    ck_assert_ptr_eq(current, context);
}

TEST(the_default_gpu_is_the_current_contexts, NEEDS_TEST_DRIVER)
{
    in(in(spawn(), see_gpus, BOTH), create_in_a_context_on_the_second, 0);
}

static ACTION(find_no_gpu)
{
    FAILS(create_ring("another", SIZED(gpuring_options)), -ENODEV);
    FAILS(gpuring_probe(NULL, NULL), -ENODEV);
}

TEST(a_hidden_gpu_is_named_and_there_is_no_fallback, NEEDS_CUDA)
{
    create();
    in(in(in(spawn(), see_gpus, NONE), miss_the_gpu, 0), find_no_gpu, 0);
}

TEST(a_gpu_is_chosen_by_number_or_uuid, NEEDS_CUDA)
{
    static const char *const wrong[] = {"-1", "99", "zero", "GPU-", "GPU-00000000-0000", "0x"};

    create(.gpu = "0");
    create(.gpu = uuid_of_ring());
    for (int i = 0; i < COUNT(wrong); i++) {
        ck_assert_int_lt(create_ring("another", SIZED(gpuring_options, .gpu = wrong[i])), 0);
        ck_assert_msg(strstr(gpuring_error(), wrong[i]), "%s: %s", wrong[i], gpuring_error());
    }
}

static ACTION(find_no_driver)
{
    /* A machine with a real driver can only hide its GPUs. */
    bool has_driver = dlopen("libcuda.so.1", RTLD_NOW);

    see_gpus(NONE);
    attach(.flags = GPURING_NO_CUDA);
    FAILS(try_open(0), -ENODEV, uuid_of_ring(), has_driver ? "GPU" : "libcuda.so.1");
    find_no_gpu(0);
}

TEST(a_missing_driver_is_named, NEEDS_TEST_DRIVER)
{
    create();
    SYS(unsetenv("LD_LIBRARY_PATH"));
    in(spawn(), find_no_driver, 0);
}

TEST(a_stub_driver_is_named_with_its_error_number, NEEDS_TEST_DRIVER)
{
    SYS(setenv("TEST_DRIVER_INIT_RESULT", "34", 1));
    FAILS(try_create(), -ENODEV, "CUDA error 34", "stub");
}

/* The real driver cannot be asked: it reports the flag only on the handle that was exported. */
TEST(slots_are_made_for_rdma_where_the_gpu_can_do_it, NEEDS_TEST_DRIVER)
{
    SYS(setenv("TEST_DRIVER_RDMA", "1", 1)); /* it then refuses any other memory */
    create();
}
