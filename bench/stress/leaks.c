#include "stress/leaks.h"

#include "stress/process.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The C library keeps some freed memory, and some for each thread that has run. */
#define HEAP_SLACK (64 * 1024)

/* Counts a directory's entries, and gives the name of the last. */
static long count_entries(const char *path, char name[static NAME_MAX + 1])
{
    DIR *directory = opendir(path);
    long count = 0;

    if (!directory)
        fault("%s: %s", path, strerror(errno));
    for (struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
            count++;
        }
    closedir(directory);
    return count;
}

static long count_ring_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    long count = 0;

    if (!maps)
        fault("/proc/self/maps: %s", strerror(errno));
    while (fgets(line, sizeof(line), maps))
        count += strstr(line, " /memfd:") || strstr(line, " /dev/shm/gpuring");
    fclose(maps);
    return count;
}

struct usage measure_usage(void)
{
    char name[NAME_MAX + 1];
    struct usage usage = {.descriptors = count_entries("/proc/self/fd", name),
                          .ring_mappings = count_ring_mappings()};

#if defined __GLIBC__ && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
    /* The CUDA driver's heap grows as it pleases. */
    if (settings.memory == GPURING_MEMORY_HOST)
        usage.heap_bytes = (long)mallinfo2().uordblks;
#endif
    return usage;
}

void check_usage(const struct usage *before)
{
    struct usage now = measure_usage();

    if (now.descriptors > before->descriptors)
        fault("leak: %ld descriptors after detaching, and %ld before", now.descriptors,
              before->descriptors);
    if (now.ring_mappings > before->ring_mappings)
        fault("leak: %ld shared mappings after detaching, and %ld before", now.ring_mappings,
              before->ring_mappings);
    if (now.heap_bytes > before->heap_bytes + HEAP_SLACK)
        fault("leak: the heap grew by %ld bytes", now.heap_bytes - before->heap_bytes);
}

void check_no_files(const char *directory)
{
    char name[NAME_MAX + 1];

    if (count_entries(directory, name))
        fault("leak: %s/%s remains after the last member left", directory, name);
}

void check_no_control_blocks(time_t since)
{
    uint64_t deadline = new_deadline();
    struct stat status;
    glob_t found;

    if (glob("/dev/shm/gpuring-control-*", 0, NULL, &found))
        return;
    /* It may be another program's, which is about to remove it. */
    for (char **path = found.gl_pathv; *path; path++)
        while (!stat(*path, &status) && status.st_uid == geteuid() && status.st_ctime >= since) {
            if (kit_now_ns() > deadline)
                fault("leak: %s remains", *path);
            stop_if_over();
            kit_sleep(MS);
        }
    globfree(&found);
}
