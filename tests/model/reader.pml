/* == reader.c == */

#define deliverable (state == FINISHED || (early && state == ON_GPU))
#define cursor_is_unmoved (position[cursor] == next && cursor_joins[cursor] == join_count)
#define read_cursor() STEP; next = position[cursor]; join_count = cursor_joins[cursor]

inline gr_reader_start()
{
    do
    :: role == STAGE -> break
    :: else ->
        read_cursor();
        set = (role == WORKER -> blocking & ~bit(me) : 0);
        ANY(state_of(lowest) == LIVE && cursor_of[lowest] == cursor);
        if
        :: set -> break
        :: else
        fi;
        STEP; scan = max(head, next);
        STEP;
        if
        :: cursor_is_unmoved -> position[cursor] = scan; break
        :: else
        fi
    od;
    set = 0; next = 0; scan = 0; join_count = 0;
    STEP; member_state[me] = occupant(_pid, LIVE);
    STEP; cursor_joins[cursor]++; wake_producers()
}

inline pass_over(to)
{
    STEP;
    if
    :: cursor_is_unmoved ->
        assert(is_nonblocking(role) || state != OVERWRITTEN);
        assert(state != FRAME_LOST || doomed & bit(next));
        position[cursor] = to;
        next = to;
        listening = (is_nonblocking(role) -> listening : listening & ~producers)
    :: else
    fi
}

inline deliver()
{
    assert(!(taken[cursor] & bit(next)) && sequence[slot] == next && logged[next] == slot);
    assert(state == ON_GPU || is_whole(slot, stages_done));
    taken[cursor] = taken[cursor] | bit(next);
    holding = true;
    if
    :: role == STAGE -> assert(!reading[slot]); writing[slot] = bit(me)
    :: else -> reading[slot] = reading[slot] | bit(me)
    fi
}

inline become_writer()
{
    gr_fence_issue();
    STEP;
    if
    :: progress[slot] == word || bug == STAGE_TAKES_WITHOUT_CAS ->
        progress[slot] = pack(fence, me, 1, OPEN);
        deliver();
        STEP; position[cursor] = (cursor_is_unmoved -> next + 1 : position[cursor])
    :: else -> gr_fence_signal(me)
    fi
}

inline consume()
{
    if
    :: role == STAGE -> become_writer()
    :: else ->
        STEP;
        if
        :: cursor_is_unmoved -> position[cursor]++; deliver()
        :: else
        fi
    fi
}

inline try_take()
{
    STEP;
    if
    :: holders[slot] & EMPTY
    :: else ->
        holders[slot] = (holders[slot] | bit(me)) & ~PROBING;
        if
        :: bug == TRUST_FRAME_BEFORE_PIN
        :: else -> state = 0; word = 0; gr_frame_state(slot, next, stages_done)
        fi;
        if
        :: deliverable -> consume()
        :: else
        fi;
        if
        :: holding
        :: else -> gr_slot_unpin(); wake_producers()
        fi
    fi
}

/* One turn of the loop in gr_reader_next(). It sets holding, or outcome if it must wait. */
inline gr_reader_next()
{
    read_cursor();
    STEP;
    if
    :: next >= head -> outcome = WAIT_WAKEUP
    :: else ->
        if
        :: role == LATEST ->
            gr_newest(next);
            if
            :: found > next + 1 -> pass_over(found - 1)
            :: else
            fi;
            found = 0
        :: else
        fi;
        slot = logged[next];
        gr_frame_state(slot, next, stages_done);
        if
        :: deliverable -> try_take()
        :: state == IN_STAGE || (state == ON_GPU && !early) ->
            outcome = (state == ON_GPU || on_gpu -> WAIT_GPU : WAIT_WAKEUP)
        :: else -> pass_over(next + 1)
        fi
    fi;
    next = 0; join_count = 0; on_gpu = false
}

/* gr_consumer_give_back(), where a stage may drop its frame. */
inline give_back()
{
    if
    :: role == STAGE ->
        STEP; queue_fence();
        STEP;
        assert(progress[slot] == pack(fence, me, 1, OPEN));
        if
        :: progress[slot] = pack(fence, me, 1, QUEUED)
        :: progress[slot] = pack(fence, me, 1, DROPPED)
        fi;
        wake_consumers()
    :: else ->
        gr_fence_issue();
        queue_fence();
        parked[cell(slot, me)] = (state == ON_GPU -> word : 0)
    fi;
    state = 0; word = 0; fence = 0;
    gr_slot_unpin();
    listening = (bug == RELEASE_WITHOUT_WAKING -> listening : listening & ~producers)
}

#define stream_has_ended (!publishing && position[cursor] == head)

/* It reads to the end of the stream, unless it leaves at once. */
proctype consumer(byte me; byte role; byte cursor; bool joined; bool early; bool leaves)
{
    byte next, join_count, slot, outcome, fence, stages_done = (role == STAGE -> 0 : stages);
    byte set, scan, found, state, word;
    bool on_gpu, holding;

    atomic {
        AWAIT(true);
        if
        :: joined
        :: else -> gr_join(role, cursor); gr_reader_start()
        fi;
        do
        :: leaves -> gr_leave(); break
        :: else ->
            listen();
            gr_reader_next();
            if
            :: holding -> holding = false; ignore(); give_back()
            :: else
            fi;
            slot = 0; state = 0; word = 0; fence = 0;
            if
            :: outcome -> AWAIT(is_woken(outcome) || stream_has_ended); outcome = 0
            :: else -> AWAIT(!is_nonblocking(role) || !any_pending) /* its fence counts as its hold */
            fi;
            if
            :: stream_has_ended -> break
            :: else
            fi
        od;
        ignore();
        finished = finished | bit(_pid)
    }
}
