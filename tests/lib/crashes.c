/* A victim halts at one step of the protocol, and is then killed or left stopped. Each scenario
 * is played again for every step that the victim takes in it. */
#include "harness/halting.h"

#define SLOTS 8

/* == Creating and replacing == */

static ACTION(create_and_sign)
{
    create(.slots = SLOTS, .flags = GPURING_REPLACE);
    disarm();
    OK(gpuring_producer_drop(producer()));
}

static bool halt_a_creator(long nth, long replacing)
{
    struct peer *victim = in(spawn(), arm, nth);
    char named_shm[100] = "";
    const char *path;
    int result;

    if (replacing)
        create(.slots = 1);
    start(victim, create_and_sign, 0);
    if (!await_halt(victim))
        return false;

    if (board->word[FATE] == KILLED) {
        if (find_descriptor(victim->pid, "/dev/shm/", &path) >= 0)
            snprintf(named_shm, sizeof(named_shm), "%s", path);
        kill_peer(victim);
        create_and_sign(0);
        ck_assert_uint_eq(ring_status().dropped, 1);
        ck_assert_msg(access(named_shm, F_OK) != 0, "%s was left behind", named_shm);
        leave_all();
        ck_assert_int_eq(files_left(), 0);
        return true;
    }
    result = try_create(.slots = SLOTS, .flags = GPURING_REPLACE, .timeout_ns = MOMENT);
    if (result)
        FAILS(result, -ETIMEDOUT);
    continue_peer(victim);
    finish(victim);
    if (result)
        create(.slots = SLOTS);
    ck_assert_uint_eq(ring_status().dropped, 1);
    ck_assert_uint_eq(ring_status().replaced, 0);
    return true;
}

TEST_EACH(a_halted_creator_leaves_one_ring_or_nothing, NEEDS_QUICK_STARTS, FATES)
{
    insist_on(CREATING, play(halt_a_creator, false, EVERY_STEP, _i));
    insist_on(BIT(REPLACE_MARKED), play(halt_a_creator, true, EVERY_STEP, _i));
}

static ACTION(follow_until_told)
{
    board->word[READY] = try_acquire(me.consumer, PATIENCE);
}

static bool halt_a_replacer(long nth, long unused)
{
    struct peer *victim = in(spawn(), arm, nth);

    (void)unused;
    create(.slots = 1);
    struct peer *follower = start(consumer_peer(.flags = GPURING_FOLLOW), follow_until_told, 0);
    nap(10 * MOMENT); /* until it sleeps, and its service has nothing left to check */
    start(victim, create_and_sign, 0);
    bool halted = await_halt(victim);
    kill_peer(victim);
    finish(follower);
    ck_assert_int_eq(board->word[READY], halted ? -EOWNERDEAD : -ESTALE);
    return halted;
}

TEST(a_sleeping_follower_hears_of_a_replacer_that_died_half_way, NEEDS_QUICK_STARTS)
{
    insist_on(BIT(REPLACE_MARKED), play(halt_a_replacer, 0, BIT(REPLACE_MARKED), KILLED));
}

/* == Streaming ==
 *
 * The victim joins a company: a producer, a stage, a lossless reader and a worker. */

static struct gpuring_consumer *company[GPURING_PRODUCER];
static uint64_t next, received;

static ACTION(form_company)
{
    create(.slots = SLOTS, .stages = 1, .slot_size = 1000);
    company[GPURING_STAGE] = consumer(.role = GPURING_STAGE);
    company[GPURING_LOSSLESS] = consumer();
    company[GPURING_WORKER] = consumer(.role = GPURING_WORKER, .group = "group");
    OK(try_producer());
    next = received = 0;
}

static void finish_frame(long role, struct gpuring_frame *frame)
{
    ck_assert_uint_lt(frame->sequence, MAX_FRAMES);
    if (role == GPURING_WORKER)
        ck_assert_uint_eq(board->taken[frame->sequence]++, 0);
    ck_assert_uint_eq(frame->metadata_used, role != GPURING_STAGE);
    if (role == GPURING_STAGE)
        pass_on(frame);
    else
        release(frame);
}

/* Each of the company takes one turn without waiting, but leaves one role's frames to others. */
static void take_turns(long resting)
{
    if (resting != GPURING_PRODUCER && try_reserve(me.producer, 0) == 0)
        publish(me.frame);
    for (long role = GPURING_STAGE; role >= 0; role--) {
        if (!company[role] || (role == resting && role != GPURING_LOSSLESS))
            continue;
        KIT(kit_stream_sync(kit(), stream(WRITING)));
        if (try_acquire(company[role], 0) != 0)
            continue;
        if (role == GPURING_LOSSLESS) {
            ck_assert_uint_eq(me.frame->sequence, next + me.frame->lost);
            next = me.frame->sequence + 1;
            received++;
        }
        finish_frame(role, me.frame);
    }
    settle();
}

