#include "discovery/process.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "base/fork_safe.h"
#include "base/random.h"
#include "discovery/service_thread.h"

struct gr_process {
    int pidfd;
    uid_t user;
    uint64_t token; /* 0 until it has said */
    struct gr_handler on_exit;
    LIST_HEAD(, gr_exit_watch) watches;
    LIST_ENTRY(gr_process) link;
};

static LIST_HEAD(, gr_process) processes;
static uint64_t own_token;

static void forget_parents_processes(void)
{
    LIST_INIT(&processes);
    own_token = 0;
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_parents_processes);
}

uint64_t gr_process_token(void)
{
    while (!own_token)
        own_token = gr_random();
    return own_token;
}

/* The pidfd stays readable, so each watch gets its turn. */
static void tell_one_watch(void *context)
{
    const struct gr_process *process = context;
    struct gr_handler handler = LIST_FIRST(&process->watches)->handler;

    handler.run(handler.context);
}

static void add(struct gr_exit_watch *watch, struct gr_process *process)
{
    watch->process = process;
    LIST_INSERT_HEAD(&process->watches, watch, link);
}

void gr_exit_watch_start(struct gr_exit_watch *watch, int *pidfd)
{
    struct gr_process *process = watch->process || *pidfd < 0 ? NULL : malloc(sizeof *process);

    if (!process)
        return;
    *process = (struct gr_process){.pidfd = *pidfd, .on_exit = {tell_one_watch, process}};
    if (gr_loop_add(&gr_service_thread, *pidfd, EPOLLIN, &process->on_exit)) {
        free(process);
        return;
    }
    *pidfd = -1;
    LIST_INSERT_HEAD(&processes, process, link);
    add(watch, process);
}

void gr_exit_watch_identify(struct gr_exit_watch *watch, uid_t user, uint64_t token)
{
    struct gr_process *known;

    if (!token || (watch->process && watch->process->token))
        return;
    LIST_FOREACH (known, &processes, link) {
        if (known->token == token && known->user == user) {
            gr_exit_watch_stop(watch);
            add(watch, known);
            return;
        }
    }
    if (watch->process) {
        watch->process->user = user;
        watch->process->token = token;
    }
}

void gr_exit_watch_copy(struct gr_exit_watch *watch, const struct gr_exit_watch *from)
{
    if (!watch->process && from->process)
        add(watch, from->process);
}

void gr_exit_watch_stop(struct gr_exit_watch *watch)
{
    struct gr_process *process = watch->process;

    if (!process)
        return;
    LIST_REMOVE(watch, link);
    watch->process = NULL;
    if (!LIST_EMPTY(&process->watches))
        return;
    LIST_REMOVE(process, link);
    gr_loop_remove(&gr_service_thread, process->pidfd);
    gr_fd_close(&process->pidfd);
    free(process);
}
