/* == reader.c == */

#define deliverable (state == FINISHED || (has(EARLY) && state == ON_GPU))
#define expected (has(COUNTS) -> RUNS : 0)

#define sums_its_frames (has(FOLLOWS | FROM_OLDEST) || (has_live_source && role == LOSSLESS))

#define was_passed_on(word) (stages_done_of(word) && write_state_of(word) == QUEUED)

inline pass_over(to)
{
    STEP;
    if
    :: cursor_is_unmoved ->
        assert(is_nonblocking(role) || (has_live_source && role != STAGE) || state != OVERWRITTEN);
        assert(state != FRAME_LOST || doomed & bit(next));
        assert(state != FRAME_DROPPED || !has_replacer || !was_passed_on(progress[slot]));
        missed = (sums_its_frames -> missed + to - next : 0);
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
    assert(!has_endings || run_of_frame[next] > last_ended_run);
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

inline next_ending()
{
    do
    :: gr_end_of_stream_next();
       if
       :: ending && its_run < last_ended_run + expected -> ending = 0; its_run++
       :: else -> break
       fi
    od
}

#define ends (ending && head_of(ending) <= next)
#define runs_since_told (bit(its_run + 1) - bit(last_ended_run + 1))
/* Then two endings may both tell of one crash. */
#define runs_may_overlap (count_bits(producer_entries) > 1)

/* Sets told, and then does what gr_reader_next() does with a crash. */
inline crash_is_due()
{
    STEP;
    if
    :: crashes > crashes_told ->
        if
        :: !crash_before -> STEP; crash_before = head + 1
        :: else
        fi;
        if
        :: ends || next + 1 >= crash_before ->
            crashes_told++; crash_before = 0; told = true;
            assert(crashes_told <= count_bits(crashed_runs))
        :: else
        fi
    :: else
    fi
}

inline tell_ending()
{
    assert(!was_sent_away);
    assert(head_of(ending) == next && (!next || run_of_frame[next - 1] <= its_run));
    if
    :: has(COUNTS) -> assert(crashes_told >= count_bits(crashed_runs & runs_since_told))
    :: !has(COUNTS) && is_crashed(ending) -> assert(crashed_runs & (runs_may_overlap -> 255 : runs_since_told))
    :: else -> assert(!(crashed_runs & runs_since_told))
    fi;
    last_ended_run = its_run; its_run++; told = true
}

/* A frame that waits for an absent stage of a replaced ring counts as dropped. */
inline waits_for_absent_stage()
{
    set = stage_entries;
    gr_membership_sharing(STAGE_CURSOR);
    if
    :: set -> set = 0
    :: else ->
        STEP;
        state = (progress[slot] == word || bug == NO_SECOND_LOOK_AT_STAGE -> FRAME_DROPPED : state)
    fi
}

/* The frame at next is in the log. */
inline look_at_frame()
{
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
    :: saw_replaced && state == IN_STAGE && write_state_of(word) != OPEN && bug != WAIT_FOR_ABSENT_STAGE ->
        waits_for_absent_stage()
    :: else
    fi;
    if
    :: deliverable -> try_take()
    :: state == IN_STAGE || (state == ON_GPU && !has(EARLY)) ->
        outcome = (state == ON_GPU || on_gpu -> WAIT_GPU : WAIT_WAKEUP)
    :: else -> pass_over(next + 1)
    fi
}

/* One turn of the loop in find_next(), with gr_reader_next()'s taking. It sets holding, or stale,
 * or outcome if it must wait. */
inline find_next()
{
    if
    :: has_replacer && bug != LOOK_AT_REPLACED_LAST -> STEP; saw_replaced = replaced
    :: else
    fi;
    read_cursor();
    if
    :: bug == LOOK_FOR_ENDING_FIRST -> next_ending()
    :: else
    fi;
    STEP; published = next < head;
    if
    :: has_endings && bug != LOOK_FOR_ENDING_FIRST -> next_ending()
    :: else
    fi;
    if
    :: has(COUNTS) -> crash_is_due()
    :: else
    fi;
    if
    :: !told && ends -> tell_ending()
    :: else
    fi;
    ending = 0;
    if
    :: told -> told = false
    :: !told && published -> published = false; look_at_frame()
    :: else ->
        if
        :: bug == LOOK_AT_REPLACED_LAST -> STEP; saw_replaced = replaced
        :: else
        fi;
        stale = saw_replaced;
        assert(!stale || next >= head_when_replaced);
        outcome = (stale -> READY : WAIT_WAKEUP)
    fi;
    next = 0; join_count = 0; on_gpu = false; published = false; saw_replaced = false
}

/* A stage may drop its frame. */
inline gr_give_back()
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
        gr_wake_for_frame()
    :: else ->
        gr_fence_issue();
        queue_fence();
        parked[cell(slot, me)] = (state == ON_GPU -> word : 0)
    fi;
    state = 0; word = 0; fence = 0;
    gr_slot_unpin();
    listening = (bug == RELEASE_WITHOUT_WAKING -> listening : listening & ~producers)
}

#define expected_endings_are_told (runs < last_ended_run + max(expected, 1) && \
    (!has(COUNTS) || crashes_told == count_bits(crashed_runs)))
#define stream_has_ended (!has_replacer && !publishing && position[cursor] == head && expected_endings_are_told)

/* It reads until the stream has ended or the ring is replaced, unless its traits say otherwise. */
proctype consumer(byte me; byte role; byte cursor; short traits)
{
    byte next, join_count, slot, outcome, fence, stages_done = (role == STAGE -> 0 : stages);
    byte set, scan, found, state, word;
    byte its_run = 1, last_ended_run, ending, crashes_told, crash_before, missed;
    bool on_gpu, holding, published, told, saw_replaced, stale;

    atomic {
        AWAIT(true);
        if
        :: has(LATE) -> gr_join(role, cursor); gr_reader_start()
        :: else
        fi;
        if
        :: has(MAKES_DURABLE) -> gr_group_make_durable()
        :: else
        fi;
        do
        :: has(LEAVES | MAY_LEAVE) -> ignore(); gr_member_close(); break
        :: !has(LEAVES) ->
            listen();
            if
            :: has_standby && cursor_of[me - 1] == cursor -> standby = standby | bit(me)
            :: true -> standby = standby & ~bit(me)
            fi;
            find_next();
            if
            :: holding ->
                holding = false; ignore(); gr_wake_fellow(); gr_give_back();
                if
                :: has(STALLS) -> break
                :: else
                fi
            :: else
            fi;
            slot = 0; state = 0; word = 0; fence = 0;
            if
            :: stale && has(FOLLOWS) -> ignore(); change_ring(); break
            :: stale && !has(FOLLOWS) -> ignore(); gr_member_close(); break
            :: outcome -> AWAIT(is_woken(outcome) || timer_fires || stream_has_ended); outcome = 0
            :: else -> AWAIT(!is_nonblocking(role) || !any_pending) /* its fence counts as its hold */
            fi;
            if
            :: stream_has_ended -> break
            :: else
            fi
        od;
        ignore();
        if
        :: sums_its_frames -> AWAIT(!publishing); assert(count_bits(taken[cursor]) + missed == head)
        :: else
        fi;
        finished = finished | bit(_pid)
    }
}
