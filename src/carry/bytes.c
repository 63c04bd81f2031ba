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

void put_number(struct buffer *buffer, uint64_t value, size_t width)
{
    if (buffer_extend(buffer, width))
        patch_number(buffer, buffer->size - width, value, width);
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

uint64_t take_number(struct cursor *cursor, size_t width)
{
    struct slice bytes = take_slice(cursor, width);
    uint64_t value = 0;

    if (bytes.size)
        memcpy(&value, bytes.data, width);
    return le64toh(value);
}

uint64_t lay_value(struct layout *layout, uint64_t value, size_t width)
{
    if (!layout->out)
        return take_number(&layout->in, width);
    put_number(layout->out, value, width);
    return value;
}

void lay_slice(struct layout *layout, struct slice *bytes)
{
    if (layout->out)
        put_block(layout->out, *bytes);
    else
        *bytes = take_block(&layout->in);
}

void lay_text(struct layout *layout, char *text, size_t room)
{
    if (layout->out)
        put_block(layout->out, slice_of(text));
    else if (!slice_to_text(take_block(&layout->in), text, room))
        layout->in.failed = true;
}

struct layout lay_begin(struct layout *outer)
{
    if (outer->out)
        return (struct layout){.out = outer->out, .outer = outer, .start = begin_block(outer->out)};
    return (struct layout){.in.rest = take_block(&outer->in), .outer = outer};
}

bool lay_end(struct layout *block)
{
    if (block->out)
        end_block(block->out, block->start);
    block->outer->in.failed |= block->in.failed;
    return !block->outer->in.failed;
}
