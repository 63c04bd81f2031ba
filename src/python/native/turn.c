/* Threads take turns to wait on a member, first come first served. None of them polls. */
#include "native.h"

#include <semaphore.h>

/* Not on the stack, since Python may end a daemon thread while it is queued. */
struct queued_thread {
    sem_t woken;
    bool has_turn;
    TAILQ_ENTRY(queued_thread) link;
};

static void update_interrupt(struct member *member)
{
    struct turns *turns = &member->turns;
    bool wanted = turns->urgent > 0 || (turns->gives_way && !TAILQ_EMPTY(&turns->queue));

    if (wanted == turns->interrupting || member->interrupted)
        return;
    turns->interrupting = wanted;
    gpuring_producer_interrupt(member->producer, wanted);
    gpuring_consumer_interrupt(member->consumer, wanted);
}

static int sleep_in_queue(struct queued_thread *thread, long long timeout_ns)
{
    long long now = now_ns(), end = timeout_ns > LLONG_MAX - now ? LLONG_MAX : now + timeout_ns;
    struct timespec until = {end / SECOND, end % SECOND};

    return sem_clockwait(&thread->woken, CLOCK_MONOTONIC, &until) < 0 ? -errno : 0;
}

static int queue(struct member *member, bool is_urgent, long long timeout_ns)
{
    struct turns *turns = &member->turns;
    struct queued_thread *thread = calloc(1, sizeof *thread);
    int result;

    if (!thread)
        return -ENOMEM;
    sem_init(&thread->woken, 0, 0);
    TAILQ_INSERT_TAIL(&turns->queue, thread, link);
    turns->urgent += is_urgent;
    update_interrupt(member);
    UNLOCKED(result, sleep_in_queue(thread, timeout_ns));
    if (thread->has_turn)
        result = 0;
    else
        TAILQ_REMOVE(&turns->queue, thread, link);
    free(thread);
    turns->urgent -= is_urgent;
    update_interrupt(member);
    return result;
}

int turn_begin(struct member *member, enum turn_kind kind, long long timeout_ns)
{
    enum { SHORTEST_WAIT = 1000000 }; /* the thread ahead may be about to return */
    struct turns *turns = &member->turns;

    if (member->pid != this_process)
        return 0; /* a forked child has none of those threads, and the library refuses its call */
    if (!turns->taken) {
        turns->taken = true;
        turns->gives_way = kind == TURN_IF_FREE;
        return 0;
    }
    if (kind == TURN_IF_FREE)
        return -ETIMEDOUT;
    return queue(member, kind == TURN_URGENT,
                 timeout_ns < SHORTEST_WAIT ? SHORTEST_WAIT : timeout_ns);
}

void turn_end(struct member *member)
{
    struct turns *turns = &member->turns;
    struct queued_thread *next = TAILQ_FIRST(&turns->queue);

    if (member->pid != this_process)
        return;
    turns->taken = next != NULL;
    turns->gives_way = false;
    if (next) {
        TAILQ_REMOVE(&turns->queue, next, link);
        next->has_turn = true;
        sem_post(&next->woken);
    }
    update_interrupt(member);
}
