/* Parses the values of flags. */
#include "toolkit/args.h"

#include "toolkit/console.h"
#include "toolkit/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_SECONDS 1e9
#define MIN_RATE 0.001
#define MAX_RATE 1e6

static enum status refuse(const struct flag *flag, const char *value, const char *expected)
{
    return fail_usage("--%s takes %s, not '%s'", flag->name, expected, value);
}

/* Reads plain digits, with no sign or space, and gives what follows them or NULL. */
static const char *scan_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    char *rest;

    if (!isdigit((unsigned char)*text))
        return NULL;
    errno = 0;
    *number = strtoull(text, &rest, 10);
    return errno || *number < min || *number > max ? NULL : rest;
}

static bool scan_pair(const char *text, const char *separators, uint32_t max, uint32_t *first,
                      uint32_t *second)
{
    uint64_t numbers[2];

    text = scan_number(text, 1, max, &numbers[0]);
    if (!text || !*text || !strchr(separators, *text))
        return false;
    text = scan_number(text + 1, 1, max, &numbers[1]);
    if (!text || *text)
        return false;
    *first = (uint32_t)numbers[0];
    *second = (uint32_t)numbers[1];
    return true;
}

static bool scan_decimal(const char *text, double max, double *number)
{
    char *rest;

    *number = strtod(text, &rest);
    return (isdigit((unsigned char)*text) || *text == '.') && !*rest && *number <= max;
}

enum status parse_switch(const struct flag *flag, const char *value)
{
    (void)value;
    *(bool *)flag->target = true;
    return STATUS_OK;
}

enum status parse_string(const struct flag *flag, const char *value)
{
    *(const char **)flag->target = value;
    return *value ? STATUS_OK : fail_usage("--%s needs a value", flag->name);
}

enum status parse_number(const struct flag *flag, const char *value)
{
    const char *rest = scan_number(value, flag->min, flag->max, flag->target);

    if (rest && !*rest)
        return STATUS_OK;
    if (flag->max == UINT64_MAX)
        return refuse(flag, value, text_format("a whole number from %" PRIu64, flag->min).chars);
    return refuse(
        flag, value,
        text_format("a whole number from %" PRIu64 " to %" PRIu64, flag->min, flag->max).chars);
}

enum status parse_bytes(const struct flag *flag, const char *value)
{
    static const char *const units[][2] = {
        {"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}, {"T", "TiB"}};
    const uint64_t max = GPURING_MAX_SLOT_SIZE;
    uint64_t number;
    const char *unit = scan_number(value, 1, max, &number);

    for (size_t i = 0; unit && i < sizeof units / sizeof *units; i++) {
        bool named = strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0;

        if (named && number <= max >> (10 * i)) {
            *(uint64_t *)flag->target = number << (10 * i);
            return STATUS_OK;
        }
    }
    return refuse(flag, value, "a size from 1 byte to 1T, such as 4096, 512K, 8M or 2G");
}

enum status parse_seconds(const struct flag *flag, const char *value)
{
    double seconds;

    if (!scan_decimal(value, MAX_SECONDS, &seconds))
        return refuse(flag, value, "seconds, such as 10 or 0.5");
    *(int64_t *)flag->target = (int64_t)(seconds * 1e9 + 0.5);
    return STATUS_OK;
}

enum status parse_rate(const struct flag *flag, const char *value)
{
    struct ratio *rate = flag->target;
    double decimal;

    if (scan_pair(value, "/:", INT32_MAX, &rate->num, &rate->den)) {
        decimal = (double)rate->num / rate->den;
    } else if (scan_decimal(value, MAX_RATE, &decimal)) {
        *rate = (struct ratio){(uint32_t)(decimal * 1000 + 0.5), 1000};
        for (; rate->den > 1 && rate->num % 10 == 0; rate->den /= 10)
            rate->num /= 10;
    } else {
        decimal = 0;
    }
    if (decimal < MIN_RATE || decimal > MAX_RATE)
        return refuse(flag, value, "a rate from 0.001 to 1000000, such as 30, 29.97 or 30000/1001");
    return STATUS_OK;
}

enum status parse_speed(const struct flag *flag, const char *value)
{
    double *speed = flag->target;

    if (!scan_decimal(value, MAX_RATE, speed) || (*speed > 0 && *speed < MIN_RATE))
        return refuse(flag, value, "0, or a factor from 0.001 to 1000000, such as 0.5 or 2");
    return STATUS_OK;
}

enum status parse_dimensions(const struct flag *flag, const char *value)
{
    struct dimensions *size = flag->target;

    if (!scan_pair(value, "xX", GPURING_MAX_SIDE, &size->width, &size->height))
        return refuse(flag, value, "WIDTHxHEIGHT, each from 1 to " TEXT_OF(GPURING_MAX_SIDE));
    return STATUS_OK;
}

enum status parse_format(const struct flag *flag, const char *value)
{
    int format = gpuring_format_from_name(value);

    if (format < 0)
        return refuse(flag, value, "a pixel format such as yuv420p, nv12, rgb24 or gray");
    *(uint32_t *)flag->target = (uint32_t)format;
    return STATUS_OK;
}

static enum status choose(const struct flag *flag, const char *value, const char *const *choices)
{
    struct text expected = {""};

    for (int i = 0; choices[i]; i++) {
        const char *separator = choices[i + 1] ? ", " : " or ";

        if (strcmp(value, choices[i]) == 0) {
            *(int *)flag->target = i;
            return STATUS_OK;
        }
        expected = text_format("%s%s%s", expected.chars, i ? separator : "", choices[i]);
    }
    return refuse(flag, value, expected.chars);
}

enum status parse_choice(const struct flag *flag, const char *value)
{
    return choose(flag, value, flag->choices);
}

enum status parse_memory(const struct flag *flag, const char *value)
{
    static const char *const names[] = {
        [MEMORY_AUTO] = "auto", [MEMORY_DEVICE] = "device", [MEMORY_HOST] = "host", NULL};

    return choose(flag, value, names);
}

enum status parse_decode(const struct flag *flag, const char *value)
{
    static const char *const names[] = {
        [DECODE_CPU] = "cpu",       [DECODE_AUTO] = "auto", [DECODE_GPU] = "gpu",
        [DECODE_VULKAN] = "vulkan", [DECODE_CUDA] = "cuda", NULL};

    return choose(flag, value, names);
}

enum status parse_camera_format(const struct flag *flag, const char *value)
{
    struct source_spec *spec = flag->target;
    bool compressed = strcmp(value, "mjpeg") == 0 || strcmp(value, "h264") == 0;

    spec->compressed_format = compressed ? value : NULL;
    spec->format = 0;
    if (compressed)
        return STATUS_OK;
    return parse_format(&(struct flag){.name = flag->name, .target = &spec->format}, value);
}
