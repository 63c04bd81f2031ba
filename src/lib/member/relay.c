#include "member/relay.h"

#include <sys/prctl.h>

#include "base/clock.h"
#include "base/eventfd.h"
#include "base/fork_safe.h"

static void *run(void *argument)
{
    struct gr_relay *relay = argument;

    prctl(PR_SET_NAME, "gpuring-relay");
    while (!atomic_load(&relay->stopping)) { /* partner: the store before the last post */
        gr_wakeup_sleep(&relay->wakeup, GR_NEVER);
        gr_eventfd_signal(relay->wake_fd);
    }
    return NULL;
}

bool gr_relay_set(struct gr_relay *relay, bool running)
{
    if (running == relay->running)
        return true;
    atomic_store(&relay->stopping, !running); /* partner: run() */
    if (running && gr_thread_start(&relay->thread, run, relay))
        return false;
    if (!running) {
        gr_wakeup_post(&relay->wakeup);
        pthread_join(relay->thread, NULL);
    }
    relay->running = running;
    return true;
}
