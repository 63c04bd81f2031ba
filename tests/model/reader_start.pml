/* == reader_start.c == */

#define cursor_is_unmoved (position[cursor] == next && cursor_joins[cursor] == join_count)
#define read_cursor() STEP; next = position[cursor]; join_count = cursor_joins[cursor]

/* Sets found to the sequence number from which no frame is missing. */
inline secure_backlog()
{
    STEP; found = head;
    do
    :: found ->
        slot = logged[found - 1];
        if
        :: bug == BACKLOG_WITHOUT_PIN -> gr_frame_state(slot, found - 1, stages)
        :: else ->
            STEP;
            if
            :: holders[slot] & EMPTY -> break
            :: else -> holders[slot] = (holders[slot] | bit(me)) & ~PROBING
            fi;
            gr_frame_state(slot, found - 1, stages);
            gr_slot_unpin()
        fi;
        if
        :: state == OVERWRITTEN -> break
        :: else -> found--; state = 0; word = 0
        fi
    :: else -> break
    od;
    slot = 0; state = 0; word = 0
}

inline restart_cursor()
{
    do
    :: read_cursor();
       if
       :: bug == LOOK_FOR_DURABLE_FIRST -> gr_membership_durable(); if :: set -> break :: else fi
       :: else
       fi;
       set = (role == WORKER -> blocking & ~bit(me) : 0);
       gr_membership_sharing(cursor);
       if
       :: !set && bug != LOOK_FOR_DURABLE_FIRST -> gr_membership_durable()
       :: else
       fi;
       if
       :: set -> break
       :: else
       fi;
       STEP; scan = (has(FROM_OLDEST) -> 0 : max(head, next));
       STEP;
       if
       :: cursor_is_unmoved ->
           assert(role != WORKER || member_state[DURABLE_ENTRY] != DURABLE || scan == next);
           position[cursor] = scan;
           break
       :: else
       fi
    od;
    set = 0; next = 0; scan = 0; join_count = 0;
    if
    :: has(FROM_OLDEST) -> secure_backlog(); STEP; position[cursor] = found; missed = found; found = 0
    :: else
    fi
}

inline gr_reader_start()
{
    if
    :: role == STAGE
    :: else -> restart_cursor()
    fi;
    STEP; member_state[me] = occupant(_pid, LIVE);
    STEP; cursor_joins[cursor]++; wake_producers()
}
