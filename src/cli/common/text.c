#include "common/text.h"

#include <inttypes.h>
#include <stdarg.h>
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

struct text text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;

    if (bytes < 1024)
        return text_count(bytes, "byte");
    for (; amount >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        amount /= 1024;
    return text_format("%.1f %s", amount, units[unit]);
}

struct text text_duration(int64_t ns)
{
    if (ns < 1000000)
        return text_format("%.0f us", (double)ns / 1e3);
    if (ns < 1000000000)
        return text_format("%.1f ms", (double)ns / 1e6);
    return text_format("%.1f s", (double)ns / 1e9);
}

struct text text_uuid(const uint8_t uuid[16])
{
    struct text text = {"GPU"};

    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text = text_format("%s%s%02x", text.chars, starts_group ? "-" : "", uuid[i]);
    }
    return text;
}

struct text text_dtype(const struct gpuring_tensor *tensor)
{
    static const char *const names[] = {
        [GPURING_INT] = "int",       [GPURING_UINT] = "uint",       [GPURING_FLOAT] = "float",
        [GPURING_BFLOAT] = "bfloat", [GPURING_COMPLEX] = "complex",
    };

    if (tensor->dtype == GPURING_BOOL)
        return text_format("bool");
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

/* Gives the length of the UTF-8 character at text, or 0 if it is not one. */
static int decode_utf8(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    int length = 0;

    *code = bytes[0];
    while (length < 5 && (bytes[0] & (0x80 >> length)))
        length++;
    if (length == 0)
        return 1;
    if (length == 1 || length == 5)
        return 0;
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C0 and C1 controls, and the marks that break a line or reorder it. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

int print_escaped(FILE *out, const char *text)
{
    int columns = 0;

    while (*text) {
        uint32_t code;
        int length = decode_utf8(text, &code);
        bool plain = length && !is_control(code);

        if (out && plain)
            fwrite(text, 1, (size_t)length, out);
        else if (out)
            fprintf(out, "\\x%02x", (uint8_t)*text);
        columns += plain ? 1 : 4;
        text += plain ? length : 1;
    }
    return columns;
}

void print_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        uint32_t code;
        int length = decode_utf8(text, &code);

        if (!length || is_control(code))
            fprintf(out, "\\u%04x", length ? code : 0xfffd);
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, text);
        text += length ? length : 1;
    }
    fputc('"', out);
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}
