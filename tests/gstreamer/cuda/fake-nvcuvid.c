/* A libnvcuvid.so.1 for the test driver, so that the real nvh264dec runs on it. It decodes nothing:
 * every byte of the Nth picture that it gives is N modulo 100. */
#include <cuda.h>
#include <stdint.h>

enum { H264 = 4, CHROMA_420 = 1, PITCH = 1024, MOST_ROWS = 512, PERIOD = 100 };
enum { SURFACE_SIZE = PITCH * MOST_ROWS * 3 / 2 };

/* The starts of CUVIDDECODECAPS and CUVIDPROCPARAMS. */
struct capabilities {
    uint32_t codec, chroma, extra_bits, reserved[3];
    uint8_t supported, engines;
    uint16_t formats;
    uint32_t most_width, most_height, most_macroblocks;
    uint16_t least_width, least_height;
};

struct map_options {
    uint64_t unused[7];
    CUstream stream;
};

/* Each test process has one decoder. */
static CUdeviceptr surface;
static unsigned pictures;

CUresult cuvidGetDecoderCaps(struct capabilities *answer)
{
    answer->supported =
        answer->codec == H264 && answer->chroma == CHROMA_420 && answer->extra_bits == 0;
    answer->engines = answer->formats = 1;
    answer->least_width = answer->least_height = 16;
    answer->most_width = PITCH;
    answer->most_height = MOST_ROWS;
    return CUDA_SUCCESS;
}

CUresult cuvidCreateDecoder(void **decoder, const void *options __attribute__((unused)))
{
    *decoder = &surface;
    return cuMemAlloc(&surface, SURFACE_SIZE);
}

CUresult cuvidDestroyDecoder(void)
{
    return cuMemFree(surface);
}

CUresult cuvidDecodePicture(void)
{
    return CUDA_SUCCESS;
}

CUresult cuvidMapVideoFrame64(void *decoder, int index, CUdeviceptr *address, unsigned *pitch,
                              const struct map_options *options)
{
    (void)decoder, (void)index;
    *address = surface;
    *pitch = PITCH;
    return cuMemsetD8Async(surface, pictures++ % PERIOD, SURFACE_SIZE, options->stream);
}

CUresult cuvidUnmapVideoFrame64(void)
{
    return CUDA_SUCCESS;
}
