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

/* Whether bytes begin as a zstd frame does. */
bool is_zstd(struct slice bytes);

/* Unpacks zstd that comes in pieces. Zero it first. */
struct unpacker {
    struct ZSTD_DCtx_s *zstd;
    bool is_whole; /* what it has taken ends with a frame */
};

/* Takes bytes from in, and gives *size of them to out, or fewer once in is used up. */
const char *unpack_zstd(struct unpacker *unpacker, struct slice *in, uint8_t *out, size_t *size);
void unpacker_free(struct unpacker *unpacker);

/* Finds what a zstd frame unpacks to, in little memory. It stops at any size above the limit. */
const char *measure_zstd(struct slice in, uint64_t limit, uint64_t *size);

#endif
