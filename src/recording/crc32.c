#include "recording/crc32.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0xedb88320U

/* table[n][b] is the remainder of byte b with n zero bytes after it. */
static uint32_t table[8][256];
static pthread_once_t table_once = PTHREAD_ONCE_INIT;

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;

        for (int bit = 1; bit <= 64; bit++) {
            state = state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
            if (bit % 8 == 0)
                table[bit / 8 - 1][byte] = state;
        }
    }
}

static uint32_t by_table(uint32_t state, const uint8_t *data, size_t size)
{
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word;

        memcpy(&word, data, sizeof word);
        word = le64toh(word) ^ state;
        state = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            state ^= table[7 - i][word >> 8 * i & 0xff];
    }
    for (; size; data++, size--)
        state = state >> 8 ^ table[0][(state ^ *data) & 0xff];
    return state;
}

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 4
#define STRIDE (LANES * sizeof(__m128i))
#define PREFETCH_DISTANCE 2048

/* Carry-less multiplication moves each lane's remainder one stride on, where it is added to the
 * data. The last stride then has the remainder of the whole. size is a multiple of the stride. */
__attribute__((target("pclmul"))) static uint32_t by_folding(uint32_t state, const uint8_t *data,
                                                             size_t size)
{
    /* x^(512 - 32) and x^(512 + 32) modulo the polynomial, with their bits reversed. */
    const __m128i powers = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[LANES];

    memcpy(lanes, data, STRIDE);
    lanes[0] ^= _mm_cvtsi32_si128((int)state);
    for (size_t at = STRIDE; at < size; at += STRIDE) {
        if (at + PREFETCH_DISTANCE < size)
            __builtin_prefetch(data + at + PREFETCH_DISTANCE);
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], powers, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], powers, 0x11) ^
                       _mm_loadu_si128((const __m128i *)(data + at + i * sizeof(__m128i)));
    }
    return by_table(0, (const uint8_t *)lanes, STRIDE);
}
#endif

uint32_t crc32_add(uint32_t crc, struct slice bytes)
{
    uint32_t state = ~crc;

    pthread_once(&table_once, fill_table);
#ifdef __x86_64__
    if (bytes.size >= 2 * STRIDE && __builtin_cpu_supports("pclmul")) {
        size_t size = bytes.size - bytes.size % STRIDE;

        state = by_folding(state, bytes.data, size);
        bytes = (struct slice){bytes.data + size, bytes.size - size};
    }
#endif
    return ~by_table(state, bytes.data, bytes.size);
}
