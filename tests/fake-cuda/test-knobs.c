/* What only the test driver does. */
#include "api.h"
#include "suites.h"
#include "test-driver.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOOK(name, ...) ((__typeof__(name) *)find_symbol(#name))(__VA_ARGS__)

START_TEST(gpus_can_be_reordered_and_hidden)
{
    CUuuid uuid;
    int count;

    setenv("TEST_DRIVER_GPUS", "3", 1);
    setenv("CUDA_VISIBLE_DEVICES", "GPU-a2a2a2a2-a2,0,7,1", 1);
    open_kit();
    ck_assert(!DRIVER(cuDeviceGetCount, &count) && !DRIVER(cuDeviceGetUuid_v2, &uuid, 0));
    ck_assert_int_eq(count, 2);
    ck_assert_uint_eq((unsigned char)uuid.bytes[15], 0xa2);
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_CONTEXTS, 2), 1);
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_CONTEXTS, 0), 0);
    close_kit();
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_CONTEXTS, 2), 0);
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_STREAMS, 0), 0);
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_RANGES, 0), 0);
}
END_TEST

START_TEST(a_chosen_call_fails_once)
{
    int count;

    setenv("TEST_DRIVER_FAIL", "cuInit", 1);
    ck_assert_int_eq(kit_open(GPURING_MEMORY_DEVICE, 0, &kit), -ENODEV);
    ck_assert_str_eq(kit_error(), "cuInit: CUDA_ERROR_UNKNOWN");
    HOOK(test_driver_fail, _i ? "2" : "cuDeviceGetCount:1");
    ck_assert(!DRIVER(cuInit, 0));
    ck_assert_ptr_null(HOOK(test_driver_failed_call, ));
    ck_assert_int_eq(DRIVER(cuDeviceGetCount, &count), CUDA_ERROR_UNKNOWN);
    ck_assert_str_eq(HOOK(test_driver_failed_call, ), "cuDeviceGetCount");
    ck_assert(!DRIVER(cuDeviceGetCount, &count));
}
END_TEST

START_TEST(memory_runs_out_and_is_out_of_the_cpus_reach)
{
    void *first, *second;
    int ends[2];

    setenv("TEST_DRIVER_MEMORY", "10000", 1);
    setenv("TEST_DRIVER_NO_STREAM_OPS", "1", 1);
    open_kit();
    ck_assert(!DRIVER(cuMemAlloc_v2, &first, (size_t)6000));
    ck_assert_int_eq(DRIVER(cuMemAlloc_v2, &second, (size_t)6000), CUDA_ERROR_OUT_OF_MEMORY);
    ck_assert_int_eq(DRIVER(cuStreamWriteValue64_v2, stream, words, UINT64_C(1), 0),
                     CUDA_ERROR_NOT_SUPPORTED);
    ck_assert(!pipe(ends) && syscall(SYS_write, ends[1], first, 1) < 0 && errno == EFAULT);
    ck_assert(!DRIVER(cuMemFree_v2, first) && !DRIVER(cuMemAlloc_v2, &second, (size_t)6000));
    close_kit();
    ck_assert_int_eq(HOOK(test_driver_count, TEST_DRIVER_BYTES, 0), 0);
}
END_TEST

static void keep_writing(volatile uint64_t *passes)
{
    void *mapped;

    setenv("TEST_DRIVER_LINGER_MS", "1000", 1);
    open_kit();
    ck_assert(!kit_register(kit, (void *)passes, 4096, &mapped));
    ck_assert(!kit_keep_filling(kit, stream, (void *)words, 8, 1, KIT_GATE_LIMIT_NS, mapped));
    kit_stream_sync(kit, stream);
    _exit(EXIT_FAILURE);
}

START_TEST(a_killed_process_writes_until_its_pidfd_is_readable)
{
    volatile uint64_t *passes =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct pollfd exited = {.events = POLLIN};
    int ends[2], status;
    uint64_t seen;
    pid_t child;

    ck_assert(!pipe(ends));
    child = fork();
    if (!child)
        keep_writing(passes);
    close(ends[1]);
    exited.fd = (int)syscall(SYS_pidfd_open, child, 0);
    while (!*passes)
        ck_assert(!poll(&exited, 1, 1));
    kill(child, SIGSTOP);
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    kill(child, SIGKILL);
    ck_assert_int_eq(read(ends[0], &status, 1), 0);
    for (seen = *passes; *passes == seen;)
        ck_assert(!poll(&exited, 1, 1));
    ck_assert_int_eq(poll(&exited, 1, -1), 1);
    seen = *passes;
    usleep(20000);
    ck_assert_uint_eq(*passes, seen);
}
END_TEST

TCase *knob_cases(void)
{
    TCase *cases = tcase_create("knobs");

    tcase_add_test(cases, gpus_can_be_reordered_and_hidden);
    tcase_add_loop_test(cases, a_chosen_call_fails_once, 0, 2);
    tcase_add_test(cases, memory_runs_out_and_is_out_of_the_cpus_reach);
    tcase_add_test(cases, a_killed_process_writes_until_its_pidfd_is_readable);
    return cases;
}
