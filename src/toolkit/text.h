/* Turns values into text, and keeps other people's text from steering a terminal or a parser. */
#ifndef TOOLKIT_TEXT_H
#define TOOLKIT_TEXT_H

#include "media/text.h"

#include <stdio.h>

struct text text_bytes(uint64_t bytes);
struct text text_uuid(const uint8_t uuid[16]);

/* Prints control characters and bytes that are not UTF-8 as \xNN. Gives the characters that this
 * takes, and only counts them when out is NULL. */
int print_escaped(FILE *out, const char *text);

/* Prints a JSON string, in which bytes that are not UTF-8 become U+FFFD. */
void print_json_string(FILE *out, const char *text);

#endif
