/* Writes JSON to a stream, with its commas and escapes. It needs only the C library.
 *
 *     struct json json = {.out = stdout};
 *
 *     json_begin_object(&json, NULL);
 *     json_string(&json, "name", name);
 *     json_end_object(&json);
 *
 * A key is NULL for the outermost value and for the items of an array. A newline follows the
 * outermost object or array. Errors show in ferror(). */
#ifndef TOOLKIT_JSON_H
#define TOOLKIT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set out, and zero the rest. */
struct json {
    FILE *out;
    int depth;
    bool needs_comma, needs_line;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* Puts the next value on a line of its own. */
void json_new_line(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);

/* A value that is not finite becomes null. */
void json_double(struct json *json, const char *key, double value, int decimals);

/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. */
void json_string(struct json *json, const char *key, const char *value);

#endif
