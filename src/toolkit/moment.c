/* Parses a moment in a recording, as a flag's value. */
#include "toolkit/args.h"
#include "toolkit/console.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LAST_YEAR 2200 /* of those that nanoseconds in 64 bits can reach */
#define TIME_OF_DAY                                                                                \
    "a date and a time such as 2026-12-31T08:15:00, which is local unless it ends in Z or +01:00"

static const char *scan_fraction(const char *text, int64_t *ns)
{
    *ns = 0;
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
        return text;
    text++;
    for (int64_t unit = SECOND / 10; isdigit((unsigned char)*text); unit /= 10)
        *ns += unit * (*text++ - '0');
    return text;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Gives what follows it, or NULL. */
static const char *scan_zone(const char *text, struct tm *zone)
{
    if (strncasecmp(text, "UTC", 3) == 0 || strncasecmp(text, "GMT", 3) == 0)
        return text + 3;
    return toupper((unsigned char)*text) == 'Z' ? text + 1 : strptime(text, "%z", zone);
}

/* Without a zone, the time is local. A day or an hour that does not exist is refused. */
static bool scan_time_of_day(const char *text, int64_t *ns)
{
    struct tm given = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &given);

    if (!rest || !*rest || !strchr("Tt ", *rest) || !(rest = strptime(rest + 1, "%H:%M", &given)))
        return false;
    if (*rest == ':' && !(rest = strptime(rest, ":%S", &given)))
        return false;
    rest = skip_spaces(scan_fraction(rest, ns));

    struct tm zone = {0}, settled = given;
    bool is_local = !*rest;
    if (!is_local && (!(rest = scan_zone(rest, &zone)) || *skip_spaces(rest)))
        return false;

    int64_t seconds = is_local ? mktime(&settled) : timegm(&settled) - zone.tm_gmtoff;
    if (seconds < 0 || given.tm_year + 1900 > LAST_YEAR || settled.tm_mday != given.tm_mday ||
        settled.tm_hour != given.tm_hour)
        return false;
    *ns += seconds * SECOND;
    return true;
}

enum status parse_moment(const struct flag *flag, const char *value)
{
    struct moment *moment = flag->target;
    struct flag seconds = {.name = flag->name, .target = &moment->ns};

    moment->kind = value[strspn(value, "0123456789.")] ? MOMENT_TIME_OF_DAY : MOMENT_OFFSET;
    if (moment->kind == MOMENT_OFFSET)
        return parse_seconds(&seconds, value);
    if (scan_time_of_day(value, &moment->ns))
        return STATUS_OK;
    return fail_usage("--%s takes seconds from the start, or " TIME_OF_DAY "; not '%s'", flag->name,
                      value);
}

enum status parse_time_of_day(const struct flag *flag, const char *value)
{
    struct moment *moment = flag->target;

    moment->kind = MOMENT_TIME_OF_DAY;
    if (scan_time_of_day(value, &moment->ns))
        return STATUS_OK;
    return fail_usage("--%s takes " TIME_OF_DAY "; not '%s'", flag->name, value);
}
