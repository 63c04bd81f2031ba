#include "carry/bytes.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256

struct slice slice_of(const char *text)
{
    return (struct slice){(const uint8_t *)text, strlen(text)};
}

bool slice_is(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && (!slice.size || !memcmp(slice.data, text, slice.size));
}

bool slice_to_text(struct slice slice, char *text, size_t room)
{
    *text = '\0';
    if (!slice.size)
        return true;
    if (slice.size >= room || memchr(slice.data, '\0', slice.size))
        return false;
    memcpy(text, slice.data, slice.size);
    text[slice.size] = '\0';
    return true;
}

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->size + size;

    buffer->failed |= needed < size || needed > SIZE_MAX / 2;
    if (!buffer->failed && (needed > buffer->capacity || !buffer->data)) {
        size_t capacity = buffer->capacity + buffer->capacity / 2 + FIRST_CAPACITY;

        capacity = capacity > needed ? capacity : needed;
        uint8_t *data = realloc(buffer->data, capacity);
        buffer->failed = !data;
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
        }
    }
    if (buffer->failed)
        return NULL;
    buffer->size = needed;
    return buffer->data + needed - size;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void put_bytes(struct buffer *buffer, struct slice bytes)
{
    uint8_t *target = buffer_extend(buffer, bytes.size);

    if (target && bytes.size)
        memcpy(target, bytes.data, bytes.size);
}

void patch_number(struct buffer *buffer, size_t at, uint64_t value, size_t width)
{
    value = htole64(value);
    if (!buffer->failed)
        memcpy(buffer->data + at, &value, width);
}

static void put_number(struct buffer *buffer, uint64_t value, size_t width)
{
    if (buffer_extend(buffer, width))
        patch_number(buffer, buffer->size - width, value, width);
}

void put_u8(struct buffer *buffer, uint8_t value)
{
    put_number(buffer, value, sizeof value);
}

void put_u16(struct buffer *buffer, uint16_t value)
{
    put_number(buffer, value, sizeof value);
}

void put_u32(struct buffer *buffer, uint32_t value)
{
    put_number(buffer, value, sizeof value);
}

void put_u64(struct buffer *buffer, uint64_t value)
{
    put_number(buffer, value, sizeof value);
}

void put_block(struct buffer *buffer, struct slice bytes)
{
    put_u32(buffer, (uint32_t)bytes.size);
    put_bytes(buffer, bytes);
}

size_t begin_block(struct buffer *buffer)
{
    put_u32(buffer, 0);
    return buffer->size;
}

void end_block(struct buffer *buffer, size_t start)
{
    patch_number(buffer, start - sizeof(uint32_t), buffer->size - start, sizeof(uint32_t));
}

struct slice take_slice(struct cursor *cursor, uint64_t size)
{
    cursor->failed |= size > cursor->rest.size;
    if (cursor->failed)
        cursor->rest.size = size = 0;

    struct slice taken = {cursor->rest.data, size};
    if (size)
        cursor->rest = (struct slice){taken.data + size, cursor->rest.size - size};
    return taken;
}

struct slice take_block(struct cursor *cursor)
{
    return take_slice(cursor, take_u32(cursor));
}

static uint64_t take_number(struct cursor *cursor, size_t width)
{
    struct slice bytes = take_slice(cursor, width);
    uint64_t value = 0;

    if (bytes.size)
        memcpy(&value, bytes.data, width);
    return le64toh(value);
}

uint8_t take_u8(struct cursor *cursor)
{
    return (uint8_t)take_number(cursor, sizeof(uint8_t));
}

uint16_t take_u16(struct cursor *cursor)
{
    return (uint16_t)take_number(cursor, sizeof(uint16_t));
}

uint32_t take_u32(struct cursor *cursor)
{
    return (uint32_t)take_number(cursor, sizeof(uint32_t));
}

uint64_t take_u64(struct cursor *cursor)
{
    return take_number(cursor, sizeof(uint64_t));
}
