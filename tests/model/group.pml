/* == group.c == */

#define DURABLE_ENTRY 3

/* Leaves set non-zero if the group is durable. */
inline gr_membership_durable()
{
    set = (has_durable_group && cursor == GROUP_CURSOR -> bit(DURABLE_ENTRY) : 0);
    ANY(state_of(lowest) == DURABLE)
}

/* Leaves set non-zero if one of its members is live, and reads through a cursor. */
inline gr_membership_sharing(shared)
{
    ANY(state_of(lowest) == LIVE && cursor_of[lowest] == shared)
}

inline gr_group_make_durable()
{
    gr_membership_durable();
    if
    :: set -> set = 0
    :: else ->
        word = me; me = DURABLE_ENTRY;
        gr_join(WORKER, GROUP_CURSOR);
        STEP; joins++;
        STEP; member_state[me] = DURABLE;
        me = word; word = 0
    fi
}

proctype gr_group_remove()
{
    atomic {
        member_state[DURABLE_ENTRY] == DURABLE;
        member_state[DURABLE_ENTRY] = VACANT;
        listening = (bug == REMOVE_WITHOUT_WAKING -> listening : listening & ~producers)
    }
}
