#include "stress/supervisor.h"

#include "stress/member.h"
#include "stress/member_loop.h"
#include "stress/process.h"
#include "toolkit/ring_state_json.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define LONGEST_VACANCY_NS (10 * MS)
#define LOOK_IN_NS (5000 * MS)
#define SLOTS_SHOWN 64

void supervisor_start(struct supervisor *supervisor, uint32_t index, bool creates)
{
    struct member member = {
        .plan = &supervisor->plan,
        .spec = &supervisor->plan.specs[index],
        .ledger = supervisor->ledger,
        .self = &supervisor->ledger->members[index],
        .random = {between(&supervisor->random, 1, UINT64_MAX)},
        .creates = creates,
    };

    memset(member.self, 0, sizeof(*member.self));
    supervisor->children[index] = (struct child){.process = spawn(member_main, &member)};
}

void supervisor_kill(struct supervisor *supervisor, uint32_t index)
{
    if (supervisor->plan.specs[index].role == GPURING_PRODUCER)
        supervisor->children[index].crash = crash_begin(supervisor->ledger);
    supervisor->children[index].killed = true;
    kill(supervisor->children[index].process, SIGKILL);
}

void supervisor_stop(struct supervisor *supervisor, uint32_t index, uint64_t duration_ns)
{
    supervisor->children[index].stopped = true;
    supervisor->children[index].due_ns = kit_now_ns() + duration_ns;
    kill(supervisor->children[index].process, SIGSTOP);
}

void supervisor_order(struct supervisor *supervisor, uint32_t index, enum order order)
{
    supervisor->children[index].leaving = order == LEAVE;
    supervisor->ledger->members[index].order = order;
    member_wake(supervisor->children[index].process);
}

/* Enters in the ledger what a killed member left unfinished. Its GPU work has ended by now. */
static void take_stock(struct supervisor *supervisor, uint32_t index)
{
    const struct member_spec *spec = &supervisor->plan.specs[index];
    const struct member_record *state = &supervisor->ledger->members[index];
    struct doubt unused = {0};
    struct doubt *doubt = spec->team == NO_TEAM ? &unused : &supervisor->ledger->doubts[spec->team];

    if (spec->role == GPURING_PRODUCER)
        crash_end(supervisor->ledger, supervisor->children[index].crash, state->joined,
                  state->ring_number);
    totals->growth_kills += state->growing;
    doubt->acquiring += state->acquiring;
    for (const struct job *job = state->jobs; job < state->jobs + LANES; job++) {
        if (job->mismatches && !(spec->flags & GPURING_EARLY))
            fault("torn: process %u had found %" PRIu64 " wrong bytes when it was killed", index,
                  job->mismatches);
        if (!job->id || job->returned)
            continue;
        doubt->held++;
        if (role_writes(spec->role))
            supervisor->ledger->frames[job->id].marks |= ORPHANED;
    }
}

void supervisor_tend(struct supervisor *supervisor, bool refill)
{
    uint64_t now = kit_now_ns();

    stop_if_over();
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++) {
        struct child *child = &supervisor->children[index];

        if (child->process && reaped(child->process, child->killed)) {
            if (child->killed)
                take_stock(supervisor, index);
            *child =
                (struct child){.due_ns = now + between(&supervisor->random, 0, LONGEST_VACANCY_NS)};
        }
        if (!refill || now < child->due_ns)
            continue;
        if (!child->process) {
            supervisor_start(supervisor, index, false);
        } else if (child->stopped) {
            child->stopped = false;
            kill(child->process, SIGCONT);
        }
    }
}

bool supervisor_is_settled(const struct supervisor *supervisor, uint32_t index)
{
    const struct child *child = &supervisor->children[index];
    const struct member_record *state = &supervisor->ledger->members[index];

    /* In this order, since a member leaves the ring before it takes its order back. */
    return child->process && !child->killed && state->order == STAY && state->joined;
}

bool supervisor_has_work_in_flight(const struct supervisor *supervisor, uint32_t index)
{
    const struct job *jobs = supervisor->ledger->members[index].jobs;

    for (int lane = 0; lane < LANES; lane++)
        if (jobs[lane].queued && !jobs[lane].worked)
            return true;
    return false;
}

/* Only a child of the supervisor may attach. */
static void show_ring(void *argument)
{
    const struct supervisor *supervisor = argument;
    struct ring_state state = {.name = RING_NAME};
    struct json json = {.out = stderr};
    struct gpuring_options options = {.struct_size = sizeof(options), .flags = GPURING_NO_CUDA};
    struct gpuring *ring;

    for (uint32_t i = 0; i < supervisor->plan.member_count; i++)
        fprintf(stderr,
                "process %u: %s, flags %u, polls %d, pid %d, stopped %d, joined %d, ring %u\n", i,
                role_name(supervisor->plan.specs[i].role), supervisor->plan.specs[i].flags,
                supervisor->plan.specs[i].polls, supervisor->children[i].process,
                supervisor->children[i].stopped, supervisor->ledger->members[i].joined,
                supervisor->ledger->members[i].ring_number);
    if (gpuring_open(RING_NAME, &options, LOOK_IN_NS, &ring)) {
        fprintf(stderr, "the ring does not answer: %s\n", gpuring_error());
        return;
    }
    ring_state_read(&state, ring);
    gpuring_close(ring);
    json_ring_state(&json, &state,
                    state.memory.slots > SLOTS_SHOWN ? RING_FOR_PAGE : RING_FOR_STAT);
    free(state.slots);
}

void supervisor_keep_waiting(struct supervisor *supervisor, uint64_t deadline, uint32_t index,
                             const char *what)
{
    char awaited[128];

    snprintf(awaited, sizeof(awaited), "process %u (%s) to %s", index,
             role_name(supervisor->plan.specs[index].role), what);
    if (kit_now_ns() <= deadline)
        deadline = UINT64_MAX;
    else
        waitpid(spawn(show_ring, supervisor), NULL, 0);
    keep_waiting(deadline, awaited);
}
