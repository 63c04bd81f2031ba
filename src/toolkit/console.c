#include "toolkit/console.h"

#include "toolkit/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"
#define ERASE_BELOW "\033[J"
#define MOVE_UP "\033[%dA"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

static struct text program = {"gpuring"};
static bool on_terminal;
static bool quiet;
static bool progress_visible;
static int lines_above; /* of the progress, above the cursor's */

void console_init(const char *command)
{
    const char *term = getenv("TERM");

    if (command)
        program = text_format("gpuring %s", command);
    on_terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

void console_quiet(void)
{
    quiet = true;
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    char line[4096];

    vsnprintf(line, sizeof line, format, arguments);
    progress_erase();
    fprintf(stderr, "%s: ", program.chars);
    print_escaped(stderr, line);
    fputc('\n', stderr);
}

void say(const char *format, ...)
{
    va_list arguments;

    if (quiet)
        return;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

enum status fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    return STATUS_ERROR;
}

enum status fail_usage(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program.chars);
    return STATUS_USAGE;
}

enum status check(int result)
{
    if (result >= 0)
        return STATUS_OK;
    if (result == -ECANCELED || result == -EPIPE)
        return STATUS_END;
    fail("%s", gpuring_error());
    if (result == -ETIMEDOUT)
        return STATUS_TIMEOUT;
    return result == -EOWNERDEAD ? STATUS_CRASHED : STATUS_ERROR;
}

bool progress_shown(void)
{
    return on_terminal && !quiet;
}

/* A background job would scribble over the shell's prompt. */
static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground != -1 && foreground != getpgrp();
}

void progress(const char *format, ...)
{
    struct winsize window = {0};
    char line[256];
    va_list arguments;

    if (!progress_shown() || in_background())
        return;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    /* A line that wrapped could not be replaced. */
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : 80;
    for (size_t length = strlen(line); length && print_escaped(NULL, line) >= columns;)
        line[--length] = '\0';

    fputc('\r', stderr);
    print_escaped(stderr, line);
    fputs(ERASE_TO_END, stderr);
    fflush(stderr);
    progress_visible = true;
}

int progress_room(void)
{
    struct winsize window = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    return (window.ws_row ? window.ws_row : 24) - 1;
}

void progress_lines(const char *text)
{
    if (!progress_shown() || in_background()) {
        progress_visible = false;
        lines_above = 0;
        return;
    }
    if (lines_above)
        fprintf(stderr, MOVE_UP, lines_above);
    /* Each line is written over the old one, since erasing them all first would flicker. */
    for (lines_above = 0;; lines_above++) {
        int length = (int)strcspn(text, "\n");

        fprintf(stderr, "\r" ERASE_TO_END NO_WRAP "%.*s" WRAP, length, text);
        if (!text[length])
            break;
        fputc('\n', stderr);
        text += length + 1;
    }
    fputs(ERASE_BELOW, stderr);
    fflush(stderr);
    progress_visible = true;
}

void progress_erase(void)
{
    if (lines_above && !in_background())
        fprintf(stderr, "\r" MOVE_UP ERASE_BELOW, lines_above);
    else if (progress_visible)
        fputs("\r" ERASE_TO_END, stderr);
    progress_visible = false;
    lines_above = 0;
}

enum status flush_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_OK;
    if (errno == EPIPE)
        return STATUS_END;
    return fail("cannot write to standard output: %s", strerror(errno));
}
