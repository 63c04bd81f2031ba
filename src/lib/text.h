/* Text that comes from users and other processes. */
#ifndef GR_TEXT_H
#define GR_TEXT_H

#include <stddef.h>

/* Replaces control characters, and bytes that are not UTF-8, with '?'. */
void gr_text_make_printable(char *text);

/* Checks that a name has 1 to longest bytes and no control character. what is for the message. */
int gr_text_check_name(const char *what, const char *name, size_t longest);

#endif
