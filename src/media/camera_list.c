#include "media/camera_list.h"

#include "media/clock.h"
#include "media/input.h"
#include "media/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define READ_TIMEOUT (60 * SECOND) /* for a list that comes through a pipe */

/* Besides ASCII's, those that come along when text is pasted: the no-break, narrow no-break,
 * zero-width and ideographic spaces, and the mark at the start of each of several joined files. */
static const char *const spaces[] = {
    " ", "\t", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b", "\xe3\x80\x80", BYTE_ORDER_MARK,
};

/* Word processors curl them. */
static const struct {
    const char *open, *close;
} quotes[] = {
    {"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}, {"\xe2\x80\x98", "\xe2\x80\x99"}};

static size_t space_length(const char *text)
{
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++) {
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    }
    return 0;
}

static char *skip_spaces(char *text)
{
    while (space_length(text))
        text += space_length(text);
    return text;
}

static bool starts_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

/* Ends the text before its trailing spaces and, if asked, before a comment that follows a space. */
static void cut_tail(char *text, bool at_comment)
{
    char *end = text;

    for (char *next = skip_spaces(text); *next; next = skip_spaces(end)) {
        if (at_comment && starts_comment(next) && next > end)
            break;
        end = next + 1;
    }
    *end = '\0';
}

/* A line that is an address, or a setting of one, is split at some '=' of its own. */
static bool is_part_of_address(const char *name)
{
    const char *colon = strchr(name, ':'), *query = strchr(name, '?');

    return (colon && strchr(colon, '@')) || (query && query[1]) ||
           strcasecmp(name, "password") == 0;
}

/* The library has the rules for names. With the interrupt set, it goes no further than them. */
static const char *check_name(const char *name)
{
    static const int interrupt = 1;
    struct gpuring_options options = {
        .struct_size = sizeof options, .flags = GPURING_NO_CUDA, .interrupt = &interrupt};
    struct gpuring *ring = NULL;

    if (strchr(name, '/'))
        return "it must start with NAME=, and a name has no slash";
    if (is_part_of_address(name))
        return "it must start with NAME=, and what it starts with looks like part of an address";
    int result = gpuring_open(name, &options, 0, &ring);
    gpuring_close(ring);
    if (result != -EINVAL)
        return NULL;
    /* In this case the library's message would quote the name. */
    if (*name && strlen(name) <= GPURING_MAX_NAME)
        return "the name has a control character, or is not UTF-8";
    return gpuring_error();
}

/* These give MEDIA_ERROR with a message that does not yet say where. */
static enum media_result append(struct camera_list *list, struct media_context *context,
                                const char *name, const char *source, unsigned line)
{
    const struct camera_entry *twin = camera_list_find(list, name);
    const char *problem = check_name(name);

    if (problem)
        return media_fail(context, "%s", problem);
    if (twin && twin->line)
        return media_fail(context, "the name '%s' is taken by line %u", name, twin->line);
    if (twin)
        return media_fail(context, "the name '%s' is taken by an argument", name);
    if (!*source)
        return media_fail(context, "there is no source after the =");
    if (strcmp(source, "-") == 0)
        return media_fail(context, "standard input is no camera: use 'gpuring send'");
    if (strlen(source) > CAMERA_LIST_MAX_SOURCE)
        return media_fail(context, "the source is longer than %d bytes", CAMERA_LIST_MAX_SOURCE);
    if (list->count == CAMERA_LIST_MAX_CAMERAS)
        return media_fail(context, "one process takes up to %d cameras", CAMERA_LIST_MAX_CAMERAS);

    if (!list->entries)
        list->entries = calloc(CAMERA_LIST_MAX_CAMERAS, sizeof *list->entries);
    if (!list->entries)
        return media_fail(context, "out of memory");
    struct camera_entry *entry = &list->entries[list->count];
    *entry = (struct camera_entry){strdup(name), strdup(source), line};
    if (!entry->name || !entry->source) {
        free(entry->name);
        free(entry->source);
        return media_fail(context, "out of memory");
    }
    list->count++;
    return MEDIA_OK;
}

/* Gives a name or a source without its spaces and quotes, or NULL if a quote does not end it. */
static char *trim(char *text, bool may_have_comment)
{
    char *start = skip_spaces(text);

    for (size_t i = 0; i < sizeof quotes / sizeof *quotes; i++) {
        if (strncmp(start, quotes[i].open, strlen(quotes[i].open)) != 0)
            continue;
        start += strlen(quotes[i].open);

        char *end = strstr(start, quotes[i].close);
        const char *rest = end ? skip_spaces(end + strlen(quotes[i].close)) : NULL;
        if (!rest || (*rest && !(may_have_comment && starts_comment(rest))))
            return NULL;
        *end = '\0';
        return start;
    }
    cut_tail(text, may_have_comment);
    return skip_spaces(text);
}

static enum media_result add_line(struct camera_list *list, struct media_context *context,
                                  char *text, unsigned line)
{
    char *name = skip_spaces(text);
    char *equals = strchr(name, '=');

    if (!*name || starts_comment(name))
        return MEDIA_OK;
    if (mbstowcs(NULL, name, 0) == (size_t)-1)
        return media_fail(context, "it is not UTF-8: save the list as UTF-8");
    if (!equals)
        return media_fail(context, "it is not NAME=SOURCE");
    *equals = '\0';
    name = trim(name, false);

    const char *source = trim(equals + 1, true);
    if (!name || !source)
        return media_fail(context, "a %s that starts with a quote must end with it",
                          name ? "source" : "name");
    return append(list, context, name, source, line);
}

static void say_where(struct media_context *context, const char *path, struct text place)
{
    char cause[sizeof context->message];

    memcpy(cause, context->message, sizeof cause);
    media_fail(context, "%s%s: %s", path, place.chars, cause);
}

enum media_result camera_list_add(struct camera_list *list, struct media_context *context,
                                  const char *argument)
{
    size_t length = strcspn(argument, "=");
    char *name = strndup(argument, length);
    enum media_result result;

    if (!name)
        return media_fail(context, "out of memory");
    if (argument[length])
        result = append(list, context, name, argument + length + 1, 0);
    else
        result = media_fail(context, "it is not NAME=SOURCE");
    free(name);
    if (!result)
        return MEDIA_OK;
    say_where(context, "", text_format("camera %zu of the command line", list->count + 1));
    return MEDIA_USAGE;
}

static enum media_result add_lines(struct camera_list *list, struct media_context *context,
                                   const char *path, char *text)
{
    for (unsigned line = 1; *text; line++) {
        char *end = text + strcspn(text, "\r\n");
        size_t ending = strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0';

        *end = '\0';
        if (add_line(list, context, text, line)) {
            say_where(context, path, text_format(", line %u", line));
            return MEDIA_ERROR;
        }
        text = end + ending;
    }
    return MEDIA_OK;
}

enum media_result camera_list_read(struct camera_list *list, struct media_context *context,
                                   const char *path)
{
    char *text = calloc(1, CAMERA_LIST_MAX_FILE + 1);
    struct input input;

    if (!text)
        return media_fail(context, "out of memory");
    enum media_result result = input_open(&input, context, path, READ_TIMEOUT);
    size_t size = result ? 0 : input_read(&input, text, CAMERA_LIST_MAX_FILE + 1);
    if (!result)
        result = input.status;
    if (!result && size > CAMERA_LIST_MAX_FILE)
        result = media_fail(context, "%s is larger than a list may be, which is %d MiB", input.name,
                            CAMERA_LIST_MAX_FILE >> 20);
    if (!result && strlen(text) < size)
        result = media_fail(context, "%s has zero bytes, as UTF-16 has: save the list as UTF-8",
                            input.name);
    if (!result)
        result = add_lines(list, context, input.name, text);
    input_close(&input);
    free(text);
    return result;
}

const struct camera_entry *camera_list_find(const struct camera_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->entries[i].name, name) == 0)
            return &list->entries[i];
    }
    return NULL;
}

void camera_list_free(struct camera_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->entries[i].name);
        free(list->entries[i].source);
    }
    free(list->entries);
    *list = (struct camera_list){0};
}
