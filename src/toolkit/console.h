/* Messages and the progress line, all on standard error. */
#ifndef TOOLKIT_CONSOLE_H
#define TOOLKIT_CONSOLE_H

#include "toolkit/status.h"

#include <stdbool.h>

/* Messages start with "gpuring COMMAND:". */
void console_init(const char *command);

/* From now on, only failures are printed. */
void console_quiet(void);

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Report a failure and give STATUS_ERROR or STATUS_USAGE. */
enum status fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
enum status fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Turns a result of the library into a status, and reports a failure. */
enum status check(int result);

/* Whether there is a terminal to show progress on. */
bool progress_shown(void);

/* Replaces the progress line. The next message erases it. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_erase(void);

/* The same with several lines, which the caller has escaped, and how many there is room for. */
void progress_lines(const char *text);
int progress_room(void);

/* Flushes standard output, so that a full disk is a failure. */
enum status flush_stdout(void);

#endif
