/* Small conveniences for time, files and text. */
#include "harness.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <time.h>

#define OPEN_DIRECTORIES 8
#define MAX_DESCRIPTORS 2048

static int files_seen;

void limit_new_mappings(int64_t bytes)
{
    struct rlimit limit;
    char line[64];
    FILE *usage = fopen("/proc/self/statm", "re");

    ck_assert_ptr_nonnull(fgets(line, sizeof line, usage));
    fclose(usage);
    SYS(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = bytes < 0 ? limit.rlim_max : strtoul(line, NULL, 10) * getpagesize() + bytes;
    SYS(setrlimit(RLIMIT_AS, &limit));
}

void nap(int64_t ns)
{
    struct timespec left = {ns / (1000 * MS), ns % (1000 * MS)};

    while (nanosleep(&left, &left))
        ;
}

bool readable(int fd, int64_t timeout_ns)
{
    struct pollfd entry = {.fd = fd, .events = POLLIN};

    return SYS(TEMP_FAILURE_RETRY(poll(&entry, 1, timeout_ns / MS))) == 1;
}

int count_entries(const char *directory)
{
    DIR *listing = opendir(directory);
    int count = 0;

    ck_assert_msg(listing, "%s: %s", directory, strerror(errno));
    for (struct dirent *entry; (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return count;
}

const char *ring_directory(void)
{
    return getenv("GPURING_DIR");
}

static int count_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)path, (void)status, (void)type;
    files_seen += place->level > 0;
    return 0;
}

int files_left(void)
{
    files_seen = 0;
    SYS(nftw(ring_directory(), count_file, OPEN_DIRECTORIES, FTW_PHYS));
    return files_seen;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    if (place->level > 0)
        remove(path);
    return 0;
}

void remove_contents(const char *directory)
{
    nftw(directory, remove_file, OPEN_DIRECTORIES, FTW_PHYS | FTW_DEPTH);
}

int find_descriptor(pid_t pid, const char *part, const char **found)
{
    static char target[PATH_MAX];

    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        ssize_t length = readlink(text("/proc/%d/fd/%d", pid, fd), target, sizeof(target) - 1);

        target[length < 0 ? 0 : length] = '\0';
        *found = target;
        if (strstr(target, part))
            return fd;
    }
    return -1;
}

int count_descriptors(const char *part)
{
    char target[PATH_MAX];
    int count = 0;

    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        ssize_t length = readlink(text("/proc/self/fd/%d", fd), target, sizeof(target) - 1);

        target[length < 0 ? 0 : length] = '\0';
        count += strstr(target, part) != NULL;
    }
    return count;
}

/* The last few results stay valid. */
const char *text(const char *format, ...)
{
    static _Thread_local char buffers[8][1024];
    static _Thread_local unsigned used;
    char *buffer = buffers[used++ % COUNT(buffers)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(buffer, sizeof(buffers[0]), format, arguments);
    va_end(arguments);
    return buffer;
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33) % limit;
}
