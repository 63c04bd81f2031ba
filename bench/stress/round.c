/* One round: fill a ring with members, disturb them at random, end the stream and audit it. */
#include "crew.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MOST_KILLS_A_ROUND 50
#define BLOWS_BETWEEN_CHECKS 12
#define LONGEST_GAP_NS (4 * MS)
#define LONGEST_STOP_NS (40 * MS)
#define LONGEST_AIM_NS (1000 * MS)

static bool is_producer(const struct crew *crew, uint32_t seat)
{
    return crew->plan.seats[seat].role == GPURING_PRODUCER;
}

static void await_joining(struct crew *crew, uint32_t seat, bool refill)
{
    for (uint64_t deadline = patience_deadline(); !crew_is_settled(crew, seat);) {
        crew_keep_waiting(crew, deadline, seat, "join");
        crew_tend(crew, refill);
    }
}

static void await_leaving(struct crew *crew, uint32_t seat)
{
    for (uint64_t deadline = patience_deadline(); crew->hands[seat].process;) {
        crew_keep_waiting(crew, deadline, seat, "exit");
        crew_tend(crew, false);
    }
}

/* Producers, and the members of a team, compete, so only their sum must rise. */
static uint64_t progress(const struct crew *crew, uint32_t of)
{
    const struct seat *seats = crew->plan.seats;
    uint64_t frames = 0;

    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (seat == of || (is_producer(crew, seat) && is_producer(crew, of)) ||
            (seats[seat].team != NO_TEAM && seats[seat].team == seats[of].team))
            frames += crew->ledger->occupants[seat].frames;
    return frames;
}

/* Left alone, the ring must turn: everyone joins, and gets more frames than could have been
 * waiting in its hands. Lossy and latest readers may stay stopped, since they slow nobody. */
static void check_progress(struct crew *crew, bool samplers_too)
{
    bool excused[MAX_SEATS] = {false};
    uint64_t goal[MAX_SEATS] = {0};

    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++) {
        excused[seat] = !samplers_too && crew->hands[seat].stopped && !crew->hands[seat].killed &&
                        role_samples(crew->plan.seats[seat].role) && crew->plan.seats[0].witness;
        crew->hands[seat].due_ns = excused[seat] ? UINT64_MAX : 0;
    }
    crew_tend(crew, true);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (!excused[seat])
            await_joining(crew, seat, true);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        goal[seat] =
            progress(crew, seat) + LANES + (is_producer(crew, seat) ? crew->plan.slots : 0);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        for (uint64_t deadline = patience_deadline();
             !excused[seat] && progress(crew, seat) < goal[seat];) {
            crew_keep_waiting(crew, deadline, seat, "get frames");
            crew_tend(crew, true);
        }
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        crew->hands[seat].due_ns = 0;
}

static uint32_t count_settled(const struct crew *crew)
{
    uint32_t count = 0;

    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        count += crew_is_settled(crew, seat);
    return count;
}

/* The ring must outlive the victim, or the ledger would describe two rings. */
static bool may_disturb(const struct crew *crew, uint32_t seat)
{
    const struct hand *hand = &crew->hands[seat];

    return hand->process && !hand->killed && !crew->plan.seats[seat].witness &&
           count_settled(crew) > crew_is_settled(crew, seat);
}

/* Most blows fall on a member at work; the rest may catch one as it attaches or leaves. */
static uint32_t pick_victim(struct crew *crew)
{
    bool anyone = one_in(&crew->random, 5);
    bool aim = !anyone && settings.memory == GPURING_MEMORY_DEVICE;
    uint64_t deadline = patience_deadline(), aim_until = kit_now_ns() + LONGEST_AIM_NS;

    for (;;) {
        uint32_t seat = (uint32_t)between(&crew->random, 0, crew->plan.seat_count - 1);

        crew_tend(crew, true);
        if (may_disturb(crew, seat) && (anyone || crew_is_settled(crew, seat)) &&
            2 * count_settled(crew) > crew->plan.seat_count &&
            (!aim || crew_has_work_in_flight(crew, seat) || kit_now_ns() > aim_until))
            return seat;
        crew_keep_waiting(crew, deadline, seat, "be fit to disturb");
    }
}

static void count_kill(struct crew *crew, uint32_t seat)
{
    bool in_flight = crew_has_work_in_flight(crew, seat);

    crew_kill(crew, seat);
    totals->kills_in_flight += in_flight && crew_has_work_in_flight(crew, seat);
    totals->kills++;
}

