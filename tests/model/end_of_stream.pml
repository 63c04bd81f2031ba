/* == end_of_stream.c, and note_crash() of recovery.c ==
 *
 * Only scenarios that set has_endings run these. */

#define pack_ending(head, crashed) ((head) << 2 | (crashed) << 1 | 1)
#define head_of(ending) (ending >> 2)
#define is_crashed(ending) (ending & 2)

/* Leaves set non-zero if there is a live producer. */
inline gr_membership_live_producers()
{
    set = producer_entries;
    ANY(state_of(lowest) == LIVE && producers & bit(lowest))
}

inline gr_end_of_stream_start_run()
{
    STEP; runs++; run_of[me] = runs
}

#define gr_end_of_stream_has_crash \
    (bug == CRASH_ONLY_IN_LAST_RUN -> crashed_run == scan : crashed_run > ended_run)

inline gr_end_of_stream_record()
{
    do
    :: !has_endings -> break
    :: else ->
        STEP; scan = runs;
        STEP;
        if
        :: !scan || endings[scan] -> break
        :: else
        fi;
        gr_membership_live_producers();
        if
        :: set -> break
        :: else
        fi;
        if
        :: has_replacer && bug != END_REPLACED_RING -> STEP; if :: replaced -> break :: else fi
        :: else
        fi;
        STEP; found = head;
        STEP; found = pack_ending(found, gr_end_of_stream_has_crash);
        STEP;
        if
        :: runs == scan || bug == END_WITHOUT_SECOND_LOOK_AT_RUNS ->
            STEP; endings[scan] = (endings[scan] -> endings[scan] : found)
        :: else
        fi;
        break
    od;
    set = 0; found = 0;
    /* A reader may have stepped over an ending that was recorded after the next run began. */
    if
    :: has_endings && bug != CRASH_IS_NEVER_OVER ->
        STEP;
        if
        :: endings[scan] && ended_run < scan ->
            STEP;
            if
            :: runs == scan || bug == LATE_ENDING_COVERS_CRASH -> STEP; ended_run = max(ended_run, scan)
            :: else
            fi
        :: else
        fi
    :: else
    fi;
    scan = 0
}

/* seen is the state in which the caller found the member. */
inline note_crash(crasher)
{
    STEP; scan = runs;
    STEP; found = crashes_before[crasher];
    STEP;
    if
    :: (seen & 7) == LIVE && producers & bit(crasher) && member_state[crasher] == seen ->
        STEP; crashed_run = max(crashed_run, scan); scan = 0;
        STEP;
        member_crashes[crasher] =
            (bug == ADD_TO_CRASHES -> member_crashes[crasher] + 1 : max(member_crashes[crasher], found + 1));
        found = 0;
        set = producer_entries;
        do
        :: set -> STEP; found = found + member_crashes[lowest]; set = set & (set - 1)
        :: else -> break
        od;
        STEP; crashes = max(crashes, found)
    :: else
    fi;
    scan = 0; found = 0
}

/* Sets ending, or leaves it 0, and moves its_run up to it. */
inline gr_end_of_stream_next()
{
    STEP; scan = runs;
    do
    :: its_run <= scan ->
        STEP; ending = endings[its_run];
        if
        :: ending || its_run == scan -> break
        :: else -> its_run++
        fi
    :: else -> break
    od;
    scan = 0
}

/* == Leaving, which may end the stream (join.c and lifecycle.c) == */

inline gr_retire()
{
    STEP; member_state[me] = occupant(_pid, LEAVING);
    gr_end_of_stream_record();
    wake_all()
}

inline gr_leave()
{
    STEP; blocking = blocking & ~bit(me); nonblocking = nonblocking & ~bit(me);
    STEP; member_state[me] = VACANT; wake_producers()
}

/* For a consumer. */
inline gr_member_close()
{
    gr_retire();
    AWAIT(!any_pending);
    gr_leave()
}
