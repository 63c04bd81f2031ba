/* Turns values into text, and keeps other people's text from steering a terminal or a parser. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <gpuring.h>
#include <stdbool.h>
#include <stdio.h>

/* Returned by value, so that one printf can use several. */
struct text {
    char chars[128];
};

struct text text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct text text_count(uint64_t count, const char *noun);
struct text text_bytes(uint64_t bytes);
struct text text_duration(int64_t ns);
struct text text_uuid(const uint8_t uuid[16]);
struct text text_dtype(const struct gpuring_tensor *tensor);
struct text text_desc(const struct gpuring_desc *desc, uint64_t used);

/* Prints control characters and bytes that are not UTF-8 as \xNN. Gives the characters that this
 * takes, and only counts them when out is NULL. */
int print_escaped(FILE *out, const char *text);

/* Prints a JSON string, in which bytes that are not UTF-8 become U+FFFD. */
void print_json_string(FILE *out, const char *text);

bool has_extension(const char *path, const char *extension);

#endif
