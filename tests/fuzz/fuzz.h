/* What the libFuzzer targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert(), it cannot be compiled out. */
#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn static inline void broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

/* The part of the input that is still unread. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* Gives how many bytes there were. */
static inline size_t take_bytes(struct input *input, void *bytes, size_t size)
{
    size = size < input->size ? size : input->size;
    if (size)
        memcpy(bytes, input->data, size);
    input->data += size;
    input->size -= size;
    return size;
}

/* Past the end of the input, these give zeros. */
static inline uint8_t take_byte(struct input *input)
{
    uint8_t byte = 0;

    take_bytes(input, &byte, sizeof(byte));
    return byte;
}

static inline uint64_t take_word(struct input *input)
{
    uint64_t word = 0;

    take_bytes(input, &word, sizeof(word));
    return word;
}

#endif
