/* == recovery.c == */

bool quiescent;

#define left_unfinished ((writing[slot] & bit(me)) || \
    (writer_of(progress[slot]) == me && write_state_of(progress[slot]) == OPEN))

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
        if
        :: has_endings && producers & bit(me) && member_state[me] == occupant(victim, LIVE) ->
            crashed_runs = crashed_runs | bit(run_of[me])
        :: else
        fi;
        /* A stopped producer may have logged a frame and not announced it, which harms nobody. */
        listening = (!kills && producers & bit(me) -> listening & producers : listening)
    };
    atomic {
        kills;
        do
        :: slot < slots && member_state[me] >> 3 == victim ->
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
    published = (bug == LOOK_AT_LOG_AFTER_STATE -> is_published : published);
    lost = (published -> lost | bit(number) : lost);
    assert((lost & ~doomed) == 0);
    STEP; progress[slot] = (progress[slot] == word -> word | LOST : progress[slot])
}

inline force_fences()
{
    do
    :: slot < slots ->
        STEP; fence = issued[cell(slot, member)];
        STEP; word = progress[slot];
        STEP; number = sequence[slot];
        STEP; unfinished = writer_of(word) == member &&
            (write_state_of(word) == OPEN || (write_state_of(word) == QUEUED && !is_signalled(slot, word)));
        if
        :: unfinished -> STEP; published = is_published
        :: else
        fi;
        STEP;
        if
        :: member_state[member] != occupant(victim, GONE) && bug != FORCE_WITHOUT_STATE_CHECK -> break
        :: else
        fi;
        if
        :: bug == SIGNAL_BEFORE_LOSING -> gr_fence_signal(member)
        :: else
        fi;
        if
        :: unfinished -> lose_frame()
        :: else
        fi;
        word = 0; number = 0; unfinished = false; published = false;
        gr_fence_signal(member);
        fence = 0;
        slot++
    :: else -> break
    od;
    slot = 0; fence = 0; word = 0; number = 0; unfinished = false; published = false
}

inline gr_recovery_mark_gone()
{
    if
    :: has_endings && member_state[member] >> 3 == victim && bug != GONE_BEFORE_NOTING_CRASH ->
        seen = member_state[member];
        note_crash(member);
        seen = 0;
        STEP
    :: else
    fi;
    if
    :: member_state[member] >> 3 == victim ->
        seen = (bug == GONE_BEFORE_NOTING_CRASH -> member_state[member] : 0);
        member_state[member] = (state_of(member) == CLEANING -> VACANT : occupant(victim, GONE))
    :: else
    fi;
    if
    :: (seen & 7) == LIVE -> STEP; crashed_run = runs
    :: else
    fi;
    seen = 0;
    gr_end_of_stream_record();
    wake_all()
}

/* Another member's service thread. */
proctype survivor(byte victim; byte member)
{
    byte slot, fence, word, number, seen, set, scan, found;
    bool unfinished, published;

    atomic {
        killed;
        gr_recovery_mark_gone();

        /* gr_recovery_reclaim() */
        quiescent || bug == RECLAIM_BEFORE_QUIESCENT;
        if
        :: member_state[member] == occupant(victim, GONE) -> force_fences()
        :: else
        fi;
        STEP;
        member_state[member] = (member_state[member] == occupant(victim, GONE) -> VACANT : member_state[member]);
        wake_all()
    }
}
