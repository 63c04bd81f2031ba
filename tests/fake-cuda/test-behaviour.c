/* The kit's kernels, and the driver's behaviour that the library relies on. The same cases run on
 * the test driver and on a real GPU, which keeps the first honest. */
#include "api.h"
#include "kit.h"
#include "suites.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE ((size_t)2 << 20)
#define MS UINT64_C(1000000)

static const size_t sizes[] = {1, 7, 8, 9, 4095, 22103, SIZE - 3};

static const CUmemAllocationProp properties = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
    .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE},
};

static CUmemGenericAllocationHandle create(size_t size)
{
    CUmemGenericAllocationHandle handle = 0;

    ck_assert_int_eq(DRIVER(cuMemCreate, &handle, size, &properties, 0ULL), CUDA_SUCCESS);
    return handle;
}

static void *map(CUmemGenericAllocationHandle handle, int flags)
{
    CUmemAccessDesc access = {properties.location, flags};
    void *address = NULL;

    ck_assert(!DRIVER(cuMemAddressReserve, &address, SIZE, (size_t)0, 0ULL, 0ULL));
    ck_assert(!DRIVER(cuMemMap, address, SIZE, (size_t)0, handle, 0ULL));
    ck_assert(!DRIVER(cuMemSetAccess, address, SIZE, &access, (size_t)1));
    return address;
}

static uint64_t mismatches(const void *data, size_t size, uint64_t seed)
{
    words[0] = 0;
    ck_assert(!kit_check(kit, stream, data, size, seed, &words[0]));
    ck_assert(!kit_stream_sync(kit, stream));
    return words[0];
}

