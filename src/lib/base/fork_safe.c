#include "base/fork_safe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork_nvidia.h"

unsigned gr_process_generation;

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static bool *ours; /* by descriptor */
static size_t ours_length;
static bool has_raised_limit;

static struct mapping {
    void *address;
    size_t size;
    struct mapping *next;
} * mappings;

static void before_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&fork_lock);
}

static void after_fork_in_child(void)
{
    int saved = errno;

    for (size_t fd = 0; fd < ours_length; fd++) {
        if (ours[fd])
            close((int)fd);
        ours[fd] = false;
    }
    /* A hole would be reused, and an inherited pointer would then show other data. */
    for (const struct mapping *mapping = mappings; mapping; mapping = mapping->next)
        (void)mmap(mapping->address, mapping->size, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    gr_fork_nvidia_drop();
    gr_process_generation++;
    errno = saved;
    after_fork();
}

/* On loading: a child that is forked before the first ring is opened shares the GPU context too. */
__attribute__((constructor)) static void install_handlers(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static bool make_room(size_t fd)
{
    if (fd < ours_length)
        return true;
    size_t length = 2 * fd + 64;
    bool *larger = realloc(ours, length * sizeof *larger);
    if (!larger)
        return false;
    memset(larger + ours_length, 0, (length - ours_length) * sizeof *larger);
    ours = larger;
    ours_length = length;
    return true;
}

static void close_keeping_errno(int fd)
{
    int saved = errno;

    close(fd);
    errno = saved;
}

void gr_fd_begin(void)
{
    pthread_mutex_lock(&fork_lock);
}

int gr_fd_adopt(int fd)
{
    /* With stdout closed, the program's next printf would otherwise land in the ring. */
    if (fd >= 0 && fd <= STDERR_FILENO) {
        int low = fd;
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close_keeping_errno(low);
    }
    if (fd < 0)
        return -1;
    int high = has_raised_limit && fd < FD_SETSIZE ? fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE) : -1;
    if (high >= 0) {
        close(fd);
        fd = high;
    }
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || !make_room(fd)) {
        close_keeping_errno(fd);
        return -1;
    }
    ours[fd] = true;
    return fd;
}

int gr_fd_end(int fd)
{
    fd = gr_fd_adopt(fd);
    pthread_mutex_unlock(&fork_lock);
    return fd;
}

bool gr_fd_raise_limit(int limit)
{
    struct rlimit limits = {0};

    pthread_mutex_lock(&fork_lock);
    getrlimit(RLIMIT_NOFILE, &limits);
    bool is_higher = limits.rlim_cur > (rlim_t)limit; /* another thread may have raised it */
    if (!is_higher && limits.rlim_cur && limits.rlim_cur < limits.rlim_max) {
        limits.rlim_cur =
            2 * limits.rlim_cur < limits.rlim_max ? 2 * limits.rlim_cur : limits.rlim_max;
        is_higher = setrlimit(RLIMIT_NOFILE, &limits) == 0;
        has_raised_limit |= is_higher;
    }
    pthread_mutex_unlock(&fork_lock);
    return is_higher;
}

void gr_fd_make_selectable(int *fd)
{
    if (*fd < FD_SETSIZE)
        return;
    pthread_mutex_lock(&fork_lock);
    int low = fcntl(*fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (low >= 0 && low < *fd) {
        ours[low] = true;
        ours[*fd] = false;
        close(*fd);
        *fd = low;
    } else if (low >= 0) {
        close(low);
    }
    pthread_mutex_unlock(&fork_lock);
}

void gr_fd_close(int *fd)
{
    if (*fd < 0)
        return;
    gr_fd_begin();
    if ((size_t)*fd < ours_length)
        ours[*fd] = false;
    close_keeping_errno(*fd);
    *fd = gr_fd_end(-1);
}

struct gr_fd_path gr_fd_path(int fd, const char *name)
{
    struct gr_fd_path path;

    /* Not /proc/self, which empties when the main thread exits. */
    (void)snprintf(path.text, sizeof path.text, "/proc/thread-self/fd/%d%s%s", fd, name ? "/" : "",
                   name ? name : "");
    return path;
}

void *gr_map(int fd, off_t offset, size_t size, int protection, int flags)
{
    struct mapping *mapping = malloc(sizeof *mapping);

    if (!mapping)
        return NULL;
    pthread_mutex_lock(&fork_lock);
    void *address = mmap(NULL, size, protection, MAP_SHARED | flags, fd, offset);
    if (address != MAP_FAILED) {
        madvise(address, size, MADV_DONTFORK);
        *mapping = (struct mapping){address, size, mappings};
        mappings = mapping;
    }
    pthread_mutex_unlock(&fork_lock);
    if (address != MAP_FAILED)
        return address;
    int saved = errno;
    free(mapping);
    errno = saved;
    return NULL;
}

void gr_unmap(void *address, size_t size)
{
    struct mapping **link = &mappings;

    if (!address)
        return;
    pthread_mutex_lock(&fork_lock);
    while ((*link)->address != address)
        link = &(*link)->next;
    struct mapping *mapping = *link;
    *link = mapping->next;
    pthread_mutex_unlock(&fork_lock);
    munmap(address, size);
    free(mapping);
}

int gr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return gr_fail_errno(error, "cannot start a thread");
    return 0;
}
