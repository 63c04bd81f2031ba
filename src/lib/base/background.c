#include "base/background.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/fork_safe.h"

struct gr_background {
    pthread_mutex_t lock;
    pthread_cond_t is_idle;
    unsigned references, running;
    bool is_finished, has_last;
    pthread_t last; /* the last thread to end, which joins the one before it */
};

struct task {
    struct gr_background *background;
    const char *name;
    struct gr_handler handler;
};

int gr_background_new(struct gr_background **result)
{
    *result = malloc(sizeof **result);
    if (!*result)
        return gr_fail(ENOMEM, "out of memory");
    **result = (struct gr_background){
        .lock = PTHREAD_MUTEX_INITIALIZER, .is_idle = PTHREAD_COND_INITIALIZER, .references = 1};
    return 0;
}

static void *run(void *argument)
{
    struct task *task = argument;
    struct gr_background *background = task->background;

    prctl(PR_SET_NAME, task->name);
    task->handler.run(task->handler.context);
    free(task);
    pthread_mutex_lock(&background->lock);
    if (background->has_last)
        pthread_join(background->last, NULL);
    background->last = pthread_self();
    background->has_last = true;
    if (--background->running == 0)
        pthread_cond_signal(&background->is_idle);
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

int gr_background_run(struct gr_background *background, const char *name, struct gr_handler handler)
{
    struct task *task = malloc(sizeof *task);
    pthread_t thread;

    if (!task)
        return gr_fail(ENOMEM, "out of memory");
    *task = (struct task){background, name, handler};
    pthread_mutex_lock(&background->lock);
    int error = background->is_finished ? -ECANCELED : gr_thread_start(&thread, run, task);
    background->running += !error;
    pthread_mutex_unlock(&background->lock);
    if (error)
        free(task);
    return error;
}

struct gr_background *gr_background_retain(struct gr_background *background)
{
    pthread_mutex_lock(&background->lock);
    background->references++;
    pthread_mutex_unlock(&background->lock);
    return background;
}

void gr_background_release(struct gr_background *background)
{
    if (!background)
        return;
    pthread_mutex_lock(&background->lock);
    bool is_last = --background->references == 0;
    pthread_mutex_unlock(&background->lock);
    if (is_last)
        free(background);
}

void gr_background_finish(struct gr_background *background)
{
    if (!background)
        return;
    pthread_mutex_lock(&background->lock);
    background->is_finished = true;
    while (background->running)
        pthread_cond_wait(&background->is_idle, &background->lock);
    pthread_mutex_unlock(&background->lock);
    if (background->has_last)
        pthread_join(background->last, NULL);
    gr_background_release(background);
}
