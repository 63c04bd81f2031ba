/* Runs each operation as a kernel, or on the CPU. */
#include "kit/internal.h"

#include <errno.h>

#define THREADS 256U
#define BYTES_PER_BLOCK ((size_t)THREADS * 32)
#define MAX_BLOCKS 1024U

/* Each block times itself, so all of them must fit on a small GPU at once. */
#define MAX_TIMED_BLOCKS 16U

/* Never mapped, and not NULL, which is the absence of an optional word. */
#define BAD_ADDRESS 8

#define NUMBER(value) ((union kit_value){.number = (value)})
#define POINTER(value) ((union kit_value){.pointer = (void *)(value)})
#define VALUES(...) ((union kit_value[KIT_MAX_PARAMETERS]){__VA_ARGS__})

int kit_launch(struct kit *kit, gpuring_stream stream, struct kit_kernel *kernel, unsigned blocks,
               unsigned threads, void **arguments)
{
    gpuring_stream queue = stream == GPURING_NO_STREAM ? kit->own_stream : stream;
    int error = KIT_CALL(kit, cuLaunchKernel, (cu_function)kernel, blocks, 1, 1, threads, 1, 1, 0,
                         queue, arguments, NULL);

    return error || queue == stream ? error : kit_stream_sync(kit, queue);
}

static int run(struct kit *kit, gpuring_stream stream, enum kit_op op, union kit_value *values)
{
    const char *parameters = kit_ops[op].parameters;
    void *arguments[KIT_MAX_PARAMETERS] = {0};
    size_t blocks = 1, limit = op == KIT_KEEP_FILLING ? MAX_TIMED_BLOCKS : MAX_BLOCKS;
    unsigned threads = 1;

    if (parameters[0] == 'r' || parameters[0] == 'w') {
        if (values[0].number % sizeof(uint64_t))
            return kit_fail(EINVAL, "%s: the data is not aligned to 8 bytes", kit_ops[op].name);
        blocks = values[1].number / BYTES_PER_BLOCK + 1;
        threads = THREADS;
    }
    if (!kit->context) {
        kit_ops[op].run(values);
        return 0;
    }
    for (int i = 0; parameters[i]; i++)
        arguments[i] = &values[i];
    return kit_launch(kit, stream, kit->kernels[op], (unsigned)(blocks < limit ? blocks : limit),
                      threads, arguments);
}

int kit_fill(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t seed)
{
    return run(kit, stream, KIT_FILL, VALUES(POINTER(data), NUMBER(size), NUMBER(seed)));
}

int kit_check(struct kit *kit, gpuring_stream stream, const void *data, size_t size, uint64_t seed,
              volatile uint64_t *mismatches)
{
    return run(kit, stream, KIT_CHECK,
               VALUES(POINTER(data), NUMBER(size), NUMBER(seed), POINTER(mismatches)));
}

int kit_transform(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t from,
                  uint64_t to)
{
    return run(kit, stream, KIT_TRANSFORM,
               VALUES(POINTER(data), NUMBER(size), NUMBER(from), NUMBER(to)));
}

int kit_keep_filling(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t seed,
                     uint64_t duration_ns, volatile uint64_t *passes)
{
    return run(
        kit, stream, KIT_KEEP_FILLING,
        VALUES(POINTER(data), NUMBER(size), NUMBER(seed), NUMBER(duration_ns), POINTER(passes)));
}

int kit_count(struct kit *kit, gpuring_stream stream, volatile uint64_t *count)
{
    return kit_keep_filling(kit, stream, NULL, 0, 0, 0, count);
}

int kit_delay(struct kit *kit, gpuring_stream stream, uint64_t duration_ns)
{
    return run(kit, stream, KIT_DELAY, VALUES(NUMBER(duration_ns)));
}

int kit_gate(struct kit *kit, gpuring_stream stream, const volatile uint64_t *flag)
{
    return run(kit, stream, KIT_GATE, VALUES(POINTER(flag), NUMBER(KIT_GATE_LIMIT_NS)));
}

int kit_stamp(struct kit *kit, gpuring_stream stream, volatile uint64_t *time_ns)
{
    return run(kit, stream, KIT_STAMP, VALUES(POINTER(time_ns)));
}

int kit_fault(struct kit *kit, gpuring_stream stream)
{
    if (!kit->context)
        return kit_fail(ENOTSUP, "a host kit has no context to ruin");
    return run(kit, stream, KIT_FAULT, VALUES(NUMBER(BAD_ADDRESS)));
}
