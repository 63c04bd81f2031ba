#include "media/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct text text_format(const char *format, ...)
{
    struct text text;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text.chars, sizeof text.chars, format, arguments);
    va_end(arguments);
    return text;
}

struct text text_count(uint64_t count, const char *noun)
{
    return text_format("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

struct text text_duration(int64_t ns)
{
    if (ns < 1000000)
        return text_format("%.0f us", (double)ns / 1e3);
    if (ns < 1000000000)
        return text_format("%.1f ms", (double)ns / 1e6);
    return text_format("%.1f s", (double)ns / 1e9);
}

struct text text_dtype(const struct gpuring_tensor *tensor)
{
    static const char *const names[] = {
        [GPURING_INT] = "int",       [GPURING_UINT] = "uint",       [GPURING_FLOAT] = "float",
        [GPURING_BFLOAT] = "bfloat", [GPURING_COMPLEX] = "complex",
    };

    static const char *const float8_names[] = {
        "e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu",
    };

    if (tensor->dtype == GPURING_BOOL)
        return text_format("bool");
    if (tensor->dtype >= GPURING_FLOAT8_E3M4 && tensor->dtype <= GPURING_FLOAT8_E8M0FNU)
        return text_format("float8_%s", float8_names[tensor->dtype - GPURING_FLOAT8_E3M4]);
    if (tensor->dtype >= sizeof names / sizeof *names || !names[tensor->dtype])
        return text_format("unknown");
    return text_format("%s%u", names[tensor->dtype], tensor->bits);
}

struct text text_desc(const struct gpuring_desc *desc, uint64_t used)
{
    if (desc->content == GPURING_IMAGE) {
        const char *format = gpuring_format_name(desc->image.format);
        return text_format("%s %ux%u", format ? format : "unknown", desc->image.width,
                           desc->image.height);
    }
    if (desc->content == GPURING_TENSOR) {
        struct text shape = {""};
        for (uint32_t i = 0; i < desc->tensor.ndim && i < GPURING_MAX_DIMS; i++)
            shape = text_format("%s%s%" PRId64, shape.chars, i ? "," : "", desc->tensor.shape[i]);
        return text_format("%s[%s]", text_dtype(&desc->tensor).chars, shape.chars);
    }
    return text_count(used, "byte");
}

const char *text_orientation(uint8_t orientation)
{
    static const char *const steps[] = {
        [GPURING_FLIP_LEFT_RIGHT] = "flip left to right",
        [GPURING_ROTATE_180] = "rotate 180 degrees",
        [GPURING_FLIP_TOP_BOTTOM] = "flip top to bottom",
        [GPURING_TRANSPOSE] = "rotate 90 degrees clockwise and flip left to right",
        [GPURING_ROTATE_90] = "rotate 90 degrees clockwise",
        [GPURING_TRANSVERSE] = "rotate 90 degrees clockwise and flip top to bottom",
        [GPURING_ROTATE_270] = "rotate 90 degrees anticlockwise",
    };

    return orientation < sizeof steps / sizeof *steps && steps[orientation] ? steps[orientation]
                                                                            : "do nothing";
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}
