/* == slot.c and roster.c ==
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
#define max(a, b) ((a) > (b) -> (a) : (b))
#define lowest ((set & 1) -> 0 : ((set & 2) -> 1 : ((set & 4) -> 2 : 3)))
#define is_paid(slot, word) (paid[cell(slot, writer_of(word))] >= ticket_of(word))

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

inline gr_ticket_take()
{
    STEP; owed[cell(slot, me)]++; ticket = owed[cell(slot, me)]; assert(ticket < 8);
    STEP; debtors[slot] = debtors[slot] | bit(me)
}

inline gr_ticket_pay(payer)
{
    STEP; paid[cell(slot, payer)] = max(paid[cell(slot, payer)], ticket); polling = 0
}

/* Sets state, and word to the frame's progress. */
inline gr_frame_state(place, frame, after)
{
    do
    :: STEP; word = progress[place];
       if
       :: passes_of(word) > after -> state = TAKEN
       :: else ->
           if
           :: verdict_of(word) == DROPPED -> state = FRAME_DROPPED
           :: verdict_of(word) == LOST -> state = FRAME_LOST
           :: verdict_of(word) == OPEN -> state = IN_STAGE
           :: verdict_of(word) == QUEUED && passes_of(word) < after -> state = IN_STAGE
           :: else -> STEP; state = (is_paid(place, word) -> FINISHED : ON_GPU)
           fi
       fi;
       STEP;
       if
       :: progress[place] == word || bug == NO_SECOND_LOOK_AT_PROGRESS -> break
       :: else -> state = 0; word = 0
       fi
    od;
    STEP;
    if
    :: holders[place] & EMPTY -> state = OVERWRITTEN
    :: else -> STEP; state = (sequence[place] != frame -> OVERWRITTEN : state)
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

inline gr_roster_gate()
{
    do
    :: STEP; scan = joins; gate = NEVER;
       STEP; set = gating;
       do
       :: set ->
           STEP;
           if
           :: counts(lowest) -> STEP; gate = min(gate, position[cursor_of[lowest]])
           :: else
           fi;
           set = set & (set - 1)
       :: else -> break
       od;
       if
       :: stages -> STEP; gate = min(gate, position[STAGE_CURSOR])
       :: else
       fi;
       STEP;
       if
       :: scan == joins || bug == GATE_WITHOUT_RESCAN -> scan = 0; break
       :: else
       fi
    od
}

inline spare_newest()
{
    STEP; set = sampling;
    ANY(counts(lowest));
    if
    :: set ->
        set = 0;
        STEP;
        if
        :: newest <= number + 1 -> gr_newest(number)
        :: else
        fi;
        if
        :: found == number + 1 && logged[number] == slot ->
            outcome = (on_gpu -> WAIT_GPU : WAIT_BELL)
        :: else
        fi
    :: else
    fi
}

/* Sets outcome for the slot, whose holder word was seen. */
inline gr_slot_reusable()
{
    do
    :: STEP; number = sequence[slot]; outcome = WAIT_BELL;
       set = seen & MEMBER_MASK;
       ANY(state_of(lowest) > CLEANING);
       if
       :: set -> break
       :: else
       fi;
       gate = NEVER;
       if
       :: !(seen & EMPTY) ->
           STEP;
           if
           :: number < head && logged[number] == slot -> gr_roster_gate()
           :: else
           fi
       :: else
       fi;
       if
       :: number >= gate -> break
       :: else -> gate = 0
       fi;
       STEP; set = (bug == REUSE_WITH_UNPAID_TICKET -> 0 : debtors[slot]);
       ANY(paid[cell(slot, lowest)] < owed[cell(slot, lowest)]);
       outcome = (set -> WAIT_GPU : READY);
       if
       :: !set && !(seen & EMPTY) -> spare_newest()
       :: else
       fi;
       break
    od;
    number = 0; set = 0; gate = 0; found = 0; on_gpu = false
}

/* The last tenant's bits on the slots are cleared by the next. */
inline gr_roster_join(its_role, its_cursor)
{
    AWAIT(tenancy[me] == VACANT); tenancy[me] = tenant(_pid, CLEANING);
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
    position[me] = head;
    STEP; sampling = (samples(its_role) -> sampling | bit(me) : sampling & ~bit(me));
    STEP;
    gating = (samples(its_role) || its_role == PRODUCER -> gating & ~bit(me) : gating | bit(me));
    STEP; tenancy[me] = tenant(_pid, JOINING);
    STEP; joins++
}

inline gr_roster_leave()
{
    STEP; tenancy[me] = tenant(_pid, LEAVING); wake_all();
    STEP; gating = gating & ~bit(me); sampling = sampling & ~bit(me);
    STEP; tenancy[me] = VACANT; wake_producers()
}
