/* == slot.c, fence.c, membership.c and join.c ==
 *
 * The inlines use their caller's variables. Those that are spent are set to 0, so that states that
 * differ only in them count as one. */

#define FINISHED 0
#define ON_GPU 1
#define IN_STAGE 2
#define TAKEN 3
#define FRAME_DROPPED 4
#define FRAME_LOST 5
#define OVERWRITTEN 6

#define min(a, b) ((a) < (b) -> (a) : (b))
#define lowest ((set & 1) -> 0 : ((set & 2) -> 1 : ((set & 4) -> 2 : 3)))
#define is_signalled(slot, word) (signalled[cell(slot, writer_of(word))] >= fence_of(word))

/* Looks at the members in set, one step each, and leaves it non-zero if one passes the test. */
#define ANY(test) \
    do \
    :: set -> STEP; if :: test -> break :: else -> set = set & (set - 1) fi \
    :: else -> break \
    od

inline gr_slot_unpin()
{
    STEP; holders[slot] = holders[slot] & ~(bit(me) | PROBING)
}

inline gr_fence_issue()
{
    STEP; issued[cell(slot, me)]++; fence = issued[cell(slot, me)]; assert(fence < 8);
    STEP; pending_members[slot] = pending_members[slot] | bit(me)
}

inline gr_fence_signal(signaller)
{
    STEP; signalled[cell(slot, signaller)] = max(signalled[cell(slot, signaller)], fence); polling = 0
}

/* Sets state, and word to the frame's progress. */
inline gr_frame_state(entry, frame, after)
{
    do
    :: STEP; word = progress[entry];
       if
       :: stages_done_of(word) > after -> state = TAKEN
       :: else ->
           if
           :: write_state_of(word) == DROPPED -> state = FRAME_DROPPED
           :: write_state_of(word) == LOST -> state = FRAME_LOST
           :: write_state_of(word) == OPEN -> state = IN_STAGE
           :: write_state_of(word) == QUEUED && stages_done_of(word) < after -> state = IN_STAGE
           :: else -> STEP; state = (is_signalled(entry, word) -> FINISHED : ON_GPU)
           fi
       fi;
       STEP;
       if
       :: progress[entry] == word || bug == NO_SECOND_LOOK_AT_PROGRESS -> break
       :: else -> state = 0; word = 0
       fi
    od;
    STEP;
    if
    :: holders[entry] & EMPTY -> state = OVERWRITTEN
    :: else -> STEP; state = (sequence[entry] != frame -> OVERWRITTEN : state)
    fi
}

/* Sets found to 1 + the newest finished frame, and on_gpu. */
inline gr_newest(floor)
{
    STEP; found = max(newest, floor); on_gpu = false;
    STEP; scan = head;
    do
    :: scan > found ->
        scan--;
        gr_frame_state(logged[scan], scan, stages);
        word = 0;
        if
        :: state == FINISHED -> STEP; newest = max(newest, scan + 1); break
        :: else -> on_gpu = on_gpu || state == ON_GPU; state = 0
        fi
    :: else -> break
    od;
    scan = 0; found = 0;
    STEP; found = newest
}

inline gr_membership_oldest_unread(is_live)
{
    do
    :: STEP; scan = joins; oldest_unread = NEVER;
       STEP; set = (is_live && bug != LIVE_WAITS_FOR_READERS -> 0 : blocking);
       do
       :: set ->
           STEP;
           if
           :: counts(lowest) -> STEP; oldest_unread = min(oldest_unread, position[cursor_of[lowest]])
           :: else
           fi;
           set = set & (set - 1)
       :: else -> break
       od;
       if
       :: stages && !(is_live && bug == LIVE_OVERRUNS_STAGE) -> STEP; oldest_unread = min(oldest_unread, position[STAGE_CURSOR])
       :: else
       fi;
       STEP;
       if
       :: scan == joins || bug == CURSORS_WITHOUT_RESCAN -> scan = 0; break
       :: else
       fi
    od
}

inline spare_newest()
{
    if
    :: has(CANNOT_WAIT) -> gr_membership_oldest_unread(false)
    :: else -> oldest_unread = NEVER
    fi;
    STEP; set = nonblocking;
    ANY(counts(lowest));
    if
    :: set || oldest_unread <= number ->
        set = 0; oldest_unread = 0;
        STEP;
        if
        :: newest <= number + 1 -> gr_newest(number)
        :: else
        fi;
        if
        :: found == number + 1 && logged[number] == slot ->
            outcome = (on_gpu -> WAIT_GPU : WAIT_WAKEUP)
        :: else
        fi
    :: else
    fi
}

/* Sets outcome for the slot, whose holder word was seen. */
inline gr_slot_reusable()
{
    do
    :: STEP; number = sequence[slot]; outcome = WAIT_WAKEUP;
       set = seen & MEMBER_MASK;
       ANY(state_of(lowest) > CLEANING);
       if
       :: set -> break
       :: else
       fi;
       oldest_unread = NEVER;
       if
       :: !(seen & EMPTY) ->
           STEP;
           if
           :: number < head && logged[number] == slot -> gr_membership_oldest_unread(has(CANNOT_WAIT))
           :: else
           fi
       :: else
       fi;
       if
       :: number >= oldest_unread -> break
       :: else -> oldest_unread = 0
       fi;
       STEP; set = (bug == REUSE_WITH_PENDING_FENCE -> 0 : pending_members[slot]);
       ANY(signalled[cell(slot, lowest)] < issued[cell(slot, lowest)]);
       outcome = (set -> WAIT_GPU : READY);
       if
       :: !set && !(seen & EMPTY) -> spare_newest()
       :: else
       fi;
       break
    od;
    number = 0; set = 0; oldest_unread = 0; found = 0; on_gpu = false
}

/* The last occupant's bits on the slots are cleared by the next. */
inline gr_join(its_role, its_cursor)
{
    AWAIT(member_state[me] == VACANT); member_state[me] = occupant(_pid, CLEANING);
    do
    :: slot < slots ->
        if
        :: holders[slot] & bit(me) -> gr_slot_unpin()
        :: else
        fi;
        slot++
    :: else -> slot = 0; break
    od;
    STEP;
    ignore();
    producers = (its_role == PRODUCER -> producers | bit(me) : producers & ~bit(me));
    cursor_of[me] = its_cursor;
    crashes_before[me] = member_crashes[me];
    run_of[me] = 0;
    position[me] = head;
    STEP; nonblocking = (is_nonblocking(its_role) -> nonblocking | bit(me) : nonblocking & ~bit(me));
    STEP;
    blocking = (is_nonblocking(its_role) || its_role == PRODUCER -> blocking & ~bit(me) : blocking | bit(me));
    STEP; member_state[me] = occupant(_pid, JOINING);
    STEP; joins++
}
