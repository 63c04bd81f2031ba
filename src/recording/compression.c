#include "recording/compression.h"

#define WRONG_SIZE "the compressed data does not have the size that it claims"
#define ZSTD_DAMAGED "the zstd data is damaged"
#define ZSTD_MARK "\x28\xb5\x2f\xfd"

#if HAVE_ZSTD
#include <zstd.h>

#define ZSTD_LEVEL 1 /* higher ones gain little on pictures, and fall behind cameras */

const char *compress_zstd(struct compressor *compressor, const struct slice *pieces, size_t count)
{
    struct buffer *out = &compressor->out;
    size_t size = 0;

    if (!compressor->zstd)
        compressor->zstd = ZSTD_createCCtx();
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    out->size = 0;
    if (!compressor->zstd || !buffer_extend(out, ZSTD_compressBound(size)))
        return "out of memory";

    ZSTD_outBuffer output = {out->data, out->size, 0};
    ZSTD_CCtx_reset(compressor->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(compressor->zstd, size);
    /* With room for the worst case, each call takes all of its input. */
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer input = {pieces[i].data, pieces[i].size, 0};
        size_t result = ZSTD_compressStream2(compressor->zstd, &output, &input,
                                             i + 1 < count ? ZSTD_e_continue : ZSTD_e_end);

        if (ZSTD_isError(result))
            return ZSTD_getErrorName(result);
        if (input.pos < input.size || (i + 1 == count && result))
            return "zstd ran out of room";
    }
    out->size = output.pos;
    return NULL;
}

static const char *decompress_zstd(struct slice in, uint8_t *out, size_t size)
{
    size_t result = ZSTD_decompress(out, size, in.data, in.size);

    if (ZSTD_isError(result))
        return ZSTD_DAMAGED;
    return result == size ? NULL : WRONG_SIZE;
}

const char *unpack_zstd(struct unpacker *unpacker, struct slice *in, uint8_t *out, size_t *size)
{
    ZSTD_inBuffer input = {in->data, in->size, 0};
    ZSTD_outBuffer output = {out, *size, 0};

    if (!unpacker->zstd)
        unpacker->zstd = ZSTD_createDCtx();
    if (!unpacker->zstd)
        return "out of memory";
    while (input.pos < input.size || !unpacker->is_whole) {
        size_t result = ZSTD_decompressStream(unpacker->zstd, &output, &input);

        if (ZSTD_isError(result))
            return ZSTD_DAMAGED;
        unpacker->is_whole = !result;
        if (input.pos == input.size || output.pos == output.size)
            break;
    }
    *in = (struct slice){in->data + input.pos, in->size - input.pos};
    *size = output.pos;
    return NULL;
}

const char *measure_zstd(struct slice in, uint64_t limit, uint64_t *size)
{
    uint8_t piece[1 << 16];
    struct unpacker unpacker = {0};
    const char *problem = NULL;

    *size = ZSTD_getFrameContentSize(in.data, in.size);
    if (*size != ZSTD_CONTENTSIZE_UNKNOWN)
        return *size == ZSTD_CONTENTSIZE_ERROR ? ZSTD_DAMAGED : NULL;
    *size = 0;
    for (size_t made = sizeof piece; !problem && made == sizeof piece && *size <= limit;) {
        problem = unpack_zstd(&unpacker, &in, piece, &made);
        *size += made;
    }
    unpacker_free(&unpacker);
    return problem;
}
#else
#define ZSTD_freeCCtx(context)
#define ZSTD_freeDCtx(context) ((void)(context))
#define decompress_zstd(in, out, size) ((void)(in), (void)(out), (void)(size), NO_ZSTD)

const char *compress_zstd(struct compressor *compressor, const struct slice *pieces, size_t count)
{
    (void)compressor, (void)pieces, (void)count;
    return NO_ZSTD;
}

const char *unpack_zstd(struct unpacker *unpacker, struct slice *in, uint8_t *out, size_t *size)
{
    (void)unpacker, (void)in, (void)out, (void)size;
    return NO_ZSTD;
}

const char *measure_zstd(struct slice in, uint64_t limit, uint64_t *size)
{
    (void)in, (void)limit, (void)size;
    return NO_ZSTD;
}
#endif

bool is_zstd(struct slice bytes)
{
    return slice_is(take_slice(&(struct cursor){.rest = bytes}, sizeof ZSTD_MARK - 1), ZSTD_MARK);
}

void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
}

void compressor_free(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    buffer_free(&compressor->out);
}

#if HAVE_LZ4
#include <lz4frame.h>

static const char *decompress_lz4(struct slice in, uint8_t *out, size_t size)
{
    LZ4F_dctx *context;
    size_t result, taken, made;

    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return "out of memory";
    do {
        taken = in.size;
        made = size;
        result = LZ4F_decompress(context, out, &made, in.data, &taken, NULL);
        if (LZ4F_isError(result))
            break;
        in = (struct slice){in.data + taken, in.size - taken};
        out += made;
        size -= made;
    } while (in.size && (taken || made));
    LZ4F_freeDecompressionContext(context);
    if (LZ4F_isError(result))
        return "the LZ4 data is damaged";
    return result || in.size || size ? WRONG_SIZE : NULL;
}
#else
#define decompress_lz4(in, out, size) "this gpuring was built without liblz4"
#endif

const char *decompress(struct slice method, struct slice in, uint8_t *out, size_t size)
{
    if (slice_is(method, "zstd"))
        return decompress_zstd(in, out, size);
    if (slice_is(method, "lz4"))
        return decompress_lz4(in, out, size);
    return "a chunk is compressed, but with neither zstd nor lz4";
}
