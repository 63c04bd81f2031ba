#include "toolkit/text.h"

#include "media/utf8.h"

#include <inttypes.h>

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

struct text text_ring_id(uint64_t id)
{
    return text_format("%016" PRIx64, id);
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

int print_escaped(FILE *out, const char *text)
{
    int columns = 0;

    while (*text) {
        uint32_t code;
        int length = utf8_decode(text, &code);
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

void print_padded(FILE *out, const char *text, int width)
{
    int used = print_escaped(out, text);

    fprintf(out, "%*s", width > used ? width - used : 0, "");
}
