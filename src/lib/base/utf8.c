#include "base/utf8.h"

#include <stdbool.h>
#include <stdint.h>

/* The length of the UTF-8 character at text, or 0 if it is malformed. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;

    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

size_t gr_utf8_printable_length(const char *text)
{
    uint32_t code;
    size_t length = decode((const unsigned char *)text, &code);

    return code < 0x20 || (code >= 0x7f && code < 0xa0) ? 0 : length;
}

void gr_utf8_make_printable(char *text)
{
    while (*text) {
        size_t length = gr_utf8_printable_length(text);
        if (length == 0)
            *text = '?';
        else
            text += length;
    }
}
