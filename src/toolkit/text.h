/* Turns values into text, and keeps other people's text from steering a terminal. */
#ifndef TOOLKIT_TEXT_H
#define TOOLKIT_TEXT_H

#include "media/text.h"

#include <stdio.h>

struct text text_bytes(uint64_t bytes);
struct text text_uuid(const uint8_t uuid[16]);

/* Hexadecimal, since many readers of JSON round a number of 64 bits. */
struct text text_ring_id(uint64_t id);

/* Prints control characters and bytes that are not UTF-8 as \xNN. Gives the characters that this
 * takes, and only counts them when out is NULL. */
int print_escaped(FILE *out, const char *text);

/* The same, with spaces after it up to a width. */
void print_padded(FILE *out, const char *text, int width);

#endif
