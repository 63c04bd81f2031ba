/* == The mixes of members that are checked ==
 *
 * The environment picks the scenario and the bug, so that one compiled verifier serves for all. */

c_decl {
    \#include <stdlib.h>
}

#define JOINED true
#define LATE false

hidden short last, its_cursor, members;

inline add_member(entry, role, joined)
{
    members = members | bit(last);
    publishing = (role == PRODUCER -> publishing | bit(last) : publishing);
    if
    :: joined ->
        member_state[entry] = occupant(last, LIVE);
        cursor_of[entry] = its_cursor;
        producers = (role == PRODUCER -> producers | bit(entry) : producers);
        nonblocking = (is_nonblocking(role) -> nonblocking | bit(entry) : nonblocking);
        blocking = (is_nonblocking(role) || role == PRODUCER -> blocking : blocking | bit(entry))
    :: else
    fi
}

inline add_producer(entry, frames, joined, cancels)
{
    last = run producer(entry, frames, joined, cancels);
    its_cursor = entry;
    add_member(entry, PRODUCER, joined)
}

inline add_consumer(entry, role, joined, early, leaves)
{
    its_cursor = (role == STAGE -> STAGE_CURSOR : (role == WORKER -> GROUP_CURSOR : entry));
    last = run consumer(entry, role, its_cursor, joined, early, leaves);
    add_member(entry, role, joined)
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

inline add_reader(entry, role)
{
    add_consumer(entry, role, JOINED, false, false)
}

init
{
    atomic {
        c_code { scenario = atoi(getenv("SCENARIO")); bug = atoi(getenv("BUG")); };
        if
        :: scenario == 1 -> /* a lossless reader goes round the ring, past a cancelled frame */
            slots = 2;
            add_producer(0, 3, JOINED, true);
            add_reader(1, LOSSLESS)
        :: scenario == 2 -> /* two producers race for one slot */
            slots = 1;
            add_producer(0, 2, JOINED, false);
            add_producer(1, 1, JOINED, false);
            add_reader(2, LOSSLESS)
        :: scenario == 3 -> /* two producers race for the log, and one is stopped */
            slots = 2;
            add_producer(0, 1, JOINED, false);
            add_reader(1, LOSSLESS);
            add_producer(2, 1, JOINED, false);
            stop(2)
        :: scenario == 4 -> /* a lossy reader is lapped */
            slots = 2;
            add_producer(0, 4, JOINED, false);
            add_reader(1, LOSSY)
        :: scenario == 5 -> /* a latest reader is stopped */
            slots = 3;
            add_producer(0, 4, JOINED, false);
            add_reader(1, LATEST);
            stop(1)
        :: scenario == 6 -> /* two workers race for each frame */
            slots = 1;
            add_producer(0, 2, JOINED, false);
            add_reader(1, WORKER);
            add_reader(2, WORKER)
        :: scenario == 7 -> /* workers join and leave, so that the group may never be empty */
            slots = 1;
            add_producer(0, 2, JOINED, false);
            add_consumer(1, WORKER, JOINED, false, true);
            add_consumer(2, WORKER, LATE, false, true);
            add_consumer(1, WORKER, LATE, false, false)
        :: scenario == 8 -> /* two members of a stage race for a frame */
            slots = 1;
            stages = 1;
            add_producer(0, 1, JOINED, false);
            add_reader(1, STAGE);
            add_reader(2, STAGE)
        :: scenario == 9 -> /* a stage is killed before an early reader, and is replaced */
            slots = 1;
            stages = 1;
            add_producer(0, 1, JOINED, false);
            add_consumer(1, LOSSLESS, JOINED, true, false);
            add_reader(2, STAGE);
            kill(2);
            add_consumer(2, STAGE, LATE, false, false)
        :: scenario == 10 -> /* a producer is killed beside another, before an early reader */
            slots = 1;
            add_producer(0, 1, JOINED, false);
            add_consumer(1, LOSSLESS, JOINED, true, false);
            add_producer(2, 1, JOINED, false);
            kill(2)
        :: scenario == 11 -> /* a killed producer's entry is refilled while a survivor lags */
            slots = 1;
            add_reader(1, LOSSLESS);
            add_producer(0, 1, JOINED, false);
            kill_before_two_survivors(0);
            add_producer(0, 1, LATE, false)
        :: scenario == 12 -> /* a reader is killed, perhaps as it joins, and is replaced */
            slots = 1;
            add_producer(0, 2, JOINED, false);
            add_consumer(1, LOSSLESS, LATE, false, false);
            kill(1);
            add_consumer(1, LOSSLESS, LATE, false, false)
        fi;
        run gpu();
        run scheduler()
    };

    /* Nothing can move any more. */
    timeout -> assert(finished == members)
}
