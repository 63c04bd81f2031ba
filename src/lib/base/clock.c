#include "base/clock.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork_safe.h"

int64_t gr_clock_offset(void)
{
    char text[128] = "", *rest;

    gr_fd_begin();
    int fd = gr_fd_end(open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC));
    bool is_known = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    gr_fd_close(&fd);
    if (!is_known)
        return 0;
    /* Its first line is "monotonic SECONDS NANOSECONDS". */
    int64_t seconds = strtoll(text + strcspn(text, " "), &rest, 10);
    return seconds * GR_SECOND + strtoll(rest, NULL, 10);
}
