#include "runner/usage.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lists what matches in a process's directory. The caller frees the list. */
static glob_t list(pid_t process, const char *pattern)
{
    char path[64];
    glob_t found = {0};

    snprintf(path, sizeof(path), "/proc/%d/%s", (int)process, pattern);
    glob(path, GLOB_NOSORT, NULL, &found);
    return found;
}

static unsigned count(pid_t process, const char *pattern)
{
    glob_t found = list(process, pattern);
    unsigned matches = found.gl_pathc;

    globfree(&found);
    return matches;
}

unsigned usage_threads(pid_t process)
{
    return count(process, "task/*");
}

unsigned usage_descriptors(pid_t process)
{
    return count(process, "fd/*");
}

/* Linux counts each time a thread goes to sleep. The driver's threads are named cuda... */
static void add_thread_wakeups(const char *status_path, struct wakeups *wakeups)
{
    static const char driver_name[] = "Name:\tcuda", sleeps[] = "voluntary_ctxt_switches:";
    FILE *status = fopen(status_path, "re");
    uint64_t *total = &wakeups->own;
    char line[256];

    if (!status)
        return;
    while (fgets(line, sizeof(line), status)) {
        if (strncmp(line, driver_name, strlen(driver_name)) == 0)
            total = &wakeups->driver;
        if (strncmp(line, sleeps, strlen(sleeps)) == 0)
            *total += strtoull(line + strlen(sleeps), NULL, 10);
    }
    fclose(status);
}

static void add_process_wakeups(pid_t process, struct wakeups *wakeups)
{
    glob_t threads = list(process, "task/*/status");

    for (size_t i = 0; i < threads.gl_pathc; i++)
        add_thread_wakeups(threads.gl_pathv[i], wakeups);
    globfree(&threads);
}

struct wakeups usage_wakeups(pid_t producer, pid_t consumer)
{
    struct wakeups wakeups = {0};

    add_process_wakeups(producer, &wakeups);
    add_process_wakeups(consumer, &wakeups);
    return wakeups;
}
