/* == writer.c == */

#define probing_word (seen | bit(me) | PROBING)

/* Sets outcome. The slot is checked once before the probing pin, and once under it. */
inline try_claim()
{
    do
    :: if
       :: !probing -> STEP; seen = holders[slot]
       :: else
       fi;
       if
       :: probing && bug == CLAIM_WITHOUT_SECOND_CHECK
       :: else -> gr_slot_reusable()
       fi;
       if
       :: !probing && outcome != READY -> break
       :: !probing && outcome == READY ->
           STEP;
           if
           :: holders[slot] == seen -> holders[slot] = probing_word; probing = true
           :: else -> seen = 0
           fi
       :: probing ->
           probing = false;
           if
           :: outcome == READY ->
               STEP;
               if
               :: holders[slot] == probing_word ->
                   holders[slot] = bit(me) | EMPTY;
                   assert(!writing[slot] && !reading[slot]);
                   writing[slot] = bit(me);
                   passes_done[slot] = 0;
                   seen = 0;
                   STEP; pending_members[slot] = 0;
                   break
               :: else
               fi
           :: else
           fi;
           seen = 0; outcome = 0;
           gr_slot_unpin(); wake_producers()
       fi
    od;
    seen = 0
}

/* Sets stale, unless it claims a slot. */
inline gr_writer_claim()
{
    listen();
    do
    :: tried < slots ->
        if
        :: has_replacer && !tried -> STEP; if :: replaced -> stale = true; break :: else fi
        :: else
        fi;
        try_claim();
        if
        :: outcome == READY -> break
        :: else -> on_gpu_somewhere = on_gpu_somewhere || outcome == WAIT_GPU; outcome = 0
        fi;
        slot = (slot + 1) % slots;
        tried++
    :: else ->
        AWAIT(is_woken((on_gpu_somewhere -> WAIT_GPU : WAIT_WAKEUP)));
        tried = 0; on_gpu_somewhere = false;
        listen()
    od;
    tried = 0; on_gpu_somewhere = false;
    ignore()
}

inline gr_writer_publish()
{
    STEP; number = head;
    if
    :: bug == PROGRESS_BEFORE_NUMBER -> STEP; progress[slot] = pack(fence, me, 0, QUEUED)
    :: else
    fi;
    STEP; sequence[slot] = number;
    STEP; progress[slot] = pack(fence, me, 0, QUEUED);
    STEP; holders[slot] = holders[slot] & ~(EMPTY | PROBING);
    do
    :: STEP;
       if
       :: head == number -> logged[head] = slot; run_of_frame[head] = run_of[me]; head++; number = 0; break
       :: else -> STEP; number = head; STEP; sequence[slot] = number
       fi
    od
}

inline gr_writer_start()
{
    gr_end_of_stream_record();
    STEP; member_state[me] = occupant(_pid, LIVE);
    if
    :: has_endings -> gr_end_of_stream_start_run()
    :: else
    fi
}

/* leave() of lifecycle.c. */
inline leave()
{
    AWAIT(!any_pending);
    was_sent_away = was_sent_away || stale;
    if
    :: has(FAILS) ->
        crashed_runs = crashed_runs | bit(run_of[me]);
        seen = member_state[me];
        if
        :: bug == RETIRE_BEFORE_FAILING -> gr_retire()
        :: else
        fi;
        note_crash(me);
        seen = 0
    :: else
    fi;
    gr_retire();
    gr_leave()
}

proctype producer(byte me; byte frames; short traits)
{
    byte slot, tried, seen, outcome, fence, number;
    byte set, oldest_unread, scan, found, state, word;
    bool probing, on_gpu, on_gpu_somewhere, stale, cancels = has(CANCELS);

    atomic {
        AWAIT(true);
        if
        :: has(LATE) -> gr_join(PRODUCER, me); gr_writer_start()
        :: else
        fi;
        do
        :: frames ->
            gr_writer_claim();
            if
            :: stale -> break
            :: else
            fi;
            gr_fence_issue();
            queue_fence();
            if
            :: cancels -> cancels = false
            :: else -> gr_writer_publish(); frames--
            fi;
            fence = 0;
            gr_slot_unpin(); gr_wake_for_frame(); wake_producers();
            slot = (slot + 1) % slots
        :: else -> break
        od;
        slot = 0;
        if
        :: has_endings || has_replacer -> leave()
        :: else
        fi;
        publishing = publishing & ~bit(_pid);
        finished = finished | bit(_pid)
    }
}
