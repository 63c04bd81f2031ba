/* zstd and LZ4, from libraries that are loaded on first use, so that a program starts without them.
 * Each call gives NULL, or why it failed. */
#ifndef RECORDING_COMPRESSION_H
#define RECORDING_COMPRESSION_H

#include "carry/bytes.h"

/* Zero it first. */
struct compression {
    void *zstd, *lz4; /* the libraries */
    void *compressor, *decompressor;
};

const char *compression_load_zstd(struct compression *compression);

/* Replaces the contents of out with one zstd frame. */
const char *compress_zstd(struct compression *compression, const struct slice *pieces, size_t count,
                          struct buffer *out);

/* These fail unless the result has exactly that size. */
const char *decompress_zstd(struct compression *compression, struct slice in, uint8_t *out,
                            size_t size);
const char *decompress_lz4(struct compression *compression, struct slice in, uint8_t *out,
                           size_t size);

void compression_close(struct compression *compression);

#endif
