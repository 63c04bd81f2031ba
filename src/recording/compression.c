#include "recording/compression.h"

#include <dlfcn.h>

#define WRONG_SIZE "the compressed data does not have the size that it claims"

/* A function of a loaded library, with the type that its header gives it. */
#define IN(library, name) ((__typeof__(&(name)))dlsym(library, #name))

#if HAVE_ZSTD
#include <zstd.h>

#define ZSTD(name) IN(compression->zstd, ZSTD_##name)
#define ZSTD_LEVEL 1 /* higher ones gain little on pictures, and fall behind cameras */

const char *compression_load_zstd(struct compression *compression)
{
    if (!compression->zstd)
        compression->zstd = dlopen("libzstd.so.1", RTLD_NOW);
    /* The newest function that is used here. */
    return compression->zstd && ZSTD(compressStream2)
               ? NULL
               : "zstd needs libzstd.so.1, release 1.4 or later, which does not load";
}

const char *compress_zstd(struct compression *compression, const struct slice *pieces, size_t count,
                          struct buffer *out)
{
    const char *problem = compression_load_zstd(compression);
    size_t size = 0;

    if (problem)
        return problem;
    if (!compression->compressor)
        compression->compressor = ZSTD(createCCtx)();
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    out->size = 0;
    if (!compression->compressor || !buffer_extend(out, ZSTD(compressBound)(size)))
        return "out of memory";

    ZSTD_outBuffer output = {out->data, out->size, 0};
    ZSTD(CCtx_reset)(compression->compressor, ZSTD_reset_session_only);
    ZSTD(CCtx_setParameter)(compression->compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD(CCtx_setPledgedSrcSize)(compression->compressor, size);
    /* With room for the worst case, each call takes all of its input. */
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer input = {pieces[i].data, pieces[i].size, 0};
        size_t result = ZSTD(compressStream2)(compression->compressor, &output, &input,
                                              i + 1 < count ? ZSTD_e_continue : ZSTD_e_end);

        if (ZSTD(isError)(result))
            return ZSTD(getErrorName)(result);
        if (input.pos < input.size || (i + 1 == count && result))
            return "zstd ran out of room";
    }
    out->size = output.pos;
    return NULL;
}

const char *decompress_zstd(struct compression *compression, struct slice in, uint8_t *out,
                            size_t size)
{
    const char *problem = compression_load_zstd(compression);

    if (problem)
        return problem;
    if (!compression->decompressor && !(compression->decompressor = ZSTD(createDCtx)()))
        return "out of memory";

    size_t result = ZSTD(decompressDCtx)(compression->decompressor, out, size, in.data, in.size);
    if (ZSTD(isError)(result))
        return "the zstd data is damaged";
    return result == size ? NULL : WRONG_SIZE;
}

static void free_zstd_contexts(struct compression *compression)
{
    if (compression->compressor)
        ZSTD(freeCCtx)(compression->compressor);
    if (compression->decompressor)
        ZSTD(freeDCtx)(compression->decompressor);
}
#else
const char *compression_load_zstd(struct compression *compression)
{
    (void)compression;
    return "this gpuring was built without libzstd";
}

const char *compress_zstd(struct compression *compression, const struct slice *pieces, size_t count,
                          struct buffer *out)
{
    (void)pieces, (void)count, (void)out;
    return compression_load_zstd(compression);
}

const char *decompress_zstd(struct compression *compression, struct slice in, uint8_t *out,
                            size_t size)
{
    (void)in, (void)out, (void)size;
    return compression_load_zstd(compression);
}

static void free_zstd_contexts(struct compression *compression)
{
    (void)compression;
}
#endif

#if HAVE_LZ4
#include <lz4frame.h>

#define LZ4(name) IN(compression->lz4, LZ4F_##name)

const char *decompress_lz4(struct compression *compression, struct slice in, uint8_t *out,
                           size_t size)
{
    LZ4F_dctx *context;
    size_t result, taken, made;

    if (!compression->lz4 && !(compression->lz4 = dlopen("liblz4.so.1", RTLD_NOW)))
        return "LZ4 needs liblz4.so.1, which does not load";
    if (LZ4(isError)(LZ4(createDecompressionContext)(&context, LZ4F_VERSION)))
        return "out of memory";
    do {
        taken = in.size;
        made = size;
        result = LZ4(decompress)(context, out, &made, in.data, &taken, NULL);
        if (LZ4(isError)(result))
            break;
        in = (struct slice){in.data + taken, in.size - taken};
        out += made;
        size -= made;
    } while (in.size && (taken || made));
    LZ4(freeDecompressionContext)(context);
    if (LZ4(isError)(result))
        return "the LZ4 data is damaged";
    return result || in.size || size ? WRONG_SIZE : NULL;
}
#else
const char *decompress_lz4(struct compression *compression, struct slice in, uint8_t *out,
                           size_t size)
{
    (void)compression, (void)in, (void)out, (void)size;
    return "this gpuring was built without liblz4";
}
#endif

void compression_close(struct compression *compression)
{
    free_zstd_contexts(compression);
    if (compression->zstd)
        dlclose(compression->zstd);
    if (compression->lz4)
        dlclose(compression->lz4);
    *compression = (struct compression){0};
}
