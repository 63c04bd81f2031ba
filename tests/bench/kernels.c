/* bench/kernels.ptx on the CPU, preloaded so that the test driver can run gpuring-bench.
 * BENCH_FAULT=corrupt spoils one word of a frame, and BENCH_FAULT=crash aborts its producer. */
#include "runner/kernels.h"
#include "test-driver.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FAULTY_FRAME 12

_Static_assert(sizeof(struct kernel_arguments) == TEST_DRIVER_PARAMETER_SIZE, "one parameter");

test_driver_kernel bench_produce_on_cpu, bench_consume_on_cpu, bench_occupy_on_cpu;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void linger(uint64_t duration_ns)
{
    if (duration_ns > 0)
        nanosleep(&(struct timespec){.tv_nsec = (long)duration_ns}, NULL);
}

static bool fault_is(const char *name, uint64_t key)
{
    const char *fault = getenv("BENCH_FAULT");

    return fault && strcmp(fault, name) == 0 && key == pattern_key(FAULTY_FRAME);
}

void bench_produce_on_cpu(void **arguments, void *(*reach)(uint64_t address))
{
    const struct kernel_arguments *given = arguments[0];
    struct stamp *stamp = reach((uintptr_t)given->stamp);
    uint64_t *data = reach((uintptr_t)given->data);

    stamp->start_ns = now_ns();
    pattern_fill(data, given->size, given->key);
    if (fault_is("corrupt", given->key))
        data[given->size / sizeof(*data) - 1]++;
    if (fault_is("crash", given->key))
        abort();
    linger(given->duration_ns);
    stamp->end_ns = now_ns();
}

void bench_consume_on_cpu(void **arguments, void *(*reach)(uint64_t address))
{
    const struct kernel_arguments *given = arguments[0];
    uint64_t run = given->runs ? (*(uint64_t *)reach((uintptr_t)given->runs))++ : 0;
    struct stamp *stamp = reach((uintptr_t)(given->stamp + run));

    stamp->start_ns = now_ns();
    stamp->wrong_words =
        pattern_wrong_words(reach((uintptr_t)given->data), given->size, given->key * (run + 1));
    stamp->end_ns = now_ns();
    if (given->signal)
        atomic_store((_Atomic uint64_t *)reach((uintptr_t)given->signal), given->value + run);
}

void bench_occupy_on_cpu(void **arguments, void *(*reach)(uint64_t address))
{
    (void)reach;
    linger(((const struct kernel_arguments *)arguments[0])->duration_ns);
}
