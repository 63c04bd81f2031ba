/* A libcuda.so.1 for tests, chosen with LD_LIBRARY_PATH=<build>/tests/fake-cuda/.libs.
 *
 * Each stream is a thread, device memory is a memfd that the CPU cannot reach through a device
 * pointer, and the kernels of bench/kit and of the library run by name. It refuses what the real
 * driver refuses.
 *
 * A process reads these variables at its first driver call:
 *
 *   TEST_DRIVER_GPUS=N           GPUs, 0 to 8; default 1. GPU i is named "Test GPU i", and every
 *                                byte of its UUID is 0xa0 + i.
 *   CUDA_VISIBLE_DEVICES=LIST    indices or "GPU-" and the start of a UUID, as for the real driver
 *   TEST_DRIVER_MEMORY=BYTES     of each GPU; default 4 GiB. A process sees only its own use.
 *   TEST_DRIVER_FAIL=WHAT        as test_driver_fail()
 *   TEST_DRIVER_NO_STREAM_OPS=1  stream writes and waits give CUDA_ERROR_NOT_SUPPORTED
 *   TEST_DRIVER_NO_EXPORT=1      no sharing of memory as POSIX descriptors
 *   TEST_DRIVER_NO_READ_ONLY=1   pin only host memory that the CPU can write, and refuse that flag
 *   TEST_DRIVER_MPS=1            claim to be an MPS client
 *   TEST_DRIVER_RDMA=1           claim GPUDirect RDMA, and refuse memory that is not made for it
 *   TEST_DRIVER_INIT_RESULT=N    cuInit gives N
 *   TEST_DRIVER_NO_MPS_QUERY=1   refuse to say, as drivers before CUDA 12.3 do
 *   TEST_DRIVER_STRICT_CAPTURE=1 while any stream captures, only a thread in relaxed mode may wait
 *                                for or query another, as with the real driver's global mode
 *   TEST_DRIVER_LINGER_MS=N      after SIGKILL, descriptors close at once, streams run on for N ms,
 *                                and only then does the pidfd become readable. This needs ptrace:
 *                                without it, cuInit gives CUDA_ERROR_OPERATING_SYSTEM.
 *
 * Look the functions below up with dlsym, or with kit_lookup(). */
#ifndef TEST_DRIVER_H
#define TEST_DRIVER_H

#include <stddef.h>
#include <stdint.h>

/* Makes one later call give CUDA_ERROR_UNKNOWN: "7" is the seventh from now, "cuMemMap" the next
 * of that name, and "cuMemMap:2" the second. NULL cancels. A bare number does not count calls that
 * only give something back, since nothing can undo their failure. */
void test_driver_fail(const char *what);

/* The name of the call that was made to fail, or NULL if it has not come. */
const char *test_driver_failed_call(void);

enum test_driver_resource {
    TEST_DRIVER_CONTEXTS,    /* on one GPU */
    TEST_DRIVER_ALLOCATIONS, /* on one GPU, created or imported */
    TEST_DRIVER_BYTES,       /* in those allocations */
    TEST_DRIVER_RANGES,      /* reserved or mapped addresses, and pinned host memory */
    TEST_DRIVER_STREAMS,
    TEST_DRIVER_EVENTS,
    TEST_DRIVER_RESOURCES
};

/* How many of a resource this process holds. gpu counts hidden GPUs too, and is 0 for the
 * resources that belong to no GPU. */
int64_t test_driver_count(enum test_driver_resource resource, int gpu);

/* A kernel X that the kit lacks runs as the function X_on_cpu, if the program has one. It takes
 * one parameter of TEST_DRIVER_PARAMETER_SIZE bytes, at arguments[0]. reach gives the CPU's
 * address for a kernel's pointer, or ruins the context and gives NULL if that is not mapped. */
#define TEST_DRIVER_PARAMETER_SIZE 64
typedef void test_driver_kernel(void **arguments, void *(*reach)(uint64_t address));

#endif
