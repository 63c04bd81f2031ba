/* zstd and LZ4. Each call gives NULL, or why it failed. */
#ifndef RECORDING_COMPRESSION_H
#define RECORDING_COMPRESSION_H

#include "carry/bytes.h"

#define NO_ZSTD "this gpuring was built without libzstd"

/* Zero it first. */
struct compressor {
    struct ZSTD_CCtx_s *zstd;
    struct buffer out;
};

/* Replaces the compressor's output with one zstd frame. */
const char *compress_zstd(struct compressor *compressor, const struct slice *pieces, size_t count);
void compressor_free(struct compressor *compressor);

/* Unpacks a chunk by the method that MCAP names, and fails unless that gives exactly size bytes. */
const char *decompress(struct slice method, struct slice in, uint8_t *out, size_t size);

#endif
