#include "crew.h"
#include "member.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#define LONGEST_VACANCY_NS (10 * MS)
#define LOOK_IN_NS (5000 * MS)
#define SLOTS_SHOWN 64

void crew_start(struct crew *crew, uint32_t seat, bool creates)
{
    struct member member = {
        .plan = &crew->plan,
        .seat = &crew->plan.seats[seat],
        .ledger = crew->ledger,
        .self = &crew->ledger->occupants[seat],
        .random = {between(&crew->random, 1, UINT64_MAX)},
        .creates = creates,
    };

    memset(member.self, 0, sizeof(*member.self));
    crew->hands[seat] = (struct hand){.process = spawn(member_main, &member)};
}

void crew_kill(struct crew *crew, uint32_t seat)
{
    crew->hands[seat].killed = true;
    kill(crew->hands[seat].process, SIGKILL);
}

void crew_stop(struct crew *crew, uint32_t seat, uint64_t duration_ns)
{
    crew->hands[seat].stopped = true;
    crew->hands[seat].due_ns = kit_now_ns() + duration_ns;
    kill(crew->hands[seat].process, SIGSTOP);
}

void crew_order(struct crew *crew, uint32_t seat, enum order order)
{
    crew->hands[seat].leaving = order == LEAVE;
    crew->ledger->occupants[seat].joined = false;
    crew->ledger->occupants[seat].order = order;
    member_nudge(crew->hands[seat].process);
}

/* Enters in the ledger what a killed member left unfinished. Its GPU work has ended by now. */
static void take_stock(struct crew *crew, uint32_t index)
{
    const struct seat *seat = &crew->plan.seats[index];
    const struct occupant *occupant = &crew->ledger->occupants[index];
    struct doubt unused = {0};
    struct doubt *doubt = seat->team == NO_TEAM ? &unused : &crew->ledger->doubts[seat->team];

    doubt->acquiring += occupant->acquiring;
    for (const struct job *job = occupant->jobs; job < occupant->jobs + LANES; job++) {
        if (job->mismatches && !(seat->flags & GPURING_EARLY))
            fault("torn: seat %u had found %" PRIu64 " wrong bytes when it was killed", index,
                  job->mismatches);
        if (!job->id || job->returned)
            continue;
        doubt->held++;
        if (role_writes(seat->role))
            crew->ledger->frames[job->id].marks |= ORPHANED;
    }
}

void crew_tend(struct crew *crew, bool refill)
{
    uint64_t now = kit_now_ns();

    stop_if_over();
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++) {
        struct hand *hand = &crew->hands[seat];

        if (hand->process && reaped(hand->process, hand->killed)) {
            if (hand->killed)
                take_stock(crew, seat);
            *hand = (struct hand){.due_ns = now + between(&crew->random, 0, LONGEST_VACANCY_NS)};
        }
        if (!refill || now < hand->due_ns)
            continue;
        if (!hand->process) {
            crew_start(crew, seat, false);
        } else if (hand->stopped) {
            hand->stopped = false;
            kill(hand->process, SIGCONT);
        }
    }
}

bool crew_is_settled(const struct crew *crew, uint32_t seat)
{
    const struct hand *hand = &crew->hands[seat];

    return hand->process && !hand->killed && crew->ledger->occupants[seat].joined;
}

bool crew_has_work_in_flight(const struct crew *crew, uint32_t seat)
{
    const struct job *jobs = crew->ledger->occupants[seat].jobs;

    for (int lane = 0; lane < LANES; lane++)
        if (jobs[lane].queued && !jobs[lane].worked)
            return true;
    return false;
}

struct gpuring *crew_look_in(void)
{
    struct gpuring_options options = {.struct_size = sizeof(options), .flags = GPURING_NO_CUDA};
    struct gpuring *ring = NULL;

    return gpuring_open(RING_NAME, &options, LOOK_IN_NS, &ring) ? NULL : ring;
}

static void show_ring(void *argument)
{
    const struct crew *crew = argument;
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_member_info member = {.struct_size = sizeof(member)};
    struct gpuring_slot_info slot = {.struct_size = sizeof(slot)};
    struct gpuring *ring = crew_look_in();

    for (uint32_t i = 0; i < crew->plan.seat_count; i++)
        fprintf(stderr, "seat %u: %s, flags %u, polls %d, pid %d, stopped %d, joined %d\n", i,
                role_name(crew->plan.seats[i].role), crew->plan.seats[i].flags,
                crew->plan.seats[i].polls, crew->hands[i].process, crew->hands[i].stopped,
                crew->ledger->occupants[i].joined);
    if (!ring || gpuring_get_status(ring, &status)) {
        fprintf(stderr, "the ring does not answer: %s\n", gpuring_error());
        return;
    }
    fprintf(stderr, "ring: %" PRIu64 " published, full %u\n", status.published, status.full);
    for (uint32_t id = 0; id < status.member_ids; id++)
        if (!gpuring_get_member(ring, id, &member))
            fprintf(stderr,
                    "member %u: %s, pid %d, leaving %u, blocking %u, holds %u of %u, next %" PRIu64
                    "\n",
                    id, role_name(member.role), member.pid, member.leaving, member.blocking,
                    member.holds, member.max_holds, member.next);
    for (uint32_t i = 0; i < SLOTS_SHOWN && !gpuring_get_slot(ring, i, &slot); i++)
        fprintf(stderr, "slot %u: state %u, sequence %" PRIu64 ", holders %#" PRIx64 "\n", i,
                slot.state, slot.sequence, slot.holders);
    gpuring_close(ring);
}

void crew_keep_waiting(struct crew *crew, uint64_t deadline, uint32_t seat, const char *what)
{
    char awaited[128];

    snprintf(awaited, sizeof(awaited), "seat %u (%s) to %s", seat,
             role_name(crew->plan.seats[seat].role), what);
    if (kit_now_ns() <= deadline)
        deadline = UINT64_MAX;
    else
        waitpid(spawn(show_ring, crew), NULL, 0);
    keep_waiting(deadline, awaited);
}
