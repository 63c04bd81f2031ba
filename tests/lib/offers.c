/* A producer halts while it offers a frame to a reader whose stream is waiting. */
#include "harness/driving.h"
#include "harness/halting.h"

#define STEPS 2
#define LATER_FRAMES 40

static ACTION(send_until_told)
{
    while (!board->taken[0]) {
        nap(5 * MS);
        send_frames(me.producer, 1);
    }
    leave(me.producer);
}

static ACTION(drive_to_an_ending)
{
    attach();
    OK(try_consumer());
    OK(try_drive());
    board->word[READY] = 1;
    while (try_driven(PATIENCE) == 0)
        ck_assert_uint_eq(release_driven() + 1, driven.received + consumer_info(me.consumer).lost);
    ck_assert_uint_ge(driven.received, LATER_FRAMES);
    end_drive();
}

static bool halt_an_offer(long nth, long unused)
{
    (void)unused;
    if (nth > STEPS)
        return false;
    create(.slots = 4);
    struct peer *reader = start(spawn(), drive_to_an_ending, 0);
    struct peer *victim = in(in(spawn(), join_as_producer, 0), arm, nth);
    OK(try_producer());
    EVENTUALLY(board->word[READY]);
    ck_assert(await_halt(start(victim, send_until_told, 0)));
    board->taken[0] = 1;
    if (board->word[FATE] == KILLED)
        kill_peer(victim);
    /* A late ring must not confuse the runs that come after it. */
    for (int i = 0; i < LATER_FRAMES; i++) {
        if (i == LATER_FRAMES / 2 && board->word[FATE] == STOPPED)
            continue_peer(victim);
        nap(MS);
        send_frames(me.producer, 1);
    }
    leave(me.producer);
    finish(reader);
    return true;
}

TEST_EACH(a_halted_offer_holds_no_graph_up, NEEDS_TEST_DRIVER, FATES)
{
    insist_on(OFFERING, play(halt_an_offer, 0, OFFERING, _i));
}
