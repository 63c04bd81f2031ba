/* == The caller's thread: follower.c, as consumer.c and input.c use it == */

#define here ring[follower.joined]
#define reader follower.place[follower.joined]
#define target max(reader.next, oldest(follower.joined))
#define has_ending (reader.endings < here.endings && here.ended_at[reader.endings] <= target)
#define has_frame (reader.next < here.head)
#define first_in_queue (joiner.queue & bit(1) -> 1 : (joiner.queue & bit(2) -> 2 : 3))

/* What the caller does next. */
#define PEEK 0
#define POLL 1
#define POLL_WHEN_DONE 2
#define SECOND_LOOK 3 /* in is_used_up() */
#define MOVE 4
#define MOVE_OUT 5
#define SLEEP 6
#define COLLECT 7

inline take_frame()
{
    assert(target >= follower.given.next);
    follower.counted = follower.counted + target - reader.next + 1;
    reader.next = target + 1;
    follower.given.next = reader.next;
    assert(follower.joined > 1 || follower.counted == reader.next)
}

inline gr_reader_pass_ending()
{
    assert(reader.endings == follower.given.endings);
    reader.endings++;
    follower.given.endings++
}

/* The end of gr_input_look(), or sleep_once(). */
inline arm_or_sleep()
{
    step = (follower.is_armed || !follower.joined -> SLEEP : PEEK);
    follower.is_armed = follower.joined != 0
}

/* == gr_joiner_leave() == */

#define may_leave (joiner.has_lingered && !joiner.queue && !joiner.has_new_error)
#define is_produced (here.has_producer && !here.replaced)
#define has_unread (has_frame || has_ending)
#define first_look (bug == LOOK_AT_FRAMES_BEFORE_PRODUCERS -> has_unread : is_produced)
#define second_look (bug == LOOK_AT_FRAMES_BEFORE_PRODUCERS -> is_produced : has_unread)
#define is_kept_by(look) (bug != LEAVE_WITHOUT_LOOKING && (look))

inline end_lingering()
{
    joiner.has_lingered = false; joiner.was_deserted = false; joiner.is_leaving = false;
    update_news()
}

inline stay()
{
    end_lingering();
    joiner.polls = true;
    arm_or_sleep()
}

inline leave()
{
    assert(!has_frame || joiner.will_wake);
    end_lingering();
    joiner.review_is_due = true;
    joiner.needs_look = here.replaced;
    joiner.left_ring = follower.joined;
    joiner.left_at.next = reader.next;
    joiner.left_at.endings = reader.endings;
    joiner.error = (joiner.error == EFAILED -> EFAILED : ENOENT);
    joiner.is_absent = true;
    reader.next = 0; reader.endings = 0;
    set_newest(0);
    step = MOVE_OUT
}

/* == Taking news == */

/* From where it takes the lock. The first three cases are gr_joiner_peek(). */
inline gr_follower_poll(is_done)
{
    if
    :: is_done && joiner.queue && joiner.after_gap & bit(first_in_queue) ->
        joiner.after_gap = joiner.after_gap & ~bit(first_in_queue);
        follower.was_told_of_gap = true;
        step = PEEK
    :: is_done && joiner.queue && !(joiner.after_gap & bit(first_in_queue)) -> step = MOVE
    :: is_done && !joiner.queue && joiner.has_new_error ->
        joiner.has_new_error = false;
        update_news();
        follower.was_told_of_gap = follower.was_told_of_gap || joiner.error == EOWNERDEAD;
        step = PEEK
    :: may_leave ->
        if
        :: joiner.was_deserted && is_deserted && !is_kept_by(first_look) ->
            joiner.is_leaving = true; step = SECOND_LOOK
        :: else -> stay()
        fi
    :: else -> arm_or_sleep()
    fi
}

inline change_ring(r)
{
    if
    :: follower.joined && r && here.first_ring == ring[r].first_ring && bug != NO_COUNT_BETWEEN ->
        follower.counted =
            follower.counted + ring[r].published_before - here.published_before - here.head
    :: else
    fi;
    if
    :: follower.joined -> detach_reader(follower.joined)
    :: else
    fi;
    follower.joined = r;
    follower.counted = follower.counted + follower.skipped[r];
    follower.skipped[r] = 0;
    follower.is_armed = false; follower.is_posted = false;
    step = PEEK
}

inline gr_follower_move()
{
    if
    :: follower.last_ring != first_in_queue ->
        follower.last_ring = first_in_queue; follower.given.next = 0; follower.given.endings = 0
    :: else
    fi;
    joiner.queue = joiner.queue & ~bit(follower.last_ring);
    update_news();
    change_ring(follower.last_ring)
}

/* == Waking == */

inline gr_set_wait_drain()
{
    follower.is_listed = follower.is_listed || follower.is_posted;
    follower.is_posted = false; follower.is_signalled = false
}

inline gr_inputs_collect()
{
    follower.is_listed = follower.is_listed || follower.has_reports;
    follower.has_reports = false
}

proctype caller(byte me)
{
    byte step = PEEK;

    do
    :: d_step {
        step == PEEK ->
        if
        :: has_ending -> gr_reader_pass_ending()
        :: !has_ending && has_frame -> take_frame(); follower.is_armed = false
        :: !has_unread && (!follower.joined || here.replaced) -> step = POLL_WHEN_DONE
        :: else -> if :: is_set -> step = POLL :: else -> arm_or_sleep() fi
        fi
    }
    :: d_step { (step == POLL || step == POLL_WHEN_DONE) && !joiner.has_news -> arm_or_sleep() }
    :: d_step {
        (step == POLL || step == POLL_WHEN_DONE) && joiner.has_news && lock_is_free ->
        gr_follower_poll((step == POLL_WHEN_DONE))
    }
    :: d_step { step == SECOND_LOOK && is_kept_by(second_look) -> stay() }
    :: d_step { step == SECOND_LOOK && !is_kept_by(second_look) -> leave() }
    :: d_step { step == MOVE && lock_is_free -> gr_follower_move() }
    :: d_step { step == MOVE_OUT && lock_is_free -> follower.was_out = true; change_ring(0) }

    :: d_step {
        step == SLEEP && !is_set && follower.is_posted ->
        follower.is_posted = false; follower.is_armed = false; step = PEEK
    }
    :: d_step {
        step == SLEEP && is_set && (follower.is_posted || follower.is_signalled) ->
        if
        :: bug == COLLECT_BEFORE_DRAINING -> gr_inputs_collect()
        :: else -> gr_set_wait_drain()
        fi;
        step = COLLECT
    }
    :: d_step {
        step == COLLECT && (lock_is_free || !follower.has_reports) ->
        if
        :: bug == COLLECT_BEFORE_DRAINING -> gr_set_wait_drain()
        :: else -> gr_inputs_collect()
        fi;
        step = (follower.is_listed -> PEEK : SLEEP);
        follower.is_listed = false
    }
    od
}
