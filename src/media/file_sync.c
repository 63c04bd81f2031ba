#include "media/file_sync.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DELAY_SECONDS 2 /* from a write to the start of its sync */

struct file_sync {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest; never held during a sync */
    pthread_cond_t changed;
    bool is_dirty, is_stopping;
    int error;
};

static void wait_until_due(struct file_sync *sync)
{
    struct timespec due;

    while (!sync->is_dirty && !sync->is_stopping)
        pthread_cond_wait(&sync->changed, &sync->lock);
    clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_sec += DELAY_SECONDS;
    while (!sync->is_stopping &&
           pthread_cond_clockwait(&sync->changed, &sync->lock, CLOCK_MONOTONIC, &due) == 0)
        continue;
}

static void *run(void *argument)
{
    struct file_sync *sync = argument;

    pthread_mutex_lock(&sync->lock);
    for (bool is_last = false; !is_last;) {
        wait_until_due(sync);
        is_last = sync->is_stopping;
        sync->is_dirty = false;
        pthread_mutex_unlock(&sync->lock);
        int error = TEMP_FAILURE_RETRY(fdatasync(sync->fd)) < 0 ? errno : 0;
        pthread_mutex_lock(&sync->lock);
        /* Some file systems cannot sync at all. */
        if (!sync->error && error != EINVAL && error != ENOSYS && error != ENOTSUP)
            sync->error = error;
    }
    pthread_mutex_unlock(&sync->lock);
    close(sync->fd);
    return NULL;
}

struct file_sync *file_sync_start(int fd)
{
    struct file_sync *sync = malloc(sizeof *sync);

    if (!sync)
        return NULL;
    *sync = (struct file_sync){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};

    int error = sync->fd < 0 ? errno : pthread_create(&sync->thread, NULL, run, sync);
    if (!error)
        return sync;
    if (sync->fd >= 0)
        close(sync->fd);
    free(sync);
    errno = error;
    return NULL;
}

static int raise_flag(struct file_sync *sync, bool *flag)
{
    pthread_mutex_lock(&sync->lock);
    if (!*flag)
        pthread_cond_signal(&sync->changed);
    *flag = true;
    int error = sync->error;
    pthread_mutex_unlock(&sync->lock);
    return error;
}

int file_sync_note_write(struct file_sync *sync)
{
    return raise_flag(sync, &sync->is_dirty);
}

void file_sync_stop(struct file_sync *sync)
{
    raise_flag(sync, &sync->is_stopping);
}

int file_sync_end(struct file_sync *sync)
{
    if (!sync)
        return 0;
    file_sync_stop(sync);
    pthread_join(sync->thread, NULL);

    int error = sync->error;
    free(sync);
    return error;
}
