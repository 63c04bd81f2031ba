#include "stream/camera_log.h"

#include "media/clock.h"
#include "media/context.h"
#include "media/url.h"
#include "toolkit/console.h"

#include <gpuring.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Messages are printed once no more have come for a while, or the first has waited long enough for
 * every camera that is off to have been tried again. */
#define QUIET_TIME (500 * MILLISECOND)
#define LONGEST_WAIT (2500 * MILLISECOND)

/* Together these fit in one of the console's lines. */
#define LONGEST_SHARED_TEXT 1024
#define NAMES_ROOM 2560

#define TEXT_ROOM sizeof((struct media_context){0}.message)

struct event {
    struct event *next;
    char (*names)[GPURING_MAX_NAME + 1];
    size_t count;
    bool texts_differ;
    char text[TEXT_ROOM];    /* the first camera's */
    char general[TEXT_ROOM]; /* the same, without its name and source */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct event *events;
static int64_t first_ns, last_ns; /* of the messages that wait */
static int wake;
static char memory_said[TEXT_ROOM], why_no_gpu[TEXT_ROOM];

void camera_log_init(int wake_fd)
{
    wake = wake_fd;
}

/* == Gathering == */

/* Replaces a phrase wherever it is not part of a longer word. */
static void replace(char text[TEXT_ROOM], const char *phrase, const char *with)
{
    size_t old_length = strlen(phrase), new_length = strlen(with);

    for (char *found = text; old_length && (found = strstr(found, phrase));) {
        char *rest = found + old_length;

        if ((found > text && !strchr(" /", found[-1])) || !strchr(" /:;,", *rest) ||
            strlen(text) - old_length + new_length >= TEXT_ROOM) {
            found++;
            continue;
        }
        memmove(found + new_length, rest, strlen(rest) + 1);
        found = mempcpy(found, with, new_length);
    }
}

static void generalize(char text[TEXT_ROOM], const char *name, const char *source)
{
    char quoted[GPURING_MAX_NAME + sizeof "''"], folder[GPURING_MAX_NAME + sizeof "gpuring."];

    snprintf(quoted, sizeof quoted, "'%s'", name);
    snprintf(folder, sizeof folder, "gpuring.%s", name);
    replace(text, is_url(source) ? url_without_password(source).chars : source, "SOURCE");
    replace(text, quoted, "NAME");
    replace(text, folder, "gpuring.NAME");
}

static bool concerns(const struct event *event, const char *name)
{
    for (size_t i = 0; i < event->count; i++) {
        if (strcmp(event->names[i], name) == 0)
            return true;
    }
    return false;
}

/* Gives the link to the first such event after the camera's last, or the one at the end. */
static struct event **find(const char *name, const char *general)
{
    struct event **link = &events, **found = NULL;

    for (; *link; link = &(*link)->next) {
        if (concerns(*link, name))
            found = NULL;
        else if (!found && strlen((*link)->text) <= LONGEST_SHARED_TEXT &&
                 strcmp((*link)->general, general) == 0)
            found = link;
    }
    return found ? found : link;
}

/* Gives false for lack of memory. */
static bool gather(const char *name, const char *text, const char *general)
{
    struct event **link = find(name, general);
    struct event *event = *link ? *link : calloc(1, sizeof *event);
    void *names = event ? reallocarray(event->names, event->count + 1, sizeof *event->names) : NULL;

    if (!names) {
        if (!*link)
            free(event);
        return false;
    }
    if (!event->count) {
        snprintf(event->text, sizeof event->text, "%s", text);
        snprintf(event->general, sizeof event->general, "%s", general);
    }
    event->names = names;
    snprintf(event->names[event->count++], sizeof *event->names, "%s", name);
    event->texts_differ |= strcmp(event->text, text) != 0;

    last_ns = now_ns();
    if (!events) {
        first_ns = last_ns;
        eventfd_write(wake, 1);
    }
    *link = event;
    return true;
}

void camera_log_add(const char *name, const char *source, const char *format, ...)
{
    char text[TEXT_ROOM], general[TEXT_ROOM];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(general, text, strlen(text) + 1);
    generalize(general, name, source);

    pthread_mutex_lock(&lock);
    if (!gather(name, text, general))
        say("%s: %s", name, text);
    pthread_mutex_unlock(&lock);
}

void camera_log_memory(const char *name, const char *source, const char *text)
{
    pthread_mutex_lock(&lock);
    if (!*memory_said) {
        snprintf(memory_said, sizeof memory_said, "%s", text);
        say("%s", *why_no_gpu && strstr(text, why_no_gpu) ? "using host memory, for want of a GPU"
                                                          : text);
    }
    bool is_exception = strcmp(text, memory_said) != 0;
    pthread_mutex_unlock(&lock);
    if (is_exception)
        camera_log_add(name, source, "%s", text);
}

void camera_log_no_gpu(const char *reason)
{
    pthread_mutex_lock(&lock);
    snprintf(why_no_gpu, sizeof why_no_gpu, "%s", reason);
    pthread_mutex_unlock(&lock);
}

/* == Printing == */

static int by_name(const void *a, const void *b)
{
    return strverscmp(a, b);
}

/* Names are given in full, so that a search of the log finds all that happened to a camera. */
static void print_event(struct event *event)
{
    const char *text = event->texts_differ ? event->general : event->text;

    qsort(event->names, event->count, sizeof *event->names, by_name);
    for (size_t next = 0; next < event->count;) {
        char names[NAMES_ROOM + sizeof ", " + GPURING_MAX_NAME], *end = names;
        size_t count = 0;

        for (; next < event->count && end < names + NAMES_ROOM; next++)
            end = stpcpy(stpcpy(end, count++ ? ", " : ""), event->names[next]);
        if (count == 1)
            say("%s: %s", names, text);
        else
            say("%zu cameras: %s [%s]", count, text, names);
    }
}

static void print_events(void)
{
    for (struct event *event; (event = events);) {
        print_event(event);
        events = event->next;
        free(event->names);
        free(event);
    }
}

int64_t camera_log_print_due(void)
{
    pthread_mutex_lock(&lock);
    int64_t left_ns = MIN(last_ns + QUIET_TIME, first_ns + LONGEST_WAIT) - now_ns();
    if (left_ns <= 0)
        print_events();
    pthread_mutex_unlock(&lock);
    return left_ns > 0 ? left_ns : GPURING_FOREVER;
}

void camera_log_print_all(void)
{
    pthread_mutex_lock(&lock);
    print_events();
    pthread_mutex_unlock(&lock);
}