static ACTION(flow_for_laps)
{
    uint64_t goal = received + n * SLOTS, since = kit_now_ns();

    while (received < goal) {
        take_turns(-1);
        ck_assert_msg(kit_now_ns() - since < PATIENCE, "the company is stuck: %s", gpuring_error());
    }
}

static bool is_drained(void)
{
    uint64_t head = ring_status().published;

    take_turns(GPURING_PRODUCER);
    return next == head && consumer_info(company[GPURING_WORKER]).next == head;
}

/* Every entry and slot has returned, and every frame is accounted for. */
static ACTION(confirm_recovery)
{
    struct gpuring_member_info counts;
    uint64_t untaken = 0;

    EVENTUALLY(members() == 4);
    flow_for_laps(2);
    EVENTUALLY(is_drained());
    counts = consumer_info(company[GPURING_LOSSLESS]);
    ck_assert_uint_eq(counts.received, received);
    ck_assert_uint_eq(counts.received + counts.lost, ring_status().published);

    /* A frame that the victim had begun to release is both taken and lost. */
    for (uint64_t frame = 0; frame < next; frame++)
        untaken += !board->taken[frame];
    counts = consumer_info(company[GPURING_WORKER]);
    ck_assert_uint_eq(counts.skipped, 0);
    ck_assert(counts.lost == untaken || counts.lost == untaken + 1);

    for (int i = 0; i < SLOTS; i++) {
        OK(try_reserve(me.producer, 0));
        publish(me.frame);
    }
    flow_for_laps(1);
}

static ACTION(live_a_life)
{
    attach();
    if (n == GPURING_PRODUCER) {
        OK(try_producer(.spin_ns = GPURING_NO_SPIN));
        FAILS(gpuring_producer_wait_consumers(me.producer, 9, 5 * MS), -ETIMEDOUT);
        board->word[READY] = true;
        fill(reserve(me.producer), WRITING);
        OK(gpuring_cancel(me.frame, stream(WRITING)));
        send_frames(me.producer, 2);
    } else {
        OK(try_consumer(.role = n, .group = n == GPURING_WORKER ? "group" : NULL,
                        .spin_ns = GPURING_NO_SPIN));
        FAILS(try_acquire(me.consumer, 5 * MS), -ETIMEDOUT);
        board->word[READY] = true;
        for (int i = 0; i < 2; i++)
            finish_frame(n, acquire(me.consumer));
    }
    leave_all();
    disarm();
}

/* Only a lossless reader or a stage may hold the company up, and then it is named. */
static void go_on_beside(const struct peer *stopped, long role)
{
    if (role != GPURING_LOSSLESS && role != GPURING_STAGE) {
        flow_for_laps(3);
        return;
    }
    for (int i = 0; i < 3 * SLOTS; i++)
        take_turns(-1);
    if (try_reserve(me.producer, 0) == 0)
        publish(me.frame);
    else
        FAILS(try_reserve(me.producer, MS), -ETIMEDOUT,
              role == GPURING_LOSSLESS ? text("%d", stopped->pid) : "");
}

static bool halt_a_member(long nth, long role)
{
    struct peer *victim = in(spawn(), arm, nth);

    form_company(0);
    flow_for_laps(1);
    EVENTUALLY(is_drained());
    start(victim, live_a_life, role);
    while (!has_halted(victim)) {
        if (finished(victim, MS))
            return false;
        if (board->word[READY])
            take_turns(role);
    }
    if (board->word[FATE] == KILLED) {
        kill_peer(victim);
    } else {
        if (board->word[READY] || role == GPURING_PRODUCER)
            go_on_beside(victim, role);
        continue_peer(victim);
        while (!finished(victim, MS))
            if (board->word[READY])
                take_turns(role);
        dismiss(victim);
    }
    confirm_recovery(0);
    return true;
}

TEST_EACH(the_others_go_on_wherever_a_member_halts, NEEDS_QUICK_STARTS, FATES)
{
    long reached = 0;

    for (long role = 0; role <= GPURING_PRODUCER; role++) {
        printf("  role %ld\n", role);
        /* How often it sleeps varies, which would shift the count of the other steps. */
        reached |= play(halt_a_member, role, EVERY_STEP & ~BIT(SLEEP_ANNOUNCED), _i);
        reached |= play(halt_a_member, role, BIT(SLEEP_ANNOUNCED), _i);
    }
    insist_on(STREAMING, reached);
}

