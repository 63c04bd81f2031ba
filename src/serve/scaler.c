#include "serve/scaler.h"

#include "toolkit/signals.h"
#include "toolkit/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define KEPT_CONVERTERS 32

/* A rest is this many times as long as the turn before it. */
#define CPU_REST 1
#define GPU_REST 4
#define LONGEST_REST (250 * MILLISECOND)

struct scaler {
    struct scaler *next;
    int gpu; /* its ordinal, or -1 for the host */
    atomic_uint users;

    pthread_mutex_t turn; /* for the fields below */
    int64_t began_ns, rested_ns;
    struct kept {
        struct conversion conversion;
        struct gpuring_converter *converter;
    } kept[KEPT_CONVERTERS]; /* the most recently used first */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scaler *scalers; /* which stay, since there are few GPUs */

bool same_size(struct extent a, struct extent b)
{
    return a.width == b.width && a.height == b.height;
}

bool same_conversion(struct conversion a, struct conversion b)
{
    return same_size(a.size, b.size) && a.gives_levels == b.gives_levels;
}

struct scaler *scaler_open(int gpu)
{
    pthread_mutex_lock(&lock);
    struct scaler *scaler = scalers;
    while (scaler && scaler->gpu != gpu)
        scaler = scaler->next;
    if (!scaler && (scaler = malloc(sizeof *scaler))) {
        *scaler = (struct scaler){.next = scalers, .gpu = gpu, .turn = PTHREAD_MUTEX_INITIALIZER};
        scalers = scaler;
    }
    if (scaler)
        scaler->users++; /* partner: scaler_close() */
    pthread_mutex_unlock(&lock);
    return scaler;
}

void scaler_close(struct scaler *scaler)
{
    if (!scaler || --scaler->users) /* partner: scaler_open() */
        return;
    pthread_mutex_lock(&scaler->turn);
    for (int i = 0; i < KEPT_CONVERTERS; i++)
        gpuring_converter_free(scaler->kept[i].converter);
    memset(scaler->kept, 0, sizeof scaler->kept);
    pthread_mutex_unlock(&scaler->turn);
}

void scaler_enter(struct scaler *scaler)
{
    pthread_mutex_lock(&scaler->turn);
    sleep_for(scaler->rested_ns - now_ns());
    scaler->began_ns = now_ns();
}

void scaler_leave(struct scaler *scaler)
{
    int64_t now = now_ns();
    int64_t rest_ns = (now - scaler->began_ns) * (scaler->gpu < 0 ? CPU_REST : GPU_REST);

    scaler->rested_ns = now + (rest_ns < LONGEST_REST ? rest_ns : LONGEST_REST);
    pthread_mutex_unlock(&scaler->turn);
}

static int new_converter(const struct scaler *scaler, struct kept *kept)
{
    bool on_gpu = scaler->gpu >= 0;
    struct text gpu = text_format("%d", scaler->gpu);
    /* Averaging reads every pixel of a frame, which only a GPU can afford. */
    struct gpuring_converter_options options = {
        .struct_size = sizeof options,
        .flags = GPURING_CONVERT_NHWC | GPURING_CONVERT_KEEP_FRAMES |
                 (on_gpu ? GPURING_CONVERT_ANTIALIAS : 0),
        .width = kept->conversion.size.width,
        .height = kept->conversion.size.height,
        .element = GPURING_UINT8,
        .fit = GPURING_FIT_STRETCH,
        .memory = on_gpu ? GPURING_MEMORY_DEVICE : GPURING_MEMORY_HOST,
        .gpu = on_gpu ? gpu.chars : NULL,
    };

    if (kept->conversion.gives_levels) { /* whose holes must not be averaged in */
        options.flags = GPURING_CONVERT_KEEP_FRAMES | GPURING_CONVERT_RAW_LEVELS;
        options.element = GPURING_FLOAT32;
    }
    return gpuring_converter_new(&options, &kept->converter);
}

int scaler_converter(struct scaler *scaler, struct conversion conversion,
                     struct gpuring_converter **converter)
{
    struct kept *kept = scaler->kept, wanted = {conversion, NULL};
    size_t place = 0;

    for (; place < KEPT_CONVERTERS && !wanted.converter; place++) {
        if (same_conversion(kept[place].conversion, conversion))
            wanted = kept[place];
    }
    if (!wanted.converter) {
        int result = new_converter(scaler, &wanted);

        if (result < 0)
            return result;
        gpuring_converter_free(kept[KEPT_CONVERTERS - 1].converter);
    }
    memmove(kept + 1, kept, (place - 1) * sizeof *kept);
    kept[0] = wanted;
    *converter = wanted.converter;
    return 0;
}
