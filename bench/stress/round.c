#include "stress/round.h"

#include "stress/auditor.h"
#include "stress/leaks.h"
#include "stress/member_loop.h"
#include "stress/process.h"
#include "stress/supervisor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MOST_KILLS_A_ROUND 50
#define BLOWS_BETWEEN_CHECKS 12
#define BLOWS_BETWEEN_REPLACEMENTS 8
#define BLOWS_BETWEEN_DOUBLINGS 3
#define LONGEST_GAP_NS (4 * MS)
#define LONGEST_STOP_NS (40 * MS)
#define LONGEST_AIM_NS (1000 * MS)
#define LONGEST_WAIT_FOR_GROWER_NS (200 * MS)
#define LONGEST_STEP_INTO_GROWTH_NS (200 * US)
#define REPORT_PERIOD_NS (5 * MS)

static bool is_producer(const struct supervisor *supervisor, uint32_t index)
{
    return supervisor->plan.specs[index].role == GPURING_PRODUCER;
}

static bool is_in_last_ring(const struct supervisor *supervisor, uint32_t index)
{
    return supervisor->ledger->members[index].ring_number == supervisor->ledger->last_ring &&
           supervisor_is_settled(supervisor, index);
}

static bool is_moving(const struct supervisor *supervisor)
{
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (!is_in_last_ring(supervisor, index))
            return supervisor->ledger->last_ring > 0;
    return false;
}

static void await_joining(struct supervisor *supervisor, uint32_t index, bool refill)
{
    for (uint64_t deadline = new_deadline(); !is_in_last_ring(supervisor, index);) {
        supervisor_keep_waiting(supervisor, deadline, index, "join");
        supervisor_tend(supervisor, refill);
    }
}

static void await_leaving(struct supervisor *supervisor, uint32_t index)
{
    for (uint64_t deadline = new_deadline(); supervisor->children[index].process;) {
        supervisor_keep_waiting(supervisor, deadline, index, "exit");
        supervisor_tend(supervisor, false);
    }
}

/* Producers, and the members of a team, compete, so only their sum must rise. */
static uint64_t progress(const struct supervisor *supervisor, uint32_t of)
{
    const struct member_spec *specs = supervisor->plan.specs;
    uint64_t frames = 0;

    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (index == of || (is_producer(supervisor, index) && is_producer(supervisor, of)) ||
            (specs[index].team != NO_TEAM && specs[index].team == specs[of].team))
            frames += supervisor->ledger->members[index].frames;
    return frames;
}

/* Left alone, the ring must turn: everyone joins, and gets more frames than could have been
 * held by it. Lossy and latest readers may stay stopped, since they slow nobody. */
static void check_progress(struct supervisor *supervisor, bool non_blocking_too)
{
    bool excused[MAX_MEMBERS] = {false};
    uint64_t goal[MAX_MEMBERS] = {0};

    /* A process that is stopped as it attaches keeps a new ring from being created. */
    non_blocking_too |= is_moving(supervisor);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++) {
        excused[index] = !non_blocking_too && supervisor->children[index].stopped &&
                         !supervisor->children[index].killed &&
                         role_is_non_blocking(supervisor->plan.specs[index].role) &&
                         supervisor->plan.specs[0].witness;
        supervisor->children[index].due_ns = excused[index] ? UINT64_MAX : 0;
    }
    supervisor_tend(supervisor, true);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (!excused[index])
            await_joining(supervisor, index, true);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        goal[index] = progress(supervisor, index) + LANES +
                      (is_producer(supervisor, index) ? supervisor->plan.slots : 0);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        for (uint64_t deadline = new_deadline();
             !excused[index] && progress(supervisor, index) < goal[index];) {
            supervisor_keep_waiting(supervisor, deadline, index, "get frames");
            supervisor_tend(supervisor, true);
        }
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        supervisor->children[index].due_ns = 0;
}

static uint32_t count_settled(const struct supervisor *supervisor)
{
    uint32_t count = 0;

    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        count += supervisor_is_settled(supervisor, index);
    return count;
}

/* The ring must outlive the victim, or the ledger would describe two rings. */
static bool may_disturb(const struct supervisor *supervisor, uint32_t index)
{
    const struct child *child = &supervisor->children[index];

    return child->process && !child->killed && !supervisor->plan.specs[index].witness &&
           count_settled(supervisor) > supervisor_is_settled(supervisor, index);
}

