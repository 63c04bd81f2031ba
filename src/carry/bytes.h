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
void put_number(struct buffer *buffer, uint64_t value, size_t width);
#define put_u8(buffer, value) put_number(buffer, value, 1)
#define put_u16(buffer, value) put_number(buffer, value, 2)
#define put_u32(buffer, value) put_number(buffer, value, 4)
#define put_u64(buffer, value) put_number(buffer, value, 8)

/* For a buffer that serves as an array. */
#define put_object(buffer, object)                                                                 \
    put_bytes(buffer, (struct slice){(uint8_t *)&(object), sizeof(object)})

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
uint64_t take_number(struct cursor *cursor, size_t width);
#define take_u8(cursor) take_number(cursor, 1)
#define take_u16(cursor) take_number(cursor, 2)
#define take_u32(cursor) take_number(cursor, 4)
#define take_u64(cursor) take_number(cursor, 8)

/* Builds if out is set, and otherwise parses, so that a layout is written once for both. */
struct layout {
    struct buffer *out;
    struct cursor in;
    struct layout *outer;
    size_t start;
};

/* These put a field, or take it. A number is as wide as its field, which must have a value. */
uint64_t lay_value(struct layout *layout, uint64_t value, size_t width);
#define lay_number(layout, field)                                                                  \
    ((field) = (__typeof__(field))lay_value(layout, (uint64_t)(field), sizeof(field)))
void lay_slice(struct layout *layout, struct slice *bytes);
void lay_text(struct layout *layout, char *text, size_t room);

/* Whether fields that an earlier release did not write are there to be laid. */
static inline bool lay_has_more(const struct layout *layout)
{
    return layout->out || layout->in.rest.size;
}

/* A block of fields. Parsing passes over what is left in it, which is a later release's. Ending it
 * gives whether all is sound so far. */
struct layout lay_begin(struct layout *outer);
bool lay_end(struct layout *block);

#endif
