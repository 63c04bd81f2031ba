#include "inspect/screen.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE_END "\033[K"
#define ERASE_SCREEN_END "\033[J"

static struct termios usual_keys;
static bool has_keys;

/* These two also run in a signal handler. */
static void switch_screen(const char *sequence, const struct termios *keys)
{
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, keys);
    while (write(STDOUT_FILENO, sequence, strlen(sequence)) < 0 && errno == EINTR)
        continue;
}

static void take_terminal(void)
{
    struct termios keys = usual_keys;

    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    switch_screen(ENTER, &keys);
}

static void on_suspend(int number)
{
    int saved_errno = errno;

    (void)number;
    switch_screen(LEAVE, &usual_keys);
    raise(SIGSTOP);
    take_terminal();
    errno = saved_errno;
}

void screen_enter(void)
{
    /* One write for a whole screen does not flicker. */
    static char buffer[1 << 16];

    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    has_keys = tcgetattr(STDIN_FILENO, &usual_keys) == 0;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = on_suspend, .sa_flags = SA_RESTART}, NULL);
    take_terminal();
}

void screen_leave(void)
{
    signal(SIGTSTP, SIG_DFL);
    switch_screen(LEAVE, &usual_keys);
}

/* Prints the start of a line and all of its changes of style, and gives the next line. */
static const char *print_clipped(const char *text, int columns)
{
    bool in_style = false;

    for (int column = 0; *text && *text != '\n'; text++) {
        in_style |= *text == '\033';
        column += !in_style && (*text & 0xc0) != 0x80; /* not the tail of a UTF-8 character */
        if (in_style || column <= columns)
            putchar(*text);
        in_style &= *text != 'm';
    }
    return text + (*text == '\n');
}

enum status screen_show(const char *text)
{
    struct terminal_size size = terminal_size(STDOUT_FILENO);

    fputs(HOME, stdout);
    for (int row = 1; row < size.rows && *text; row++) {
        fputs(ERASE_LINE_END, stdout);
        text = print_clipped(text, size.columns);
        putchar('\n');
    }
    printf("\033[0m" ERASE_SCREEN_END "\033[%d;1Hq quits.", size.rows);
    if (*text)
        print_clipped(" There is more: enlarge the window, or name one ring.", size.columns - 8);
    return flush_stdout();
}

enum status screen_wait(int64_t ns)
{
    enum status status = wait_readable(has_keys ? STDIN_FILENO : -1, ns);
    char key;

    if (status)
        return status == STATUS_TIMEOUT ? STATUS_OK : status;
    return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q' ? STATUS_END : STATUS_OK;
}