/* Most blows fall on a member at work; the rest may catch one as it attaches or leaves. */
static uint32_t pick_victim(struct supervisor *supervisor)
{
    bool anyone = one_in(&supervisor->random, 5);
    bool aim = !anyone && settings.memory == GPURING_MEMORY_DEVICE;
    uint64_t deadline = new_deadline(), aim_until = kit_now_ns() + LONGEST_AIM_NS;

    for (;;) {
        uint32_t index =
            (uint32_t)between(&supervisor->random, 0, supervisor->plan.member_count - 1);

        supervisor_tend(supervisor, true);
        if (may_disturb(supervisor, index) &&
            (anyone || supervisor_is_settled(supervisor, index)) &&
            2 * count_settled(supervisor) > supervisor->plan.member_count &&
            (!aim || supervisor_has_work_in_flight(supervisor, index) || kit_now_ns() > aim_until))
            return index;
        supervisor_keep_waiting(supervisor, deadline, index, "be fit to disturb");
    }
}

/* Makes the frames larger, which sets every writer off to grow the ring, and catches one at it. */
static uint32_t pick_grower(struct supervisor *supervisor)
{
    uint32_t count = supervisor->plan.member_count;
    uint64_t patience =
        settings.memory == GPURING_MEMORY_HOST ? LONGEST_STOP_NS : LONGEST_WAIT_FOR_GROWER_NS;

    supervisor->ledger->doublings++;
    for (uint64_t end = kit_now_ns() + patience; kit_now_ns() < end;) {
        kit_sleep(between(&supervisor->random, 0, LONGEST_STEP_INTO_GROWTH_NS));
        for (uint32_t index = 0; index < count; index++)
            if (supervisor->ledger->members[index].growing && may_disturb(supervisor, index))
                return index;
        supervisor_tend(supervisor, true);
    }
    return pick_victim(supervisor);
}

static void count_kill(struct supervisor *supervisor, uint32_t index)
{
    bool in_flight = supervisor_has_work_in_flight(supervisor, index);

    supervisor_kill(supervisor, index);
    totals->kills_in_flight += in_flight && supervisor_has_work_in_flight(supervisor, index);
    totals->durable_kills += (supervisor->plan.specs[index].flags & GPURING_DURABLE) != 0;
    totals->kills++;
}

/* Asks for a replacement, once the last is complete. The blows go on while it happens. */
static void replace_ring(struct supervisor *supervisor)
{
    check_progress(supervisor, true);
    supervisor->ledger->last_ring++;
    totals->replacements++;
}

/* Blows that came too fast would fall on a ring that stands still. */
static void let_ring_turn(struct supervisor *supervisor)
{
    uint64_t goal = supervisor->ledger->last_id + between(&supervisor->random, 0, 8);

    for (uint64_t end = kit_now_ns() + LONGEST_STOP_NS;
         supervisor->ledger->last_id < goal && kit_now_ns() < end;) {
        supervisor_tend(supervisor, true);
        kit_sleep(MS);
    }
    kit_sleep(between(&supervisor->random, 0, LONGEST_GAP_NS));
}

/* Says whether the blow was a kill. */
static bool strike(struct supervisor *supervisor)
{
    uint32_t index;

    let_ring_turn(supervisor);
    index = supervisor->ledger->doublings < supervisor->plan.doublings &&
                    one_in(&supervisor->random, BLOWS_BETWEEN_DOUBLINGS)
                ? pick_grower(supervisor)
                : pick_victim(supervisor);
    /* One that was stopped before it had asked to die with us could be left behind. */
    if (one_in(&supervisor->random, 3) && supervisor->ledger->members[index].started) {
        supervisor_stop(supervisor, index, between(&supervisor->random, 0, LONGEST_STOP_NS));
        totals->growth_stops += supervisor->ledger->members[index].growing;
        totals->stops++;
        return false;
    }
    if (supervisor_is_settled(supervisor, index) && one_in(&supervisor->random, 5)) {
        supervisor_order(supervisor, index, one_in(&supervisor->random, 4) ? LEAVE : REJOIN);
        totals->departures++;
        return false;
    }
    count_kill(supervisor, index);
    return true;
}

static void end_all(struct supervisor *supervisor, bool by_force)
{
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (supervisor->children[index].process && by_force)
            supervisor_kill(supervisor, index);
        else if (supervisor->children[index].process)
            supervisor_order(supervisor, index, LEAVE);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        await_leaving(supervisor, index);
}

/* Racing creators, all killed at once, must leave nothing that hinders the real start. */
static void false_start(struct supervisor *supervisor)
{
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (one_in(&supervisor->random, 2))
            supervisor_start(supervisor, index, true);
    kit_sleep(between(&supervisor->random, 0, LONGEST_GAP_NS));
    end_all(supervisor, true);
}

