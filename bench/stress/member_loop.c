#include "stress/member_loop.h"

#include "stress/consume.h"
#include "stress/endings.h"
#include "stress/growth.h"
#include "stress/lane.h"
#include "stress/leaks.h"
#include "stress/process.h"
#include "stress/produce.h"
#include "stress/tally.h"
#include "toolkit/ring_state.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAKE_SIGNAL SIGUSR1
#define RETRY_NS MS
#define JOB_POLL_NS (50 * US)

/* An attachment keeps some descriptors of its own, and some for each of the others. */
#define OWN_DESCRIPTORS 16
#define PEER_DESCRIPTORS 4

/* Set only while the member has its handle. */
static struct member *volatile interruptible;

static void set_interrupt(const struct member *member, int on)
{
    if (member->producer)
        gpuring_producer_interrupt(member->producer, on);
    else
        gpuring_consumer_interrupt(member->consumer, on);
}

static void on_wake(int signal)
{
    (void)signal;
    if (interruptible)
        set_interrupt(interruptible, 1);
}

/* To the main thread, so that the handler cannot run beside the freeing of the handle. */
void member_wake(pid_t process)
{
    syscall(SYS_tgkill, process, process, WAKE_SIGNAL);
}

/* Waits for a lane's last job, and clears its record. The supervisor watches for a hang. */
static void settle(struct member *member, const struct lane *lane)
{
    struct job *job = lane->job;

    if (!job->id)
        return;
    while (!job->returned) {
        if (kit_stream_query(member->kit, lane->stream) == -EIO)
            fault("%s", kit_error());
        kit_sleep(JOB_POLL_NS);
    }
    if (member->consumer)
        consumer_judge(member, lane);
    job->id = 0;
    job->queued = false;
    job->mismatches = job->worked = job->returned = 0;
}

static struct lane *pick_lane(struct member *member, bool holding)
{
    uint64_t index = between(&member->random, 0, LANES - 1);

    while ((member->lanes[index].held != NULL) != holding)
        index = (index + 1) % LANES;
    return &member->lanes[index];
}

static void give_one(struct member *member)
{
    struct lane *lane = pick_lane(member, true);

    (member->producer ? producer_give : consumer_give)(member, lane);
    must_work(kit_stamp(member->kit, lane->stream, &lane->mapped->returned));
    lane->held = NULL;
    member->holds--;
    member->self->frames++;
}

static void finish_everything(struct member *member)
{
    while (member->holds)
        give_one(member);
    for (int lane = 0; lane < LANES; lane++)
        settle(member, &member->lanes[lane]);
}

/* A member that holds frames must not wait long, since the ring may need them back. One that holds
 * none waits for ever, so that a lost wake-up shows as a hang. */
static int take_one(struct member *member)
{
    struct lane *lane = pick_lane(member, false);
    int64_t timeout =
        member->holds ? (int64_t)(between(&member->random, 0, 1) * 100 * US) : GPURING_FOREVER;

    settle(member, lane);
    if (member->spec->polls && !member->holds) {
        struct pollfd ready = {.events = POLLIN};

        ready.fd = member->producer ? gpuring_producer_fd(member->producer)
                                    : gpuring_consumer_fd(member->consumer);
        must(ready.fd, "asking for a descriptor");
        poll(&ready, 1, -1);
        timeout = 0;
    }
    return (member->producer ? producer_take : consumer_take)(member, lane, timeout);
}

static void on_ending(struct member *member, int result)
{
    long most =
        member->descriptors + OWN_DESCRIPTORS + PEER_DESCRIPTORS * member->plan->member_count;
    long descriptors;

    finish_everything(member);
    if (!consumer_check_ending(member, result))
        return;
    descriptors = measure_usage().descriptors;
    if (descriptors > most)
        fault("leak: %ld descriptors are open, and at most %ld should be", descriptors, most);
    member->self->drained = true;
}

/* In this order, or wake-ups that came during a slow report could keep it from every frame. */
static void on_interrupt(struct member *member)
{
    report_memory(member);
    set_interrupt(member, 0);
}

