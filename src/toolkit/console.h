/* Messages and the progress line, all on standard error. Any thread may print. */
#ifndef TOOLKIT_CONSOLE_H
#define TOOLKIT_CONSOLE_H

#include "toolkit/status.h"

#include <stdbool.h>

/* Messages start with "gpuring COMMAND:". */
void console_init(const char *command);

/* The same for another program, whose whole name this is. */
void console_init_program(const char *name);
const char *console_program(void);

/* For a command that runs unattended: from now on, a log that nobody reads holds up no caller. The
 * process must not fork afterwards. */
enum status console_never_wait(void);

/* Erases the progress, and waits for messages that have yet to be written. */
void console_finish(void);

/* From now on, only failures are printed. */
void console_quiet(void);

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Report a failure and give STATUS_ERROR or STATUS_USAGE. */
enum status fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
enum status fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Turns a result of the library into a status, and reports a failure. */
enum status check(int result);

struct terminal_size {
    int rows, columns;
};

struct terminal_size terminal_size(int fd);

/* Whether there is a terminal to show progress on. */
bool progress_shown(void);

/* Replaces the progress, which may have several lines. The next message erases it. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_erase(void);

/* Flushes standard output, so that a full disk is a failure. */
enum status flush_stdout(void);

#endif
