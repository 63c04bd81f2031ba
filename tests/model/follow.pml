/* == A replacement, as the old ring sees it (create.c and consumer.c) == */

proctype gr_mark_replaced()
{
    atomic { replaced = true; head_when_replaced = head; wake_all() }
}

/* Leaves set non-zero while a producer may yet publish. next is how far it has counted. */
inline count_latecomers()
{
    if
    :: bug == HEAD_BEFORE_PRODUCERS -> STEP; found = head; gr_membership_live_producers()
    :: else -> gr_membership_live_producers(); STEP; found = head
    fi;
    missed = missed + found - next;
    next = found; found = 0
}

/* The follower counts again whenever it acquires in the new ring. Once more is enough here. */
inline change_ring()
{
    next = position[cursor];
    gr_member_close();
    count_latecomers();
    if
    :: set -> set = 0; AWAIT(!publishing); count_latecomers()
    :: else
    fi;
    next = 0
}
