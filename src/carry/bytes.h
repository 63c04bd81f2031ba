/* Builds and parses little-endian bytes. A failure sticks, so a caller checks once, at the end. */
#ifndef CARRY_BYTES_H
#define CARRY_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that belong to someone else. */
struct slice {
    const uint8_t *data;
    size_t size;
};

struct slice slice_of(const char *text);
bool slice_is(struct slice slice, const char *text);

/* Copies a slice as a string, unless it is too long or has a zero byte. */
bool slice_to_text(struct slice slice, char *text, size_t room);

/* Zero it first. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed; /* for lack of memory */
};

/* Makes it longer, and gives the new bytes or NULL. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->size};
}

void put_bytes(struct buffer *buffer, struct slice bytes);
void put_u8(struct buffer *buffer, uint8_t value);
void put_u16(struct buffer *buffer, uint16_t value);
void put_u32(struct buffer *buffer, uint32_t value);
void put_u64(struct buffer *buffer, uint64_t value);

/* A block is a 32-bit length and that many bytes. begin_block() gives what end_block() needs. */
void put_block(struct buffer *buffer, struct slice bytes);
size_t begin_block(struct buffer *buffer);
void end_block(struct buffer *buffer, size_t start);

/* Overwrites a number of width bytes. */
void patch_number(struct buffer *buffer, size_t at, uint64_t value, size_t width);

/* Past its end, it fails and gives zeros and empty slices. */
struct cursor {
    struct slice rest;
    bool failed;
};

struct slice take_slice(struct cursor *cursor, uint64_t size);
struct slice take_block(struct cursor *cursor);
uint8_t take_u8(struct cursor *cursor);
uint16_t take_u16(struct cursor *cursor);
uint32_t take_u32(struct cursor *cursor);
uint64_t take_u64(struct cursor *cursor);

#endif
