/* Narrow windows that chance seldom hits, held open by halting a member inside them. */
#include "harness/halting.h"

static bool kill_a_publisher(long nth, long role)
{
    struct peer *victim = in(spawn(), arm, nth);

    (void)role;
    create(.slots = 1);
    OK(try_consumer(.flags = GPURING_EARLY));
    send_frames(producer(), 1);
    expect(me.consumer, 0, 1);

    in(in(victim, join_as_producer, 0), stall_stream, WRITING);
    start(victim, send_n, 1);
    if (!await_halt(victim))
        return false;
    kill_peer(victim);
    EVENTUALLY(members() == 2);
    OK(gpuring_consumer_verify(me.consumer, 0));
    return true;
}

TEST(a_crash_in_publishing_casts_no_doubt_on_the_slots_last_frame, NEEDS_CUDA)
{
    long publishing = BIT(PUBLISH_NUMBERED) | BIT(PUBLISH_READABLE);

    insist_on(publishing, play(kill_a_publisher, 0, publishing, KILLED));
}

static ACTION(find_no_frame)
{
    FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
}

static void send_finished_frames(long count)
{
    send_frames(me.producer, count);
    KIT(kit_stream_sync(kit(), stream(WRITING)));
}

TEST(a_lossy_reader_that_loses_a_race_keeps_its_hold, NEEDS_CUDA)
{
    struct peer *reader;

    create(.slots = 4);
    reader = consumer_peer(.role = GPURING_LOSSY, .max_holds = 1);
    OK(try_producer());
    send_finished_frames(2);
    in(reader, expect_n, 1); /* its only hold has now drained, on another slot than the next */

    board->word[WATCHED] = BIT(ACQUIRE_CHOSEN);
    start(in(reader, arm, 1), find_no_frame, 0);
    EVENTUALLY(has_halted(reader));

    /* The frame that it chose is overwritten, and the one after that is unfinished. */
    stall(SPARE);
    fill(reserve(me.producer), SPARE);
    OK(gpuring_publish(me.frame, stream(SPARE)));
    for (int i = 0; i < 3; i++)
        send_finished_frames(1);
    continue_peer(reader);
    finish(reader);

    unstall(SPARE);
    in(reader, expect_n, 4);
}

static struct peer *rival;

static ACTION(let_the_rival_create)
{
    in(rival, create_host_ring, getegid() + (getegid() == 0));
}

TEST(a_private_creator_never_joins_a_ring_that_a_racer_has_shared, ANYWHERE)
{
    rival = spawn();
    interject(STEP_FIND_DIRECTORY_OPEN, let_the_rival_create);
    FAILS(try_create(.memory = GPURING_MEMORY_HOST), -EEXIST, "Unix group");
}

#define TIME_TO_ANSWER (10 * MOMENT)

/* As does anyone who opens or closes the ring, this removes its directory if that is empty. */
static ACTION(list_rings)
{
    OK(try_count_rings());
}

static ACTION(allocate_slowly)
{
    nap(TIME_TO_ANSWER);
    interject(STEP_FIND_DIRECTORY_OPEN, list_rings);
}

TEST(a_slow_allocation_does_not_make_a_replacer_give_up, ANYWHERE)
{
    in(spawn(), create_host_ring, 0);
    interject(STEP_CREATE_ALLOCATED, allocate_slowly);
    create(.slots = 2, .flags = GPURING_REPLACE, .timeout_ns = TIME_TO_ANSWER);
}

/* == Replacing == */

static int interrupted;

static ACTION(interrupt)
{
    interrupted = 1;
}

/* Before the old ring is told, it runs on. Afterwards, the new one is finished. */
TEST_EACH(an_interrupted_replacement_leaves_a_ring, ANYWHERE, 2)
{
    struct gpuring *old;

    create();
    old = me.ring;
    interrupted = 0;
    interject(_i ? STEP_REPLACE_MARKED : STEP_CREATE_ALLOCATED, interrupt);
    ck_assert_int_eq(try_create(.slots = 3, .flags = GPURING_REPLACE, .interrupt = &interrupted),
                     _i ? 0 : -ECANCELED);
    attach();
    ck_assert_uint_eq(ring_memory().slots, _i ? 3 : 10);
    me.ring = old;
    ck_assert_uint_eq(ring_status().replaced, _i);
}

static struct peer *replacer;

static ACTION(take_the_name)
{
    create(.slots = 3, .flags = GPURING_REPLACE);
}

static ACTION(have_it_replaced)
{
    in(replacer, take_the_name, 0);
}

TEST(a_newcomer_that_the_old_ring_never_heard_of_joins_the_new_one, ANYWHERE)
{
    replacer = in(hire(), create_slots, 5);
    interject(STEP_FIND_LOCKED, have_it_replaced);
    attach();
    ck_assert_uint_eq(ring_memory().slots, 3);
}

TEST(a_stopped_newcomer_fails_a_replacement_before_it_has_done_harm, NEEDS_QUICK_STARTS)
{
    struct peer *newcomer;

    create();
    board->word[WATCHED] = BIT(FIND_LISTENING);
    newcomer = start(in(spawn(), arm, 1), attach_only, 0);
    ck_assert(await_halt(newcomer));
    FAILS(try_create(.slots = 3, .flags = GPURING_REPLACE, .timeout_ns = MOMENT), -ETIMEDOUT,
          "stopped");
    ck_assert_uint_eq(ring_status().replaced, 0);
    continue_peer(newcomer);
    finish(newcomer);
}

/* == Durable groups == */

static ACTION(join_durably)
{
    OK(try_consumer(.role = GPURING_WORKER, .group = "g", .flags = GPURING_DURABLE));
}

static bool halt_a_durable_worker(long nth, long unused)
{
    struct peer *victim;

    (void)unused;
    create(.slots = 4);
    victim = in(in(spawn(), attach_only, 0), arm, nth);
    if (!await_halt(start(victim, join_durably, 0)))
        return false;
    join_durably(0);
    if (board->word[FATE] == KILLED) {
        kill_peer(victim);
    } else {
        continue_peer(victim);
        in(finish(victim), leave_ring, 0);
    }
    leave(me.consumer);
    EVENTUALLY(members() == 1);
    send_frames(producer(), 3);
    join_durably(0);
    expect(me.consumer, 0, 3);
    return true;
}

TEST_EACH(a_group_has_one_durable_entry_wherever_a_worker_halts, NEEDS_QUICK_STARTS, FATES)
{
    long joining =
        BIT(JOIN_ENTRY_TAKEN) | BIT(JOIN_COUNTED) | BIT(JOIN_LIVE) | BIT(JOIN_MADE_DURABLE);

    insist_on(joining, play(halt_a_durable_worker, 0, joining, _i));
}
