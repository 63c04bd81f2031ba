#include "stress/leaks.h"

#include "stress/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The C library keeps some freed memory, and some for each thread that has run. */
#define HEAP_SLACK (64 * 1024)

#define HOST_SLOTS "/memfd:gpuring-slots"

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

static long count_mappings(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    long count = 0;

    if (!maps)
        fault("/proc/self/maps: %s", strerror(errno));
    while (fgets(line, sizeof(line), maps))
        count += strstr(line, name) != NULL;
    fclose(maps);
    return count;
}

struct usage measure_usage(void)
{
    char name[NAME_MAX + 1];
    struct usage usage = {.descriptors = count_entries("/proc/self/fd", name),
                          .ring_mappings =
                              count_mappings(" /memfd:") + count_mappings(" /dev/shm/gpuring")};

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

/* Nothing else tells a GPU's descriptors apart. The signal belongs to the open file, so it travels
 * with the descriptor, and without O_ASYNC it is never sent. */
void label_slot_memory(const struct gpuring_memory *memory)
{
    if (fcntl(memory->fd, F_SETSIG, (int)memory->generation + 1) < 0)
        fault("cannot label the slots' descriptor: %s", strerror(errno));
}

/* Host memory is known by its name even if no frame was ever in it. */
static bool is_old_slot_memory(const char *path, uint32_t newest)
{
    char target[sizeof(HOST_SLOTS)] = "";
    int label = fcntl((int)strtol(strrchr(path, '/') + 1, NULL, 10), F_GETSIG);

    if (label > 0)
        return label != (int)newest + 1;
    return readlink(path, target, sizeof(target) - 1) > 0 && strcmp(target, HOST_SLOTS) == 0;
}

bool has_old_slot_memory(uint32_t newest)
{
    bool has_old = count_mappings(HOST_SLOTS) > 2; /* one to read, and one to write */
    glob_t found;

    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found))
        fault("cannot list /proc/self/fd");
    for (char **path = found.gl_pathv; *path && !has_old; path++)
        has_old = is_old_slot_memory(*path, newest);
    globfree(&found);
    return has_old;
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
