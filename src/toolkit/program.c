#include "toolkit/program.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Otherwise a ring could get descriptor 2 and be overwritten by messages. Each stand-in is open
 * the wrong way round, so using it still fails. */
static void occupy_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

void program_begin(void)
{
    occupy_closed_descriptors();
    /* Whole lines, so that the messages of several processes do not mix. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* Names and messages are UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signals_install();
}

int program_end(enum status status)
{
    int code = exit_code(status) ? exit_code(status) : exit_code(flush_stdout());

    console_finish();
    return code;
}

/* A low soft limit protects programs that use select(), which these do not. */
uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