/* Gives the index of the ring's creator. */
static uint32_t assemble(struct supervisor *supervisor)
{
    uint32_t creator = (uint32_t)between(&supervisor->random, 1, supervisor->plan.member_count - 1);

    supervisor_start(supervisor, creator, true);
    await_joining(supervisor, creator, false);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        await_joining(supervisor, index, true);
    supervisor->ledger->open = true;
    return creator;
}

/* While the ring turns, every member must come to have its newest memory alone. */
static void await_freeing(struct supervisor *supervisor)
{
    supervisor->ledger->awaits_freeing = true;
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        for (uint64_t deadline = new_deadline(); !supervisor->ledger->members[index].has_freed;) {
            if (kit_now_ns() > deadline)
                fault("leak: process %u keeps memory that the ring has outgrown", index);
            for (uint32_t other = index; other < supervisor->plan.member_count; other++)
                if (!supervisor->ledger->members[other].has_freed)
                    member_wake(supervisor->children[other].process);
            kit_sleep(REPORT_PERIOD_NS);
            supervisor_tend(supervisor, false);
        }
}

static void end_stream(struct supervisor *supervisor)
{
    supervisor->ledger->doublings = 0;
    check_progress(supervisor, true);
    if (supervisor->plan.doublings)
        await_freeing(supervisor);
    supervisor->ledger->closing = true;
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (is_producer(supervisor, index))
            supervisor_order(supervisor, index, LEAVE);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        if (is_producer(supervisor, index))
            await_leaving(supervisor, index);
    for (uint32_t index = 0; index < supervisor->plan.member_count; index++)
        for (uint64_t deadline = new_deadline();
             !is_producer(supervisor, index) && !supervisor->ledger->members[index].drained;) {
            supervisor_keep_waiting(supervisor, deadline, index, "reach the end of the stream");
            supervisor_tend(supervisor, false);
        }
    supervisor->ledger->ended = true;
}

/* However the last member went, the name works at once for a ring of another shape. */
static void reuse_name(void *unused)
{
    struct gpuring_options options = {
        .struct_size = sizeof(options),
        .slot_size = 1,
        .stages = MAX_STAGES + 1,
        .memory = GPURING_MEMORY_HOST,
    };
    struct gpuring *ring = NULL;

    (void)unused;
    MUST(gpuring_create(RING_NAME, &options, &ring));
    gpuring_close(ring);
}

static uint64_t run_round(uint64_t job, uint64_t round, uint64_t most_kills)
{
    struct supervisor supervisor = {.ledger = map_shared(sizeof(*supervisor.ledger))};
    uint64_t kills = 1;
    uint32_t creator;
    pid_t auditor;

    set_identity("job %" PRIu64 ", round %" PRIu64, job, round);
    plan_draw(&supervisor.plan, job, round);
    supervisor.random.state = scramble(supervisor.plan.seed, 0);
    false_start(&supervisor);
    creator = assemble(&supervisor);
    /* Where it is not needed, it stays out, so that the members alone keep the ring alive. */
    auditor = supervisor.plan.replacements ? spawn(auditor_main, &supervisor) : 0;
    check_progress(&supervisor, true);
    count_kill(&supervisor, creator);
    totals->creator_kills++;

    for (uint64_t goal = between(&supervisor.random, MOST_KILLS_A_ROUND / 5, MOST_KILLS_A_ROUND);
         kills < goal && kills < most_kills && supervisor.ledger->last_id < MAX_FRAMES / 2;) {
        if (supervisor.ledger->last_ring < supervisor.plan.replacements &&
            one_in(&supervisor.random, BLOWS_BETWEEN_REPLACEMENTS))
            replace_ring(&supervisor);
        kills += strike(&supervisor);
        if (one_in(&supervisor.random, BLOWS_BETWEEN_CHECKS))
            check_progress(&supervisor, false);
    }

    end_stream(&supervisor);
    await_exit(auditor ? auditor : spawn(auditor_main, &supervisor), false, "the audit");
    end_all(&supervisor, one_in(&supervisor.random, 4));
    await_exit(spawn(reuse_name, NULL), false, "a new ring of the same name");
    check_no_files(getenv("GPURING_DIR"));
    munmap(supervisor.ledger, sizeof(*supervisor.ledger));
    totals->rounds++;
    return kills;
}

void run_rounds(uint64_t job, uint64_t kills)
{
    for (uint64_t round = 0; kills > 0; round++)
        kills -= run_round(job, round, kills);
}
