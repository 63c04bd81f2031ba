#include "toolkit/text.h"

#include <string.h>
#include <uchar.h>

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

struct text text_uuid(const uint8_t uuid[16])
{
    struct text text = {"GPU"};

    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text = text_format("%s%s%02x", text.chars, starts_group ? "-" : "", uuid[i]);
    }
    return text;
}

/* Gives the length of the UTF-8 character at text, or 0 if it is not one. main() sets the locale.
 */
static int decode_utf8(const char *text, char32_t *code)
{
    size_t length = mbrtoc32(code, text, strnlen(text, 4), &(mbstate_t){0});

    /* glibc lets codes beyond Unicode through. */
    return length <= 4 && *code <= 0x10ffff ? (int)length : 0;
}

/* C0 and C1 controls, and the marks that break a line or reorder it. */
static bool is_control(char32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

int print_escaped(FILE *out, const char *text)
{
    int columns = 0;

    while (*text) {
        char32_t code;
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
        char32_t code;
        int length = decode_utf8(text, &code);

        if (!length || is_control(code))
            fprintf(out, "\\u%04x", length ? code : 0xfffd);
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, text);
        text += length ? length : 1;
    }
    fputc('"', out);
}
