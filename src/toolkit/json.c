#include "toolkit/json.h"

#include "media/utf8.h"

#include <inttypes.h>
#include <math.h>

/* Controls are escaped too, so that the text cannot steer a terminal. */
static void print_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        uint32_t code;
        int length = utf8_decode(text, &code);

        if (!length || is_control(code))
            fprintf(out, "\\u%04x", length ? code : 0xfffd);
        else if (length == 1 && code != '"' && code != '\\')
            fputc(*text, out); /* far quicker */
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, text);
        text += length ? length : 1;
    }
    fputc('"', out);
}

/* Gives the stream, ready for the value. */
static FILE *begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        fputs(json->needs_line ? "," : ", ", json->out);
    if (json->needs_line)
        fprintf(json->out, "\n%*s", json->depth, "");
    json->needs_comma = json->depth > 0;
    json->needs_line = false;
    if (key) {
        print_string(json->out, key);
        fputs(": ", json->out);
    }
    return json->out;
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
    fputc(bracket, begin_value(json, key));
    json->depth++;
    json->needs_comma = false;
}

static void close_bracket(struct json *json, char bracket)
{
    fputc(bracket, json->out);
    json->depth--;
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        fputc('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_new_line(struct json *json)
{
    json->needs_line = true;
}

void json_null(struct json *json, const char *key)
{
    fputs("null", begin_value(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(json, key));
}

void json_int(struct json *json, const char *key, int64_t value)
{
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
    fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_double(struct json *json, const char *key, double value, int decimals)
{
    if (isfinite(value))
        fprintf(begin_value(json, key), "%.*f", decimals, value);
    else
        json_null(json, key);
}

void json_string(struct json *json, const char *key, const char *value)
{
    if (value)
        print_string(begin_value(json, key), value);
    else
        json_null(json, key);
}
