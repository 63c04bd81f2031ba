/* The full-screen terminal of top. Ctrl-Z and leaving put the terminal back as it was. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "toolkit/status.h"

#include <stdint.h>

void screen_enter(void);
void screen_leave(void);

/* Replaces what is shown with as many lines of text as fit. */
enum status screen_show(const char *text);

/* Gives STATUS_END as soon as the user quits. */
enum status screen_wait(int64_t ns);

#endif
