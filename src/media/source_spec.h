/* What the user asks of a source. It reaches every opener whole, so a new option is one new field,
 * whose zero must mean "not given". */
#ifndef MEDIA_SOURCE_SPEC_H
#define MEDIA_SOURCE_SPEC_H

#include <stdbool.h>
#include <stdint.h>

struct gpu;
struct history;

struct ratio {
    uint32_t num, den;
};

struct dimensions {
    uint32_t width, height;
};

enum decode_choice {
    DECODE_CPU,
    DECODE_AUTO, /* the GPU where it can, else the CPU, with a notice that says why */
    DECODE_GPU,  /* or fail */
    DECODE_VULKAN,
    DECODE_CUDA,
};

struct source_spec {
    const char *path;   /* NULL for the pattern */
    int64_t timeout_ns; /* for each wait; negative for ever */

    bool loop;
    uint32_t format;
    struct dimensions size;
    struct ratio rate; /* for a camera, or an input that has none */

    enum decode_choice decode;
    const struct gpu *gpu; /* outlives the source; without one, DECODE_AUTO is DECODE_CPU */
    uint32_t threads;      /* for decoding on the CPU */
    /* Unless 0, frames wait for the next multiple of this before CUDA decodes them. Sources then
     * use the GPU together, which costs other processes fewer context switches. */
    int64_t gpu_tick_ns;

    /* Without these, frames keep their own format, which from the GPU is NV12 or P010. Converting
     * takes FFmpeg, and runs on the CPU. */
    uint32_t output_format;
    bool gpu_formats; /* what the CPU decodes becomes NV12 or P010 too */

    /* How long a camera or a network source may send nothing before it gives MEDIA_TIMEOUT. The
     * default is timeout_ns, or 10 s where that is for ever. */
    int64_t silence_ns;
    int64_t patience_ns; /* if it is longer, the limit until the source has shown itself quick */
    bool asks_again;     /* an address that gives one picture is a camera */
    bool insecure;       /* accept any TLS certificate */
    const char *compressed_format; /* for a V4L2 camera, in place of format: "mjpeg" or "h264" */

    struct history *history; /* is offered the packets, unless it is NULL */
};

#endif
