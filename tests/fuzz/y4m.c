/* Any bytes give the Y4M reader sound frames or a message, and a header that it accepts means the
 * same when it is written and read again. */
#include "media/y4m.h"
#include "fuzz.h"

#define LARGEST_FRAME (1 << 20)

static size_t read_input(void *input, void *bytes, size_t size)
{
    return take_bytes(input, bytes, size);
}

static void check_round_trip(const struct gpuring_desc *desc)
{
    char text[2 * Y4M_MAX_LINE], frame_line[Y4M_MAX_LINE];
    size_t length = y4m_format_header(text, &desc->image);
    size_t more = y4m_format_frame(frame_line, &desc->image, text);
    struct input input = {(const uint8_t *)text, length + more};
    struct y4m_reader again = {.read = read_input, .context = &input};

    REQUIRE(length > 0 && length <= Y4M_MAX_LINE);
    memcpy(text + length, frame_line, more);
    REQUIRE(y4m_next_frame(&again) == 1);
    REQUIRE(!memcmp((const char *)&again.desc, (const char *)desc, sizeof(*desc)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct y4m_reader reader = {.read = read_input, .context = &input};
    uint64_t frames = 0;
    int result;

    while ((result = y4m_next_frame(&reader)) == 1) {
        struct input before = input;
        void *pixels;

        REQUIRE(reader.frame_size > 0);
        REQUIRE(gpuring_desc_size(&reader.desc) == (int64_t)reader.frame_size);
        check_round_trip(&reader.desc);
        if (reader.frame_size > LARGEST_FRAME)
            return 0;
        pixels = malloc(reader.frame_size);
        REQUIRE(pixels);
        result = y4m_read_pixels(&reader, pixels);
        REQUIRE((result == 0) == (reader.frame_size <= before.size));
        REQUIRE(result || !memcmp(pixels, before.data, reader.frame_size));
        free(pixels);
        if (result)
            break;
        frames++;
    }
    REQUIRE(reader.frames == frames);
    if (result)
        REQUIRE(reader.error[0] && memchr(reader.error, '\0', sizeof(reader.error)));
    else
        REQUIRE(input.size == 0);
    return 0;
}
