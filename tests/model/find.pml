/* == lend.c and share.c ==
 *
 * A reader finds one frame twice, while another of its threads gives each loan back. Acquiring a
 * frame that was found takes the same steps as finding it again. */

byte users, loans, lent_slot;

inline gr_reader_uses()
{
    if
    :: bug == LOOK_AT_OWN_FENCE_FIRST ->
        STEP; used = signalled[cell(slot, me)] < issued[cell(slot, me)];
        STEP; used = used || holders[slot] & bit(me)
    :: else ->
        STEP; used = (holders[slot] & bit(me)) != 0;
        STEP; used = used || (signalled[cell(slot, me)] < issued[cell(slot, me)] && bug != FIND_WITH_PENDING_FENCE)
    fi
}

inline lend()
{
    assert(sequence[slot] == wanted && is_whole(slot, stages) && holders[slot] & bit(me));
    reading[slot] = reading[slot] | bit(me);
    lent_slot = slot; users++; loans++
}

inline gr_reader_pin_earlier()
{
    STEP;
    if
    :: holders[slot] & EMPTY
    :: else ->
        holders[slot] = (holders[slot] | bit(me)) & ~PROBING;
        if
        :: bug == TRUST_FRAME_BEFORE_PIN
        :: else -> state = 0; word = 0; gr_frame_state(slot, wanted, stages)
        fi;
        if
        :: state == FINISHED -> lend()
        :: else -> gr_slot_unpin(); wake_producers()
        fi
    fi
}

proctype finder(byte me; byte wanted; byte tries)
{
    byte slot, state, word;
    bool used;

    atomic {
        AWAIT(wanted < head);
        slot = logged[wanted];
        do
        :: tries ->
            tries--;
            gr_frame_state(slot, wanted, stages);
            if
            :: state == FINISHED ->
                gr_reader_uses();
                if
                :: used -> STEP; if :: users -> lend() :: else fi
                :: else -> gr_reader_pin_earlier()
                fi
            :: else
            fi;
            state = 0; word = 0; used = false
        :: else -> break
        od;
        slot = 0;
        finished = finished | bit(_pid)
    }
}

proctype borrower(byte me)
{
    byte slot, fence;

    do
    :: atomic {
           AWAIT(loans); loans--; slot = lent_slot;
           assert(holders[slot] & bit(me));
           users--;
           if
           :: !users || bug == EVERY_USER_UNPINS ->
               gr_fence_issue(); queue_fence(); fence = 0;
               gr_slot_unpin(); wake_producers()
           :: else
           fi;
           slot = 0
       }
    od
}