/* Blows that came too fast would fall on a ring that stands still. */
static void let_ring_turn(struct crew *crew)
{
    uint64_t goal = crew->ledger->last_id + between(&crew->random, 0, 8);

    for (uint64_t end = kit_now_ns() + LONGEST_STOP_NS;
         crew->ledger->last_id < goal && kit_now_ns() < end;) {
        crew_tend(crew, true);
        pause_ns(MS);
    }
    pause_ns(between(&crew->random, 0, LONGEST_GAP_NS));
}

/* Says whether the blow was a kill. */
static bool strike(struct crew *crew)
{
    uint32_t seat;

    let_ring_turn(crew);
    seat = pick_victim(crew);
    /* One that was stopped before it had asked to die with us could be left behind. */
    if (one_in(&crew->random, 3) && crew->ledger->occupants[seat].started) {
        crew_stop(crew, seat, between(&crew->random, 0, LONGEST_STOP_NS));
        totals->stops++;
        return false;
    }
    if (crew_is_settled(crew, seat) && one_in(&crew->random, 5)) {
        crew_order(crew, seat, one_in(&crew->random, 4) ? LEAVE : REJOIN);
        totals->departures++;
        return false;
    }
    count_kill(crew, seat);
    return true;
}

static void end_all(struct crew *crew, bool by_force)
{
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (crew->hands[seat].process && by_force)
            crew_kill(crew, seat);
        else if (crew->hands[seat].process)
            crew_order(crew, seat, LEAVE);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        await_leaving(crew, seat);
}

/* Racing creators, all killed at once, must leave nothing that hinders the real start. */
static void false_start(struct crew *crew)
{
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (one_in(&crew->random, 2))
            crew_start(crew, seat, true);
    pause_ns(between(&crew->random, 0, LONGEST_GAP_NS));
    end_all(crew, true);
}

/* Gives the seat of the ring's creator. */
static uint32_t assemble(struct crew *crew)
{
    uint32_t creator = (uint32_t)between(&crew->random, 1, crew->plan.seat_count - 1);

    crew_start(crew, creator, true);
    await_joining(crew, creator, false);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        await_joining(crew, seat, true);
    crew->ledger->open = true;
    return creator;
}

static void end_stream(struct crew *crew)
{
    check_progress(crew, true);
    crew->ledger->closing = true;
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (is_producer(crew, seat))
            crew_order(crew, seat, LEAVE);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        if (is_producer(crew, seat))
            await_leaving(crew, seat);
    for (uint32_t seat = 0; seat < crew->plan.seat_count; seat++)
        for (uint64_t deadline = patience_deadline();
             !is_producer(crew, seat) && !crew->ledger->occupants[seat].drained;) {
            crew_keep_waiting(crew, deadline, seat, "reach the end of the stream");
            crew_tend(crew, false);
        }
}

static void run_audit(void *argument)
{
    const struct crew *crew = argument;
    struct gpuring *ring = crew_look_in();

    if (!ring)
        fault("attaching for the audit: %s", gpuring_error());
    audit(&crew->plan, crew->ledger, ring);
    gpuring_close(ring);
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
    struct crew crew = {.ledger = map_shared(sizeof(*crew.ledger))};
    uint64_t kills = 1;
    uint32_t creator;

    set_identity("job %" PRIu64 ", round %" PRIu64, job, round);
    plan_draw(&crew.plan, job, round);
    crew.random.state = scramble(crew.plan.seed, 0);
    false_start(&crew);
    creator = assemble(&crew);
    check_progress(&crew, true);
    count_kill(&crew, creator);
    totals->creator_kills++;

    for (uint64_t goal = between(&crew.random, MOST_KILLS_A_ROUND / 5, MOST_KILLS_A_ROUND);
         kills < goal && kills < most_kills && crew.ledger->last_id < MAX_FRAMES / 2;) {
        kills += strike(&crew);
        if (one_in(&crew.random, BLOWS_BETWEEN_CHECKS))
            check_progress(&crew, false);
    }

    end_stream(&crew);
    await_exit(spawn(run_audit, &crew), false, "the audit");
    end_all(&crew, one_in(&crew.random, 4));
    await_exit(spawn(reuse_name, NULL), false, "a new ring of the same name");
    check_no_files(getenv("GPURING_DIR"));
    munmap(crew.ledger, sizeof(*crew.ledger));
    totals->rounds++;
    return kills;
}

void run_rounds(uint64_t job, uint64_t kills)
{
    for (uint64_t round = 0; kills > 0; round++)
        kills -= run_round(job, round, kills);
}
