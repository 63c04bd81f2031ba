/* == The mixes of members that are checked ==
 *
 * The environment picks the scenario and the bug, so that one compiled verifier serves for all. */

c_decl {
    \#include <stdlib.h>
}

hidden short last, its_cursor, members;

inline add_member(entry, role, traits)
{
    members = members | bit(last);
    publishing = (role == PRODUCER -> publishing | bit(last) : publishing);
    producer_entries = (role == PRODUCER -> producer_entries | bit(entry) : producer_entries);
    stage_entries = (role == STAGE -> stage_entries | bit(entry) : stage_entries);
    if
    :: !has(LATE) ->
        if
        :: role == PRODUCER && has_endings -> runs++; run_of[entry] = runs
        :: else
        fi;
        member_state[entry] = occupant(last, LIVE);
        cursor_of[entry] = its_cursor;
        producers = (role == PRODUCER -> producers | bit(entry) : producers);
        nonblocking = (is_nonblocking(role) -> nonblocking | bit(entry) : nonblocking);
        blocking = (is_nonblocking(role) || role == PRODUCER -> blocking : blocking | bit(entry))
    :: else
    fi
}

inline add_producer(entry, frames, traits)
{
    last = run producer(entry, frames, traits);
    its_cursor = entry;
    has_live_source = has_live_source || has(CANNOT_WAIT);
    add_member(entry, PRODUCER, traits)
}

inline add_consumer(entry, role, traits)
{
    its_cursor = (role == STAGE -> STAGE_CURSOR : (role == WORKER -> GROUP_CURSOR : entry));
    last = run consumer(entry, role, its_cursor, traits);
    add_member(entry, role, traits)
}

inline add_finder(entry, tries, traits)
{
    run borrower(entry);
    last = run finder(entry, 0, tries);
    its_cursor = entry;
    add_member(entry, LOSSY, traits)
}

/* These befall the member that was added last. */
inline kill(entry)
{
    run fate(last, entry, true);
    run survivor(last, entry)
}

inline kill_before_two_survivors(entry)
{
    kill(entry);
    run survivor(last, entry)
}

inline stop(entry)
{
    run fate(last, entry, false)
}

inline add_durable_entry()
{
    has_durable_group = true;
    member_state[DURABLE_ENTRY] = DURABLE;
    cursor_of[DURABLE_ENTRY] = GROUP_CURSOR;
    blocking = blocking | bit(DURABLE_ENTRY)
}

inline add_replacer()
{
    has_replacer = true;
    run gr_mark_replaced()
}

