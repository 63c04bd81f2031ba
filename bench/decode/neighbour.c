/* A process that keeps the GPU full with kernels of a fixed amount of work, and counts them. */
#include "decode/trial.h"
#include "kit/kit.h"

#include <err.h>
#include <stdlib.h>

#define BUFFER_SIZE ((size_t)1 << 30)

static void must(int result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "%s", kit_error());
}

void run_neighbour(const struct trial *trial, struct tally *tally)
{
    struct kit *kit;
    gpuring_stream streams[4]; /* while one is waited for, the others have work queued */
    const unsigned count = sizeof streams / sizeof(gpuring_stream);
    void *buffer;

    (void)trial;
    must(kit_open(GPURING_MEMORY_DEVICE, 0, &kit));
    must(kit_make_current(kit));
    int (*allocate)(void **, size_t) = (int (*)(void **, size_t))kit_lookup(kit, "cuMemAlloc_v2");
    must(kit_result(kit, "cuMemAlloc", allocate(&buffer, BUFFER_SIZE)));
    for (unsigned i = 0; i < count; i++)
        must(kit_stream_new(kit, &streams[i]));
    for (unsigned i = 0;; i = (i + 1) % count) {
        must(kit_stream_sync(kit, streams[i]));
        must(kit_fill(kit, streams[i], buffer, BUFFER_SIZE, i));
        tally->kernels++;
    }
}