/* A real GPU has time only for the steps at which a writer has work in flight. */
TEST(a_writer_is_killed_with_work_in_flight, NEEDS_CUDA)
{
    long publishing = BIT(PUBLISH_RECORDED) | BIT(PUBLISH_LOGGED);

    insist_on(publishing, play(halt_a_member, GPURING_PRODUCER, publishing, KILLED));
    insist_on(BIT(RELEASE_STAGE_PASSED),
              play(halt_a_member, GPURING_STAGE, BIT(RELEASE_STAGE_PASSED), KILLED));
}

/* == Growing == */

static ACTION(grow_twice)
{
    attach();
    OK(try_producer());
    for (uint64_t size = 10000; size <= 30000; size += 20000)
        send_size(me.producer, size);
    leave_all();
    disarm();
}

/* Until no frame is ready. */
static void read_on(void)
{
    while (try_acquire(me.consumer, MS) == 0) {
        ck_assert_uint_eq(me.frame->sequence, next + me.frame->lost);
        next = me.frame->sequence + 1;
        release(me.frame);
    }
    settle();
}

static bool halt_a_grower(long nth, long unused)
{
    struct peer *victim = in(spawn(), arm, nth);

    (void)unused;
    create(.slots = SLOTS, .flags = GPURING_GROW);
    OK(try_consumer());
    send_frames(producer(), SLOTS);
    next = 0;
    read_on();
    struct peer *idle = in(spawn(), attach_only, 0);
    start(victim, grow_twice, 0);
    while (!has_halted(victim)) {
        if (finished(victim, MS))
            return false;
        read_on();
    }
    if (board->word[FATE] == KILLED)
        kill_peer(victim);
    read_on();
    send_size(me.producer, 25000);
    read_on();
    if (board->word[FATE] == STOPPED) {
        continue_peer(victim);
        while (!finished(victim, MS))
            read_on();
        dismiss(victim);
    }
    EVENTUALLY(members() == 2);
    for (int i = 0; i < SLOTS; i++) {
        EVENTUALLY((read_on(), next + SLOTS / 2 > ring_status().published));
        send_size(me.producer, 1);
    }
    EVENTUALLY((read_on(), next == ring_status().published));
    in(idle, await_generations, 1);
    await_generations(1);
    return true;
}

TEST_EACH(a_halted_grower_blocks_nobody_and_leaves_no_memory, NEEDS_QUICK_STARTS, FATES)
{
    insist_on(GROWING, play(halt_a_grower, 0, GROWING, _i));
}

/* == Clearing up after another == */

static ACTION(see_the_burial)
{
    EVENTUALLY(members() == 4 || board->word[READY]);
    disarm();
}

static ACTION(take_the_dead_ones_place)
{
    EVENTUALLY(members() == 4);
    flow_for_laps(2);
    EVENTUALLY(is_drained());
    send_frames(me.producer, 1);
    acquire(consumer(.role = n));
}

static ACTION(give_that_place_up)
{
    pass_on(me.frame);
    leave(me.consumer);
    confirm_recovery(0);
    ck_assert_uint_eq(consumer_info(company[GPURING_LOSSLESS]).lost, 2);
    ck_assert_uint_eq(consumer_info(company[GPURING_STAGE]).lost, 2);
}

static bool halt_a_survivor(long nth, long role)
{
    struct peer *others = in(spawn(), form_company, 0);
    struct peer *victim = in(in(spawn(), attach_only, 0), arm, nth);
    struct peer *casualty = consumer_peer(.role = role);
    bool halted;

    in(others, send_n, 2);
    in(casualty, hold_n, 2);
    stop_peer(others); /* so that the victim is the first to clear up */
    kill_peer(casualty);
    start(victim, see_the_burial, 0);
    halted = await_halt(victim);
    if (board->word[FATE] == KILLED)
        kill_peer(victim);
    continue_peer(others);

    /* A survivor that wakes up late must not reclaim the entry's next occupant. */
    in(others, take_the_dead_ones_place, role);
    if (board->word[FATE] == STOPPED) {
        board->word[READY] = true;
        continue_peer(victim);
        dismiss(victim);
    }
    in(others, give_that_place_up, 0);
    return halted;
}

TEST_EACH(nothing_depends_on_the_survivor_that_clears_up, NEEDS_QUICK_STARTS, FATES)
{
    insist_on(RECOVERING, play(halt_a_survivor, GPURING_STAGE, RECOVERING, _i));
}