/* It ends when the order changes, or when a member that does not follow must find the new ring. */
static void work(struct member *member)
{
    while (member->self->order == STAY) {
        int result;

        if (member->holds == member->spec->max_holds ||
            (member->holds && one_in(&member->random, 2))) {
            give_one(member);
            continue;
        }
        result = take_one(member);
        if (!result)
            member->holds++;
        else if (result == -ECANCELED)
            on_interrupt(member);
        else if (member->consumer && (result == -EPIPE || result == -EOWNERDEAD))
            on_ending(member, result);
        else if (result == -ESTALE && member->consumer && tally_move(member))
            finish_everything(member);
        else if (member->plan->replacements && (result == -ESTALE || result == -ENOSPC))
            break; /* -ENOSPC: a dead member's holds left a follower no room, as in join() */
        else if (result != -ETIMEDOUT)
            must(result, "taking a frame");
        else if (member->holds)
            give_one(member);
    }
    finish_everything(member);
}

/* Attaching times out while every member is stopped. Nobody creates a ring in the middle of a
 * replacement, or two rings could have one number. */
static void attach(struct member *member)
{
    struct gpuring_options options = plan_options(member->plan, 0);
    bool may_create = !member->plan->replacements || !member->ledger->open;
    int result;

    if (member->plan->doublings && one_in(&member->random, 2)) { /* so creating grows it too */
        options.slot_size = plan_room(member->plan, member->ledger->doublings);
        options.flags = GPURING_GROW;
    }
    do
        result = member->creates || (may_create && one_in(&member->random, 2))
                     ? gpuring_create(RING_NAME, &options, &member->ring)
                     : gpuring_open(RING_NAME, NULL, GPURING_FOREVER, &member->ring);
    while (result == -ETIMEDOUT);
    must(result, "attaching");
    member->self->ring_number = plan_ring_number(member->plan, member->ring);
}

static int try_join(struct member *member)
{
    const struct member_spec *spec = member->spec;
    const char group[] = {(char)('0' + spec->team), '\0'};
    struct gpuring_producer_options producing = {
        .struct_size = sizeof(producing), .max_holds = spec->max_holds, .spin_ns = spec->spin_ns};
    struct gpuring_consumer_options consuming = {
        .struct_size = sizeof(consuming),
        .role = spec->role,
        .flags = spec_flags(spec),
        .max_holds = spec->max_holds,
        .spin_ns = spec->spin_ns,
        .group = spec->role == GPURING_WORKER ? group : NULL,
        .stage = spec->role == GPURING_STAGE ? (uint32_t)spec->team : 0,
        .producers = spec->producers,
    };

    if (spec->role == GPURING_PRODUCER)
        return gpuring_producer_new(member->ring, &producing, &member->producer);
    return gpuring_consumer_new(member->ring, &consuming, &member->consumer);
}

/* This member's last process counts against the ring until a survivor has noticed its death. */
static void join(struct member *member)
{
    int result;

    member->ledger->producer_joins += member->spec->role == GPURING_PRODUCER;
    while ((result = try_join(member)) == -ENOSPC || result == -EUSERS)
        kit_sleep(RETRY_NS);
    must(result, "joining");
    if (member->consumer)
        tally_start(member);
    interruptible = member;
    member->self->joined = true;
    while (member->producer && !member->ledger->open)
        kit_sleep(RETRY_NS);
}

static void detach(struct member *member)
{
    member->self->joined = false;
    interruptible = NULL;
    if (member->consumer)
        tally_reconcile(member);
    else
        producer_end(member);
    gpuring_consumer_free(member->consumer);
    gpuring_close(member->ring);
    member->producer = NULL;
    member->consumer = NULL;
    if (settings.defect == LEAK && dup(STDERR_FILENO) < 0)
        fault("no descriptor to leak");
}

void member_main(void *argument)
{
    struct member *member = argument;
    struct usage before;

    set_identity("job %" PRIu64 ", round %" PRIu64 ", process %td, %s", member->plan->job,
                 member->plan->round, member->spec - member->plan->specs,
                 role_name(member->spec->role));
    member->self->started = true;
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
    lanes_open(member);
    before = measure_usage();
    member->descriptors = before.descriptors;
    do {
        attach(member);
        join(member);
        work(member);
        detach(member);
        check_usage(&before);
        member->creates = false;
    } while (atomic_exchange(&member->self->order, STAY) != LEAVE);
    lanes_close(member);
}