init
{
    atomic {
        c_code { scenario = atoi(getenv("SCENARIO")); bug = atoi(getenv("BUG")); };
        if
        :: scenario == 1 -> /* a lossless reader goes round the ring, past a cancelled frame */
            slots = 2;
            add_producer(0, 3, CANCELS);
            add_consumer(1, LOSSLESS, 0)
        :: scenario == 2 -> /* two producers race for one slot */
            slots = 1;
            add_producer(0, 2, 0);
            add_producer(1, 1, 0);
            add_consumer(2, LOSSLESS, 0)
        :: scenario == 3 -> /* two producers race for the log, and one is stopped */
            slots = 2;
            add_producer(0, 1, 0);
            add_consumer(1, LOSSLESS, 0);
            add_producer(2, 1, 0);
            stop(2)
        :: scenario == 4 -> /* a lossy reader is lapped */
            slots = 2;
            add_producer(0, 4, 0);
            add_consumer(1, LOSSY, 0)
        :: scenario == 5 -> /* a latest reader is stopped */
            slots = 3;
            add_producer(0, 4, 0);
            add_consumer(1, LATEST, 0);
            stop(1)
        :: scenario == 6 -> /* two workers race for each frame */
            slots = 1;
            add_producer(0, 2, 0);
            add_consumer(1, WORKER, 0);
            add_consumer(2, WORKER, 0)
        :: scenario == 7 -> /* workers join and leave, so that the group may never be empty */
            slots = 1;
            add_producer(0, 2, 0);
            add_consumer(1, WORKER, LEAVES);
            add_consumer(2, WORKER, LATE | LEAVES);
            add_consumer(1, WORKER, LATE)
        :: scenario == 8 -> /* two members of a stage race for a frame */
            slots = 1;
            stages = 1;
            add_producer(0, 1, 0);
            add_consumer(1, STAGE, 0);
            add_consumer(2, STAGE, 0)
        :: scenario == 9 -> /* a stage is killed before an early reader, and is replaced */
            slots = 1;
            stages = 1;
            add_producer(0, 1, 0);
            add_consumer(1, LOSSLESS, EARLY);
            add_consumer(2, STAGE, 0);
            kill(2);
            add_consumer(2, STAGE, LATE)
        :: scenario == 10 -> /* a producer is killed beside another, before an early reader */
            slots = 1;
            add_producer(0, 1, 0);
            add_consumer(1, LOSSLESS, EARLY);
            add_producer(2, 1, 0);
            kill(2)
        :: scenario == 11 -> /* a killed producer's entry is refilled while a survivor lags */
            slots = 1;
            add_consumer(1, LOSSLESS, 0);
            add_producer(0, 1, 0);
            kill_before_two_survivors(0);
            add_producer(0, 1, LATE)
        :: scenario == 12 -> /* a reader is killed, perhaps as it joins, and is replaced */
            slots = 1;
            add_producer(0, 2, 0);
            add_consumer(1, LOSSLESS, LATE);
            kill(1);
            add_consumer(1, LOSSLESS, LATE)
        :: scenario == 13 -> /* a producer leaves as the next one joins */
            slots = 2;
            has_endings = true;
            add_producer(0, 0, 0);
            add_producer(1, 1, LATE);
            add_consumer(2, LOSSLESS, 0)
        :: scenario == 14 -> /* a producer fails, and the next one ends cleanly */
            slots = 1;
            has_endings = true;
            add_producer(0, 1, FAILS);
            add_producer(0, 1, LATE);
            add_consumer(1, LOSSLESS, 0)
        :: scenario == 15 -> /* a producer is killed, perhaps as it leaves, and two survivors race */
            slots = 1;
            has_endings = true;
            add_consumer(1, LOSSLESS, 0);
            add_producer(0, 1, 0);
            kill_before_two_survivors(0)
        :: scenario == 16 -> /* a reader counts a failing producer that is killed, and its successor */
            slots = 1;
            has_endings = true;
            add_consumer(1, LOSSLESS, COUNTS);
            add_producer(0, 0, FAILS);
            kill(0);
            add_producer(0, 0, LATE | FAILS)
        :: scenario == 17 -> /* a worker makes its group durable and leaves, as another joins */
            slots = 1;
            has_durable_group = true;
            add_producer(0, 1, 0);
            add_consumer(1, WORKER, MAKES_DURABLE | LEAVES);
            add_consumer(2, WORKER, LATE)
        :: scenario == 18 -> /* a durable group's only worker is killed, and is replaced */
            slots = 1;
            add_durable_entry();
            add_producer(0, 2, 0);
            add_consumer(1, WORKER, MAY_LEAVE);
            kill(1);
            add_consumer(1, WORKER, LATE | MAKES_DURABLE)
        :: scenario == 19 -> /* a durable group is removed while a worker comes and goes */
            slots = 1;
            add_durable_entry();
            add_producer(0, 2, 0);
            add_consumer(1, WORKER, LATE | MAY_LEAVE);
            run gr_group_remove()
        :: scenario == 20 -> /* the ring is replaced under a producer and a follower */
            slots = 2;
            has_endings = true;
            add_producer(0, 2, 0);
            add_consumer(1, LOSSLESS, FOLLOWS);
            add_replacer()
        :: scenario == 21 -> /* the ring is replaced, and a follower is behind a stage that leaves */
            slots = 1;
            stages = 1;
            add_producer(0, 1, 0);
            add_consumer(1, STAGE, MAY_LEAVE);
            add_consumer(2, LOSSLESS, FOLLOWS);
            add_replacer()
        :: scenario == 22 -> /* a follower comes to a ring that is already turning */
            slots = 2;
            add_producer(0, 3, 0);
            add_consumer(1, LOSSLESS, LATE | FROM_OLDEST)
        :: scenario == 23 -> /* a worker is stopped while its fellow is on standby */
            slots = 2;
            has_standby = true;
            has_timers = true;
            add_producer(0, 1, 0);
            add_consumer(1, WORKER, 0);
            stop(1);
            add_consumer(2, WORKER, 0)
        :: scenario == 24 -> /* with nobody stopped, a worker on standby needs no timer */
            slots = 2;
            has_standby = true;
            add_producer(0, 2, 0);
            add_consumer(1, WORKER, STALLS);
            add_consumer(2, WORKER, 0)
        :: scenario == 25 -> /* a producer fails as the next one joins, which ends cleanly */
            slots = 1;
            has_endings = true;
            add_producer(0, 0, FAILS);
            add_producer(1, 0, LATE);
            add_consumer(2, LOSSLESS, 0)
        :: scenario == 26 -> /* a live producer laps a lossless reader */
            slots = 2;
            add_producer(0, 3, CANNOT_WAIT);
            add_consumer(1, LOSSLESS, 0)
        :: scenario == 27 -> /* a live producer goes on past a worker that stalls */
            slots = 2;
            add_producer(0, 4, CANNOT_WAIT);
            add_consumer(1, WORKER, STALLS)
        :: scenario == 28 -> /* a live producer waits for a stage */
            slots = 2;
            stages = 1;
            add_producer(0, 3, CANNOT_WAIT);
            add_consumer(1, STAGE, 0)
        :: scenario == 29 -> /* a producer comes round to a frame that is being found */
            slots = 2;
            add_producer(0, 3, 0);
            add_finder(1, 2, 0)
        :: scenario == 30 -> /* a reader is stopped as it finds, and the producer goes on */
            slots = 3;
            add_producer(0, 4, 0);
            add_finder(1, 1, 0);
            stop(1)
        fi;
        run gpu();
        run scheduler()
    };

    /* Nothing can move any more. */
    timeout -> assert(finished == members)
}
