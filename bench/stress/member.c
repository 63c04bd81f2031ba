/* A member's life: attaching, waiting, holding frames on several streams, and leaving. */
#include "member.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NUDGE SIGUSR1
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

static void on_nudge(int signal)
{
    (void)signal;
    if (interruptible)
        set_interrupt(interruptible, 1);
}

/* To the main thread, so that the handler cannot run beside the freeing of the handle. */
void member_nudge(pid_t process)
{
    syscall(SYS_tgkill, process, process, NUDGE);
}

/* A GPU's kernels are often long enough to outlive their process. */
uint64_t member_work_ns(struct member *member)
{
    if (settings.memory == GPURING_MEMORY_HOST)
        return one_in(&member->random, 64) ? between(&member->random, 1, MS) : 0;
    if (one_in(&member->random, 16))
        return between(&member->random, 1, 30 * MS);
    return one_in(&member->random, 2) ? between(&member->random, 1, 500 * US) : 0;
}

void member_dawdle(struct member *member, const struct lane *lane)
{
    uint64_t duration = member_work_ns(member);

    if (duration)
        must_work(kit_delay(member->kit, lane->stream, duration));
}

void member_queued(struct member *member, const struct lane *lane)
{
    must_work(kit_stamp(member->kit, lane->stream, &lane->mapped->worked));
    lane->job->queued = true;
}

bool member_misbehaves(struct member *member, enum defect defect)
{
    return settings.defect == defect && member->seat->witness && one_in(&member->random, 4);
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
        pause_ns(JOB_POLL_NS);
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
    int64_t timeout = member->holds ? (int64_t)(between(&member->random, 0, 1) * 100 * US) : -1;

    settle(member, lane);
    if (member->seat->polls && !member->holds) {
        struct pollfd ready = {.events = POLLIN};

        ready.fd = member->producer ? gpuring_producer_fd(member->producer)
                                    : gpuring_consumer_fd(member->consumer);
        must(ready.fd, "asking for a descriptor");
        poll(&ready, 1, -1);
        timeout = 0;
    }
    return (member->producer ? producer_take : consumer_take)(member, lane, timeout);
}

static void on_end_of_stream(struct member *member)
{
    long most = member->descriptors + OWN_DESCRIPTORS + PEER_DESCRIPTORS * member->plan->seat_count;
    long descriptors;

    finish_everything(member);
    if (!consumer_reconcile(member))
        return;
    descriptors = measure_usage().descriptors;
    if (descriptors > most)
        fault("leak: %ld descriptors are open, and at most %ld should be", descriptors, most);
    member->self->drained = true;
}

static void work(struct member *member)
{
    while (member->self->order == STAY) {
        int result;

        if (member->holds == member->seat->max_holds ||
            (member->holds && one_in(&member->random, 2))) {
            give_one(member);
            continue;
        }
        result = take_one(member);
        if (!result)
            member->holds++;
        else if (result == -ECANCELED)
            set_interrupt(member, 0);
        else if (member->consumer && (result == -EPIPE || result == -EOWNERDEAD))
            on_end_of_stream(member);
        else if (result != -ETIMEDOUT)
            must(result, "taking a frame");
        else if (member->holds)
            give_one(member);
    }
    finish_everything(member);
}

/* Attaching times out while every member is stopped. */
static void attach(struct member *member)
{
    struct gpuring_options options = plan_options(member->plan);
    int result;

    do
        result = member->creates || one_in(&member->random, 2)
                     ? gpuring_create(RING_NAME, &options, &member->ring)
                     : gpuring_open(RING_NAME, NULL, GPURING_FOREVER, &member->ring);
    while (result == -ETIMEDOUT);
    must(result, "attaching");
}

static int try_join(struct member *member)
{
    const struct seat *seat = member->seat;
    const char group[] = {(char)('0' + seat->team), '\0'};
    struct gpuring_producer_options producing = {sizeof(producing), seat->max_holds, seat->spin_ns};
    struct gpuring_consumer_options consuming = {
        .struct_size = sizeof(consuming),
        .role = seat->role,
        .flags = seat->flags,
        .max_holds = seat->max_holds,
        .spin_ns = seat->spin_ns,
        .group = seat->role == GPURING_WORKER ? group : NULL,
        .stage = seat->role == GPURING_STAGE ? (uint32_t)seat->team : 0,
    };

    if (seat->role == GPURING_PRODUCER)
        return gpuring_producer_new(member->ring, &producing, &member->producer);
    return gpuring_consumer_new(member->ring, &consuming, &member->consumer);
}

/* The seat's last occupant counts against the ring until a survivor has noticed its death. */
static void join(struct member *member)
{
    int result;

    while ((result = try_join(member)) == -ENOSPC || result == -EUSERS)
        pause_ns(RETRY_NS);
    must(result, "joining");
    if (member->consumer)
        consumer_start(member);
    interruptible = member;
    member->self->joined = true;
    while (member->producer && !member->ledger->open)
        pause_ns(RETRY_NS);
}

static void detach(struct member *member)
{
    if (member->consumer)
        consumer_reconcile(member);
    interruptible = NULL;
    gpuring_producer_free(member->producer);
    gpuring_consumer_free(member->consumer);
    gpuring_close(member->ring);
    member->producer = NULL;
    member->consumer = NULL;
    if (settings.defect == LEAK && dup(STDERR_FILENO) < 0)
        fault("no descriptor to leak");
}

static void open_lanes(struct member *member)
{
    struct occupant *occupants = member->ledger->occupants;
    void *mapped;

    must_work(kit_open(settings.memory, 0, &member->kit));
    must_work(kit_register(member->kit, occupants, offsetof(struct ledger, last_id), &mapped));
    for (int i = 0; i < LANES; i++) {
        struct lane *lane = &member->lanes[i];

        lane->job = &member->self->jobs[i];
        lane->mapped = &((struct occupant *)mapped)[member->self - occupants].jobs[i];
        must_work(kit_stream_new(member->kit, &lane->stream));
    }
}

void member_main(void *argument)
{
    struct member *member = argument;
    struct usage before;

    set_identity("job %" PRIu64 ", round %" PRIu64 ", seat %td, %s", member->plan->job,
                 member->plan->round, member->seat - member->plan->seats,
                 role_name(member->seat->role));
    member->self->started = true;
    sigaction(NUDGE, &(struct sigaction){.sa_handler = on_nudge}, NULL);
    open_lanes(member);
    before = measure_usage();
    member->descriptors = before.descriptors;
    do {
        attach(member);
        join(member);
        work(member);
        detach(member);
        check_usage(&before);
        member->creates = false;
    } while (atomic_exchange(&member->self->order, STAY) == REJOIN);
    for (int lane = 0; lane < LANES; lane++)
        kit_stream_free(member->kit, member->lanes[lane].stream);
    kit_unregister(member->kit, member->ledger->occupants);
    kit_close(member->kit);
}
