/* To preload. While the working directory has a symbolic link clock-is-wrong-by, this process's
 * time of day is out by the number of seconds that the link points to. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    char seconds[24] = "";

    if (clock == CLOCK_REALTIME && readlink("clock-is-wrong-by", seconds, sizeof seconds - 1) > 0)
        time->tv_sec += strtol(seconds, NULL, 10);
    return result;
}
