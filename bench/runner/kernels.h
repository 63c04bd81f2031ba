/* The layouts that kernels.ptx shares with C, and its test pattern on the CPU. */
#ifndef BENCH_KERNELS_H
#define BENCH_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* When one side worked on one frame: %globaltimer on a GPU, else CLOCK_MONOTONIC. */
struct stamp {
    uint64_t start_ns, end_ns;
    uint64_t wrong_words;
    uint64_t blocks_done;
};

/* The one parameter of every kernel. */
struct kernel_arguments {
    uint64_t *data;
    uint64_t size; /* bytes, a multiple of 16 */
    uint64_t key;
    uint64_t duration_ns; /* bench_produce and bench_occupy last at least this long */
    struct stamp *stamp;  /* zeroed beforehand */
    uint64_t *signal;     /* bench_consume stores value here; bench_occupy counts switches */
    uint64_t value;
    /* Or NULL. It makes bench_consume count its runs, for a graph, whose arguments never change.
     * stamp, key and value are then those of frame 0. */
    uint64_t *runs;
};

#define PATTERN_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Every word differs between the patterns of two frames. */
static inline uint64_t pattern_key(uint64_t frame)
{
    return (frame + 1) * UINT64_C(0xd1342543de82ef95);
}

static inline void pattern_fill(uint64_t *words, size_t size, uint64_t key)
{
    for (size_t i = 0; i < size / sizeof(*words); i++)
        words[i] = key + i * PATTERN_STEP;
}

static inline uint64_t pattern_wrong_words(const uint64_t *words, size_t size, uint64_t key)
{
    uint64_t wrong = 0;

    for (size_t i = 0; i < size / sizeof(*words); i++)
        wrong += words[i] != key + i * PATTERN_STEP;
    return wrong;
}

#endif
