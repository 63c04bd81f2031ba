#include "toolkit/console.h"

#include "toolkit/log_queue.h"
#include "toolkit/passwords.h"
#include "toolkit/text.h"

#include <errno.h>
#include <pthread.h>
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

/* While this much waits for the log, messages are left out, and progress is not drawn. */
#define MESSAGE_BACKLOG 8192
#define PROGRESS_BACKLOG 16

static struct text program = {"gpuring"};
static bool on_terminal;
static bool quiet;
static FILE *queue; /* or NULL */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool progress_visible;
static int lines_above; /* of the progress, above the cursor's */
static uint64_t left_out;

static FILE *begin_output(void)
{
    pthread_mutex_lock(&lock);
    return queue ? queue : stderr;
}

static void end_output(FILE *out)
{
    fflush(out);
    pthread_mutex_unlock(&lock);
}

void console_init_program(const char *name)
{
    const char *term = getenv("TERM");

    program = text_format("%s", name);
    gpuring_label_process(name);
    on_terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

void console_init(const char *command)
{
    console_init_program(command ? text_format("gpuring %s", command).chars : "gpuring");
}

const char *console_program(void)
{
    return program.chars;
}

void console_quiet(void)
{
    quiet = true;
}

static void report_left_out(void)
{
    pthread_mutex_lock(&lock);
    uint64_t count = left_out;
    left_out = 0;
    pthread_mutex_unlock(&lock);
    if (count)
        say("left out %s while the log was not being read", text_count(count, "message").chars);
}

enum status console_never_wait(void)
{
    queue = log_queue_start(report_left_out);
    return queue ? STATUS_OK : fail("cannot start a thread for messages: %s", strerror(errno));
}

void console_finish(void)
{
    progress_erase();
    log_queue_finish();
}

/* A background job would scribble over the shell's prompt. */
static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground != -1 && foreground != getpgrp();
}

static void erase(FILE *out)
{
    if (lines_above && !in_background())
        fprintf(out, "\r" MOVE_UP ERASE_BELOW, lines_above);
    else if (progress_visible)
        fputs("\r" ERASE_TO_END, out);
    progress_visible = false;
    lines_above = 0;
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    char line[4096];

    vsnprintf(line, sizeof line, format, arguments);
    passwords_remove(line);
    FILE *out = begin_output();
    if (log_queue_length() < MESSAGE_BACKLOG) {
        erase(out);
        fprintf(out, "%s: ", program.chars);
        print_escaped(out, line);
        fputc('\n', out);
    } else {
        left_out++;
    }
    end_output(out);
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
    FILE *out = begin_output();
    fprintf(out, "Try '%s --help'.\n", program.chars);
    end_output(out);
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

struct terminal_size terminal_size(int fd)
{
    struct winsize window = {0};

    ioctl(fd, TIOCGWINSZ, &window);
    return (struct terminal_size){window.ws_row ? window.ws_row : 24,
                                  window.ws_col ? window.ws_col : 80};
}

bool progress_shown(void)
{
    return on_terminal && !quiet;
}

/* Each line is written over the old one, since erasing them all first would flicker. A line that
 * wrapped could not be replaced. */
static void draw_lines(FILE *out, char *text)
{
    if (lines_above)
        fprintf(out, MOVE_UP, lines_above);
    for (lines_above = 0; text; lines_above += text != NULL) {
        fputs("\r" ERASE_TO_END NO_WRAP, out);
        print_escaped(out, strsep(&text, "\n"));
        fputs(text ? WRAP "\n" : WRAP ERASE_BELOW, out);
    }
    progress_visible = true;
}

void progress(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = progress_shown() ? vasprintf(&text, format, arguments) : -1;
    va_end(arguments);
    if (length < 0)
        return;

    FILE *out = begin_output();
    if (in_background()) {
        progress_visible = false;
        lines_above = 0;
    } else if (log_queue_length() < PROGRESS_BACKLOG) {
        draw_lines(out, text);
    }
    end_output(out);
    free(text);
}

void progress_erase(void)
{
    FILE *out = begin_output();

    erase(out);
    end_output(out);
}

enum status flush_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_OK;
    clearerr(stdout); /* errno will not say why for long */
    if (errno == EPIPE || errno == EINTR)
        return STATUS_END;
    return fail("cannot write to standard output: %s", strerror(errno));
}
