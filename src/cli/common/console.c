#include "common/console.h"

#include "common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"

static struct text program = {"gpuring"};
static bool on_terminal;
static bool quiet;
static bool progress_visible;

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

void progress(const char *format, ...)
{
    struct winsize window = {0};
    char line[256];
    va_list arguments;

    if (!progress_shown())
        return;
    /* A background job would scribble over the shell's prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground != -1 && foreground != getpgrp())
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

void progress_erase(void)
{
    if (progress_visible)
        fputs("\r" ERASE_TO_END, stderr);
    progress_visible = false;
}

enum status flush_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_OK;
    if (errno == EPIPE)
        return STATUS_END;
    return fail("cannot write to standard output: %s", strerror(errno));
}
