#include "serve/threads.h"

#include "media/clock.h"

#include <stdlib.h>

struct job {
    void *(*run)(void *);
    void *argument;
};

static pthread_mutex_t count_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static unsigned running;

static void *run_job(void *argument)
{
    struct job job = *(struct job *)argument;

    free(argument);
    job.run(job.argument);
    pthread_mutex_lock(&count_lock);
    running--;
    pthread_cond_signal(&ended);
    pthread_mutex_unlock(&count_lock);
    return NULL;
}

bool job_start(void *(*run)(void *), void *argument)
{
    struct job *job = malloc(sizeof *job);
    pthread_t thread;

    if (!job)
        return false;
    *job = (struct job){run, argument};
    pthread_mutex_lock(&count_lock);
    bool started = pthread_create(&thread, NULL, run_job, job) == 0;
    running += started;
    pthread_mutex_unlock(&count_lock);
    if (started)
        pthread_detach(thread);
    else
        free(job);
    return started;
}

void threads_wait(void)
{
    pthread_mutex_lock(&count_lock);
    while (running)
        pthread_cond_wait(&ended, &count_lock);
    pthread_mutex_unlock(&count_lock);
}
