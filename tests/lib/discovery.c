/* Finding one another in any order, and never making two rings of one name. */
#include "harness/harness.h"

/* Meeting is the same for both kinds of memory, and a real GPU would blur the races. */
#define QUICK_MEMORY SCALED(memory_kind(), GPURING_MEMORY_HOST)

/* A ring's count of dropped frames tells it from any other. */
static ACTION(create_and_sign)
{
    create(.memory = QUICK_MEMORY);
    OK(gpuring_producer_drop(producer()));
}

static ACTION(expect_signatures)
{
    ck_assert_uint_eq(ring_status().dropped, n);
}

TEST(consumers_may_start_first, ANYWHERE)
{
    struct peer *readers[2];

    FAILS(try_open(0), -ENOENT, RING);
    FAILS(try_open(MOMENT), -ETIMEDOUT, RING);
    for (int i = 0; i < COUNT(readers); i++)
        readers[i] = start(hire(), join_as_consumer, 0);
    ck_assert(!finished(readers[0], 3 * MOMENT));
    create();
    for (int i = 0; i < COUNT(readers); i++)
        start(finish(readers[i]), drain_all, 20);
    OK(try_producer());
    send_and_end(20);
}

TEST(eight_racing_creators_make_one_ring, ANYWHERE)
{
    struct peer *racers[8];

    for (int i = 0; i < COUNT(racers); i++)
        racers[i] = in(spawn(), leave_ring, 0);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < COUNT(racers); i++)
            start(racers[i], create_and_sign, 0);
        for (int i = 0; i < COUNT(racers); i++)
            finish(racers[i]);
        for (int i = 0; i < COUNT(racers); i++)
            in(racers[i], expect_signatures, COUNT(racers));
        for (int i = 0; i < COUNT(racers); i++)
            start(racers[i], leave_ring, 0);
        for (int i = 0; i < COUNT(racers); i++)
            finish(racers[i]);
        ck_assert_int_eq(files_left(), 0);
    }
}

TEST(joining_against_the_last_leave_gives_one_ring, ANYWHERE)
{
    struct peer *leaver = spawn(), *joiner = spawn();
    uint64_t seed = 6;

    for (int round = 0; round < 300; round++) {
        in(leaver, create_and_sign, 0);
        start(joiner, create_and_sign, 0);
        nap(random_below(&seed, 200000));
        start(leaver, leave_ring, 0);
        create_and_sign(0);
        finish(leaver);
        finish(joiner);
        in(joiner, expect_signatures, ring_status().dropped);
        ck_assert_uint_eq(ring_status().producers, 2);
        in(joiner, leave_ring, 0);
        leave_all();
    }
}

static ACTION(replace_with_slots)
{
    create(.memory = QUICK_MEMORY, .slots = n, .flags = GPURING_REPLACE);
}

static ACTION(count_if_current)
{
    board->word[0] += !ring_status().replaced;
}

TEST(of_racing_replacers_one_keeps_the_name, ANYWHERE)
{
    struct peer *racers[4];

    for (int i = 0; i < COUNT(racers); i++)
        racers[i] = spawn();
    for (int round = 0; round < 30; round++) {
        board->word[0] = 0;
        for (int i = 0; i < COUNT(racers); i++)
            start(racers[i], replace_with_slots, 1 + i);
        for (int i = 0; i < COUNT(racers); i++)
            finish(racers[i]);
        for (int i = 0; i < COUNT(racers); i++)
            in(racers[i], count_if_current, 0);
        ck_assert_int_eq(board->word[0], 1);
        for (int i = 0; i < COUNT(racers); i++)
            in(racers[i], leave_ring, 0);
    }
}

TEST(a_name_works_at_once_after_everyone_was_killed, ANYWHERE)
{
    int files = 0;

    for (int round = 0; round < 20; round++) {
        kill_peer(in(in(spawn(), create_and_sign, 0), expect_signatures, 1));
        files = round ? files : files_left();
        ck_assert_int_le(files_left(), files);
    }
    FAILS(try_open(0), -ENOENT);
    create();
    leave_all();
    ck_assert_int_eq(files_left(), 0);
}

TEST(silence_is_a_timeout_and_never_a_new_ring, ANYWHERE)
{
    struct peer *only = in(spawn(), create_and_sign, 0);

    stop_peer(only);
    FAILS(try_open(0), -ETIMEDOUT, "stopped");
    FAILS(try_create(.memory = QUICK_MEMORY, .timeout_ns = MOMENT, .flags = GPURING_REPLACE),
          -ETIMEDOUT, "stopped");
    continue_peer(only);
    create_and_sign(0);
    expect_signatures(2);
}

TEST(a_ring_whose_files_are_deleted_streams_on_and_is_found_again, ANYWHERE)
{
    struct peer *camera;
    struct gpuring *first;

    create(.slots = 3);
    first = me.ring;
    OK(try_consumer());
    camera = start(producer_peer(), send_forever, 0);
    for (int round = 0; round < 5; round++) {
        remove_contents(ring_directory());
        expect(me.consumer, 10 * round, 10);
        attach(.flags = GPURING_NO_CUDA);
        ck_assert_uint_eq(ring_status().consumers, 1);
        leave(me.ring);
        me.ring = first;
    }
    remove_contents(ring_directory());
    kill_peer(camera);
    ck_assert_int_eq(drain(me.consumer).ending, -EOWNERDEAD);
}

static bool is_told_or_shares_a_ring_with(struct peer *other)
{
    board->word[0] = 0;
    in(other, count_if_current, 0);
    count_if_current(0);
    return board->word[0] == 1 || (board->word[0] == 2 && ring_status().dropped == 2);
}

TEST_EACH(creating_over_deleted_files_never_leaves_two_silent_rings, ANYWHERE, 2)
{
    struct peer *old = spawn();
    bool stopped = _i;

    for (int round = 0; round < 6; round++) {
        in(old, create_and_sign, 0);
        if (stopped)
            stop_peer(old);
        remove_contents(ring_directory());
        create_and_sign(0);
        continue_peer(old);
        EVENTUALLY(is_told_or_shares_a_ring_with(old));
        attach();
        ck_assert_uint_eq(ring_status().replaced, 0);
        in(old, leave_ring, 0);
        leave_all();
    }
}
