#include "base/host_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/error.h"

#define NO_LIMIT UINT64_MAX

/* Where one version of cgroups keeps its figures. */
struct hierarchy {
    const char *marker; /* before the path, in /proc/self/cgroup */
    const char *root, *limit, *swap_limit;
    const char *anonymous, *shared; /* in memory.stat: what the kernel cannot simply drop */
};

static const struct hierarchy hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.swap.max", "anon ", "shmem "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", NULL, "total_rss ",
     "total_shmem "},
};

/* The number after key, on the first line that starts with it. */
static uint64_t read_number(const char *directory, const char *name, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64], line[128], *end;

    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    uint64_t number = otherwise;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        number = strtoull(line + strlen(key), &end, 10);
        number = end == line + strlen(key) ? otherwise : number; /* "max" */
        break;
    }
    (void)fclose(file);
    return number;
}

static int check_cgroup(const struct hierarchy *hierarchy, const char *directory, uint64_t size,
                        uint64_t free_swap)
{
    uint64_t limit = read_number(directory, hierarchy->limit, "", NO_LIMIT);

    if (limit > INT64_MAX / 2)
        return 0;
    uint64_t swap = hierarchy->swap_limit
                        ? read_number(directory, hierarchy->swap_limit, "", NO_LIMIT)
                        : NO_LIMIT;
    uint64_t used = read_number(directory, "memory.stat", hierarchy->anonymous, 0) +
                    read_number(directory, "memory.stat", hierarchy->shared, 0);
    if (size + used <= limit + (swap < free_swap ? swap : free_swap))
        return 0;
    return gr_fail(ENOMEM,
                   "the slots need %" PRIu64 " bytes, and this process's cgroup uses %" PRIu64
                   " of its limit of %" PRIu64 ": raise the container's memory limit, or use "
                   "fewer or smaller slots",
                   size, used, limit);
}

/* Every ancestor's limit applies. In a container, only the root may be there to see. */
static int check_ancestors(const struct hierarchy *hierarchy, const char *path, uint64_t size,
                           uint64_t free_swap)
{
    char directory[PATH_MAX];
    size_t root = strlen(hierarchy->root);

    (void)snprintf(directory, sizeof directory, "%s%.*s", hierarchy->root, (int)strcspn(path, "\n"),
                   path);
    for (;;) {
        int error = check_cgroup(hierarchy, directory, size, free_swap);
        char *slash = strrchr(directory + root, '/');
        if (error || !slash)
            return error;
        *slash = '\0';
    }
}

static int check_cgroups(uint64_t size, uint64_t free_swap)
{
    FILE *file = fopen("/proc/thread-self/cgroup", "re");
    char line[PATH_MAX];
    int error = 0;

    if (!file)
        return 0;
    while (!error && fgets(line, sizeof line, file)) {
        for (size_t i = 0; !error && i < sizeof hierarchies / sizeof *hierarchies; i++) {
            const char *marker = strstr(line, hierarchies[i].marker);
            if (marker)
                error = check_ancestors(&hierarchies[i], marker + strlen(hierarchies[i].marker),
                                        size, free_swap);
        }
    }
    (void)fclose(file);
    return error;
}

int gr_host_memory_check(uint64_t size)
{
    struct sysinfo system;

    if (sysinfo(&system) < 0)
        return 0;
    uint64_t total = (uint64_t)system.totalram * system.mem_unit;
    if (size > total / 2)
        return gr_fail(ENOMEM,
                       "the slots need %" PRIu64 " bytes, more than half of the host's %" PRIu64
                       " bytes of memory: use fewer or smaller slots",
                       size, total);
    return check_cgroups(size, (uint64_t)system.freeswap * system.mem_unit);
}
