#include "recording/ros_depth.h"

#include <math.h>
#include <string.h>

#define MARK "compressedDepth"

static bool mentions(struct slice text, const char *word)
{
    return text.size && memmem(text.data, text.size, word, strlen(word));
}

static float take_float(struct cursor *in)
{
    uint32_t bits = (uint32_t)take_u32(in);
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

bool depth_take_header(struct ros_image *message, struct depth_coding *coding)
{
    struct cursor in = {.rest = message->data};

    *coding = (struct depth_coding){0};
    if (!mentions(message->encoding, MARK))
        return false;
    coding->is_rvl = mentions(message->encoding, MARK " rvl");
    coding->is_inverse = mentions(message->encoding, "32F");
    /* Some writers leave the header out, which samples in millimetres do not need. */
    if (slice_is(take_slice(&in, sizeof(uint32_t)), "\x89PNG") && !coding->is_inverse)
        return true;
    coding->scale = take_float(&in);
    coding->offset = take_float(&in);
    message->data = in.rest;
    return true;
}

/* Gives the bytes of a raw image of the same size, or NULL. */
static uint8_t *make_raw(struct ros_image *image, const char *encoding, uint32_t sample_size,
                         struct buffer *out)
{
    out->size = 0;
    image->encoding = slice_of(encoding);
    image->is_big_endian = false;
    image->step = image->width * sample_size;

    uint8_t *bytes = buffer_extend(out, (size_t)image->step * image->height);
    image->data = buffer_slice(out);
    return bytes;
}

/* RVL's numbers come three bits at a time, lowest first, in nibbles whose top bit means "more".
 * Nibbles fill each 32-bit word from its top. */
struct nibbles {
    struct cursor in;
    uint32_t word;
    unsigned left;
};

static uint32_t take_rvl_number(struct nibbles *from)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32; shift += 3) {
        if (!from->left) {
            from->word = (uint32_t)take_u32(&from->in);
            from->left = 8;
        }

        uint32_t nibble = from->word >> 4 * --from->left;
        value |= (nibble & 7) << shift;
        if (!(nibble & 8))
            return value;
    }
    from->in.failed = true;
    return 0;
}

/* Runs of zeros take turns with runs of other samples, each a zigzag step from the last. */
const char *depth_decode_rvl(struct ros_image *image, uint64_t max_pixels, struct buffer *out)
{
    struct nibbles from = {.in.rest = image->data};
    uint16_t last = 0;

    image->width = (uint32_t)take_u32(&from.in);
    image->height = (uint32_t)take_u32(&from.in);

    uint64_t left = (uint64_t)image->width * image->height;
    if (left > max_pixels)
        return "it has more pixels than the limit";

    uint8_t *sample = make_raw(image, "16UC1", sizeof last, out);
    if (!sample)
        return "memory ran out";
    while (left) {
        uint64_t zeros = take_rvl_number(&from), others = take_rvl_number(&from);

        if (from.in.failed || zeros + others > left)
            break;
        left -= zeros + others;
        memset(sample, 0, zeros * sizeof last);
        sample += zeros * sizeof last;
        for (; others && !from.in.failed; others--) {
            uint32_t step = take_rvl_number(&from);

            last += (uint16_t)(step >> 1 ^ -(step & 1));
            sample = mempcpy(sample, &last, sizeof last);
        }
    }
    return left || from.in.failed ? "its RVL data is damaged" : NULL;
}

const char *depth_to_metres(struct ros_image *image, const struct depth_coding *coding,
                            struct buffer *out)
{
    struct slice samples = image->data;
    uint16_t sample;

    if (samples.size != (size_t)image->width * image->height * sizeof sample)
        return "its depth does not have 16 bits";

    uint8_t *target = make_raw(image, "32FC1", sizeof(float), out);
    if (!target)
        return "memory ran out";
    for (size_t at = 0; at < samples.size; at += sizeof sample) {
        memcpy(&sample, samples.data + at, sizeof sample);

        float metres = sample ? coding->scale / ((float)sample - coding->offset) : NAN;
        target = mempcpy(target, &metres, sizeof metres);
    }
    return NULL;
}
