/* Text that comes from users and other processes. */
#ifndef GR_UTF8_H
#define GR_UTF8_H

#include <stddef.h>

/* The bytes of the character at text, or 0 if it is a control character or is not UTF-8. */
size_t gr_utf8_printable_length(const char *text);

/* Replaces control characters, and bytes that are not UTF-8, with '?'. */
void gr_utf8_make_printable(char *text);

#endif
