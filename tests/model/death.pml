/* == death.c == */

bool quiescent;

#define left_unfinished ((writing[slot] & bit(me)) || \
    (writer_of(progress[slot]) == me && verdict_of(progress[slot]) == OPEN))

/* Halts the victim at any step. If it is killed, its GPU work runs on for a while, and then stops
 * wherever it has got to. */
proctype fate(byte victim; byte me; bool kills)
{
    byte slot;

    atomic {
        halted = bit(victim);
        finished = finished | bit(victim);
        publishing = publishing & ~bit(victim);
        killed = kills;
        /* A stopped producer may have logged a frame and not announced it, which harms nobody. */
        listening = (kills -> listening : listening & producers)
    };
    atomic {
        kills;
        do
        :: slot < slots && tenancy[me] >> 3 == victim ->
            doomed = (left_unfinished && !(holders[slot] & EMPTY) -> doomed | bit(sequence[slot]) : doomed);
            writing[slot] = writing[slot] & ~bit(me);
            reading[slot] = reading[slot] & ~bit(me);
            queued[cell(slot, me)] = 0;
            parked[cell(slot, me)] = 0;
            slot++
        :: else -> break
        od;
        slot = 0;
        quiescent = true
    }
}

#define is_published (number < head && logged[number] == slot)

inline lose_frame()
{
    STEP;
    published = (bug == LOOK_AT_LOG_AFTER_TENANCY -> is_published : published);
    lost = (published -> lost | bit(number) : lost);
    assert((lost & ~doomed) == 0);
    STEP; progress[slot] = (progress[slot] == word -> word | LOST : progress[slot])
}

inline settle()
{
    do
    :: slot < slots ->
        STEP; ticket = owed[cell(slot, member)];
        STEP; word = progress[slot];
        STEP; number = sequence[slot];
        STEP; unfinished = writer_of(word) == member &&
            (verdict_of(word) == OPEN || (verdict_of(word) == QUEUED && !is_paid(slot, word)));
        if
        :: unfinished -> STEP; published = is_published
        :: else
        fi;
        STEP;
        if
        :: tenancy[member] != tenant(victim, GONE) && bug != SETTLE_WITHOUT_TENANCY_CHECK -> break
        :: else
        fi;
        if
        :: bug == PAY_BEFORE_LOSING -> gr_ticket_pay(member)
        :: else
        fi;
        if
        :: unfinished -> lose_frame()
        :: else
        fi;
        word = 0; number = 0; unfinished = false; published = false;
        gr_ticket_pay(member);
        ticket = 0;
        slot++
    :: else -> break
    od;
    slot = 0; ticket = 0; word = 0; number = 0; unfinished = false; published = false
}

/* Another member's service thread. */
proctype survivor(byte victim; byte member)
{
    byte slot, ticket, word, number;
    bool unfinished, published;

    atomic {
        /* gr_death_mark() */
        killed;
        if
        :: tenancy[member] >> 3 == victim ->
            tenancy[member] = (state_of(member) == CLEANING -> VACANT : tenant(victim, GONE))
        :: else
        fi;
        wake_all();

        /* gr_death_bury() */
        quiescent || bug == BURY_BEFORE_QUIESCENT;
        if
        :: tenancy[member] == tenant(victim, GONE) -> settle()
        :: else
        fi;
        STEP;
        tenancy[member] = (tenancy[member] == tenant(victim, GONE) -> VACANT : tenancy[member]);
        wake_all()
    }
}