START_TEST(kernels_agree_with_the_cpu)
{
    static unsigned char copy[SIZE];
    char *data = map(create(SIZE), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    size_t size = sizes[_i];

    ck_assert(!DRIVER(cuMemsetD8Async, data, 0x5a, SIZE, stream));
    ck_assert(!kit_fill(kit, stream, data, size, 1));
    ck_assert_uint_eq(mismatches(data, size, 1), 0);
    ck_assert(!kit_transform(kit, stream, data, size, 1, 2));
    ck_assert(!DRIVER(cuMemcpyAsync, copy, data, size + 1, stream));
    ck_assert(!kit_stream_sync(kit, stream));
    ck_assert_uint_eq(kit_cpu_check(copy, size, 2), 0);
    ck_assert_uint_eq(copy[size], 0x5a);
    ck_assert_uint_gt(mismatches(data, size, 3), size / 2);
    ck_assert_uint_eq(mismatches(data, size, 3), kit_cpu_check(copy, size, 3));

    ck_assert(!DRIVER(cuMemsetD8Async, data + size - 1, copy[size - 1] ^ 1, (size_t)1, stream));
    ck_assert(!kit_transform(kit, stream, data, size, 2, 4));
    ck_assert_uint_eq(mismatches(data, size, 4), 1);
}
END_TEST

START_TEST(timed_kernels_take_their_time)
{
    void *data = map(create(SIZE), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);

    ck_assert(!kit_stamp(kit, stream, &words[1]));
    ck_assert(!kit_delay(kit, stream, 5 * MS));
    ck_assert(!kit_stamp(kit, stream, &words[2]));
    ck_assert(!kit_keep_filling(kit, stream, data, 100001, 7, 5 * MS, &words[4]));
    ck_assert(!kit_stamp(kit, stream, &words[3]));
    ck_assert_uint_eq(mismatches(data, 100001, 7), 0);
    ck_assert_uint_ge(words[2] - words[1], 5 * MS);
    ck_assert_uint_ge(words[3] - words[2], 5 * MS);
    ck_assert_uint_ge(words[4], 1);
}
END_TEST

START_TEST(a_gate_holds_only_its_own_stream)
{
    gpuring_stream other;

    ck_assert(!kit_stream_new(kit, &other));
    ck_assert(!kit_gate(kit, stream, &words[0]));
    ck_assert(!DRIVER(cuStreamWriteValue64_v2, stream, &words[1], UINT64_C(5), 0));
    ck_assert(!kit_stamp(kit, NULL, &words[2]));
    ck_assert(!kit_stream_sync(kit, NULL));
    ck_assert(!DRIVER(cuStreamWaitValue64_v2, other, &words[1], UINT64_C(4), 0));
    ck_assert(!kit_stamp(kit, other, &words[3]));
    ck_assert_int_eq(kit_stream_query(kit, other), -EINPROGRESS);
    ck_assert(!words[1] && words[2] && !words[3]);
    words[0] = 1;
    ck_assert(!kit_stream_sync(kit, other));
    ck_assert(words[1] == 5 && words[3]);
}
END_TEST

START_TEST(the_legacy_stream_and_events_order_work)
{
    gpuring_stream blocking;
    CUevent event;

    ck_assert(!DRIVER(cuStreamCreate, &blocking, 0));
    ck_assert(!DRIVER(cuEventCreate, &event, 0));
    ck_assert(!kit_gate(kit, blocking, &words[0]));
    ck_assert(!DRIVER(cuEventRecord, event, NULL));
    ck_assert(!DRIVER(cuStreamWaitEvent, stream, event, 0));
    ck_assert(!DRIVER(cuEventDestroy_v2, event));
    ck_assert(!kit_stamp(kit, stream, &words[1]));
    usleep(20000);
    ck_assert(!words[1]);
    words[0] = 1;
    ck_assert(!kit_stream_sync(kit, stream));
    ck_assert(words[1]);
}
END_TEST

START_TEST(events_can_cover_a_whole_context)
{
    gpuring_stream later;
    CUevent event;

    ck_assert(!kit_stream_new(kit, &later));
    ck_assert(!DRIVER(cuEventCreate, &event, 0));
    ck_assert(!kit_gate(kit, stream, &words[0]));
    ck_assert(!DRIVER(cuCtxRecordEvent, kit_context(kit), event));
    ck_assert(!(_i ? DRIVER(cuCtxWaitEvent, kit_context(kit), event)
                   : DRIVER(cuStreamWaitEvent, later, event, 0)));
    ck_assert(!kit_stamp(kit, later, &words[1]));
    usleep(20000);
    ck_assert(!words[1]);
    words[0] = 1;
    ck_assert(!kit_stream_sync(kit, later) && !DRIVER(cuEventDestroy_v2, event));
    ck_assert(words[1]);
}
END_TEST

START_TEST(memory_maps_whole_and_exports_once)
{
    CUmemGenericAllocationHandle handle = create(SIZE), imported;
    void *address;
    int fd;

    ck_assert_int_eq(DRIVER(cuMemCreate, &imported, SIZE + 4096, &properties, 0ULL),
                     CUDA_ERROR_INVALID_VALUE);
    ck_assert(!DRIVER(cuMemAddressReserve, &address, SIZE, (size_t)0, 0ULL, 0ULL));
    ck_assert_int_eq(DRIVER(cuMemMap, address, SIZE, (size_t)0, create(2 * SIZE), 0ULL),
                     CUDA_ERROR_NOT_SUPPORTED);

    address = map(handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    ck_assert(!kit_fill(kit, GPURING_NO_STREAM, address, SIZE, 9));
    ck_assert(!DRIVER(cuMemExportToShareableHandle, &fd, handle, 1, 0ULL));
    ck_assert(!DRIVER(cuMemUnmap, address, SIZE) && !DRIVER(cuMemRelease, handle));
    ck_assert(!DRIVER(cuMemImportFromShareableHandle, &imported, (intptr_t)fd, 1));
    ck_assert_uint_eq(mismatches(map(imported, CU_MEM_ACCESS_FLAGS_PROT_READ), SIZE, 9), 0);
    ck_assert(DRIVER(cuMemExportToShareableHandle, &fd, imported, 1, 0ULL));
}
END_TEST

START_TEST(a_fault_ruins_the_context)
{
    void *read_only = map(create(SIZE), CU_MEM_ACCESS_FLAGS_PROT_READ);

    ck_assert_int_eq(DRIVER(cuMemsetD32_v2, read_only, 1, (size_t)1), CUDA_ERROR_INVALID_VALUE);
    ck_assert(!kit_gate(kit, stream, &words[0]));
    ck_assert(!(_i ? kit_fault(kit, stream) : kit_fill(kit, stream, read_only, 8, 1)));
    ck_assert(!DRIVER(cuStreamWriteValue64_v2, stream, &words[1], UINT64_C(1), 0));
    words[0] = 1;
    ck_assert_int_eq(DRIVER(cuStreamSynchronize, stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    ck_assert_int_eq(DRIVER(cuStreamQuery, NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
    ck_assert_int_eq(kit_delay(kit, stream, 0), -EIO);
    ck_assert(!words[1]);
}
END_TEST

START_TEST(host_memory_registers_once)
{
    uint64_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    void *mapped;

    ck_assert(!kit_register(kit, page, 4096, &mapped));
    ck_assert_int_eq(DRIVER(cuMemHostRegister_v2, page, (size_t)4096, 0),
                     CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    ck_assert(!kit_stamp(kit, GPURING_NO_STREAM, mapped));
    ck_assert(page[0]);
    kit_unregister(kit, page);
    ck_assert_int_eq(DRIVER(cuMemHostUnregister, page), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}
END_TEST

START_TEST(captured_work_does_not_run)
{
    CUstreamCaptureStatus status;
    CUgraph graph;

    ck_assert(!DRIVER(cuStreamBeginCapture_v2, stream, 0));
    ck_assert(!kit_stamp(kit, stream, &words[0]));
    ck_assert(!DRIVER(cuStreamIsCapturing, stream, &status));
    ck_assert_int_eq(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    ck_assert(!DRIVER(cuStreamEndCapture, stream, &graph));
    ck_assert(!kit_stream_sync(kit, stream));
    ck_assert(!words[0]);
}
END_TEST

START_TEST(calls_need_a_context_and_no_fork)
{
    size_t left, total;
    int status;

    ck_assert(!DRIVER(cuCtxSetCurrent, NULL));
    ck_assert_int_eq(DRIVER(cuMemGetInfo_v2, &left, &total), CUDA_ERROR_INVALID_CONTEXT);
    if (!fork())
        _exit(DRIVER(cuInit, 0));
    ck_assert_int_gt(wait(&status), 0);
    ck_assert_int_eq(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}
END_TEST

TCase *behaviour_cases(void)
{
    TCase *cases = tcase_create("behaviour");

    tcase_add_checked_fixture(cases, open_kit, close_kit);
    tcase_add_loop_test(cases, kernels_agree_with_the_cpu, 0, sizeof(sizes) / sizeof(sizes[0]));
    tcase_add_test(cases, timed_kernels_take_their_time);
    tcase_add_test(cases, a_gate_holds_only_its_own_stream);
    tcase_add_test(cases, the_legacy_stream_and_events_order_work);
    tcase_add_loop_test(cases, events_can_cover_a_whole_context, 0, 2);
    tcase_add_test(cases, memory_maps_whole_and_exports_once);
    tcase_add_loop_test(cases, a_fault_ruins_the_context, 0, 2);
    tcase_add_test(cases, host_memory_registers_once);
    tcase_add_test(cases, captured_work_does_not_run);
    tcase_add_test(cases, calls_need_a_context_and_no_fork);
    return cases;
}
