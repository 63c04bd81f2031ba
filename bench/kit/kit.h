/* Real work for tests and benchmarks, on a GPU or on the CPU, with no CUDA toolkit.
 *
 * A device kit queues kernels on a stream and returns at once. A host kit does the same work on
 * the calling thread before it returns, so one piece of code serves both kinds of ring.
 *
 * A call that returns int gives 0, or a negative errno and a message in kit_error(). Any thread
 * may call, and its current CUDA context is left as it was. A kit does not survive fork. */
#ifndef KIT_H
#define KIT_H

#include <gpuring_drive.h>
#include <stdbool.h>

struct kit;

/* The cause of this thread's last failure. */
const char *kit_error(void);

/* memory is an enum gpuring_memory_kind. A device kit retains the primary context of the GPU with
 * this ordinal and loads every kernel, so that no launch blocks behind a parked stream later. It
 * gives -ENODEV when there is no driver or no such GPU. */
int kit_open(uint32_t memory, int ordinal, struct kit **kit);

/* kit may be NULL. */
void kit_close(struct kit *kit);

/* == Streams == */

/* Makes a non-blocking stream. A host kit gives GPURING_NO_STREAM. */
int kit_stream_new(struct kit *kit, gpuring_stream *stream);
void kit_stream_free(struct kit *kit, gpuring_stream stream);

/* Waits for a stream. It gives -EIO once a kernel has faulted. */
int kit_stream_sync(struct kit *kit, gpuring_stream stream);

/* Gives 0 for an idle stream, -EINPROGRESS for a busy one, or -EIO. */
int kit_stream_query(struct kit *kit, gpuring_stream stream);

/* == Words that the CPU and kernels share ==
 *
 * Results, flags and stamps are such words. */

/* Allocates zeroed words whose address is good on the CPU and in kernels. */
int kit_words_new(struct kit *kit, size_t count, volatile uint64_t **words);
void kit_words_free(struct kit *kit, volatile uint64_t *words);

/* Lets kernels reach the caller's own host memory, such as a shared mapping, at *mapped. */
int kit_register(struct kit *kit, void *host, size_t size, void **mapped);
void kit_unregister(struct kit *kit, void *host);

/* == Work ==
 *
 * data is aligned to 8 bytes; size may be any number. With a device kit, GPURING_NO_STREAM runs
 * the kernel and waits for it. */

/* Writes the pattern of a seed. Any two seeds give unrelated bytes. */
int kit_fill(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t seed);

/* Adds the number of bytes that differ from the seed's pattern to *mismatches. */
int kit_check(struct kit *kit, gpuring_stream stream, const void *data, size_t size, uint64_t seed,
              volatile uint64_t *mismatches);

/* Turns the pattern of one seed into that of another, in place. A wrong byte stays wrong. */
int kit_transform(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t from,
                  uint64_t to);

/* Writes the pattern over and over for a time, and adds 1 to *passes (which may be NULL) after
 * each pass. */
int kit_keep_filling(struct kit *kit, gpuring_stream stream, void *data, size_t size, uint64_t seed,
                     uint64_t duration_ns, volatile uint64_t *passes);

/* Adds 1 to a word. */
int kit_count(struct kit *kit, gpuring_stream stream, volatile uint64_t *count);

/* Keeps the stream busy for a time. */
int kit_delay(struct kit *kit, gpuring_stream stream, uint64_t duration_ns);

/* Keeps the stream busy until *flag is non-zero. It gives up after KIT_GATE_LIMIT_NS, so that a
 * failed test cannot occupy a GPU for ever. */
#define KIT_GATE_LIMIT_NS UINT64_C(60000000000)
int kit_gate(struct kit *kit, gpuring_stream stream, const volatile uint64_t *flag);

/* Stores the time in nanoseconds, never 0: %globaltimer on a GPU, else CLOCK_MONOTONIC. */
int kit_stamp(struct kit *kit, gpuring_stream stream, volatile uint64_t *time_ns);

/* Stores to an unmapped address, which ruins the context. A host kit gives -ENOTSUP. */
int kit_fault(struct kit *kit, gpuring_stream stream);

/* == The same pattern in host memory, with no kit and at any alignment == */

void kit_cpu_fill(void *data, size_t size, uint64_t seed);
uint64_t kit_cpu_check(const void *data, size_t size, uint64_t seed); /* bytes that differ */
void kit_cpu_transform(void *data, size_t size, uint64_t from, uint64_t to);

/* == Time, on CLOCK_MONOTONIC. A signal's handler ends a sleep. == */

uint64_t kit_now_ns(void);
void kit_sleep_until(uint64_t time_ns);
void kit_sleep(uint64_t duration_ns);

/* == Going further, with a device kit == */

/* The work that this thread queues on a stream between these two becomes a graph. */
int kit_graph_begin(struct kit *kit, gpuring_stream stream);
int kit_graph_end(struct kit *kit, gpuring_stream stream, gpuring_graph *graph);
void kit_graph_free(struct kit *kit, gpuring_graph graph);

/* The driver's functions, as private/cuda_api.h declares them. */
const struct cu_driver *kit_driver(struct kit *kit);

/* Looks up a driver function by its exact name, such as "cuMemAlloc_v2", or gives NULL. Cast the
 * result to the function's type. */
typedef void (*kit_symbol)(void);
kit_symbol kit_lookup(struct kit *kit, const char *name);

/* Device addresses are kept as pointers, as gpuring.h keeps them. */
static inline unsigned long long cuda_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline void *cuda_pointer(unsigned long long address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* Turns the CUresult of a driver call into 0, or -EIO and a message that names the call. */
int kit_result(struct kit *kit, const char *call, int result);

/* The kit's CUcontext. */
void *kit_context(struct kit *kit);

/* Makes the kit's context current on this thread, as the driver's functions need. */
int kit_make_current(struct kit *kit);

/* Compiles PTX, which stays loaded until kit_close(), and finds one kernel in it. */
struct kit_kernel;
int kit_load(struct kit *kit, const char *ptx, const char *name, struct kit_kernel **kernel);

/* arguments points to each of the kernel's parameters, as for cuLaunchKernel. */
int kit_launch(struct kit *kit, gpuring_stream stream, struct kit_kernel *kernel, unsigned blocks,
               unsigned threads, void **arguments);

#endif
