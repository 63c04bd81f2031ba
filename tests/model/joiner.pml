/* == joiner.c: the service thread, and the thread of each try == */

#define seeks (!joiner.newest || ring[joiner.newest].replaced)
#define is_deserted \
    (ring[joiner.newest].replaced -> joiner.error != 0 : !ring[joiner.newest].stayers)

inline update_news()
{
    joiner.has_news = joiner.queue || joiner.has_new_error || joiner.has_lingered
}

/* report() of finder.c, or wake_caller() of consumer.c. */
inline on_news()
{
    if
    :: is_set ->
        follower.is_signalled = follower.is_signalled || !follower.has_reports;
        follower.has_reports = true
    :: else -> follower.is_posted = true
    fi
}

/* The caller may look between this and finish_telling(). */
inline tell_owner()
{
    if
    :: bug == WAKE_BEFORE_NEWS -> on_news()
    :: else -> update_news()
    fi;
    joiner.is_telling = true
}

inline finish_telling()
{
    if
    :: bug == WAKE_BEFORE_NEWS -> update_news()
    :: else -> on_news()
    fi;
    joiner.is_telling = false
}

inline gr_joiner_wake()
{
    joiner.needs_look = joiner.needs_look || !(bug == FORGET_WAKE_WHILE_OPENING && joiner.opening);
    joiner.was_deserted = false;
    joiner.review_is_due = true
}

inline set_newest(r)
{
    joiner.newest = r;
    joiner.knows_of_replacement = false; joiner.has_lingered = false; joiner.was_deserted = false
}

/* == Joining == */

inline gr_opener_join()
{
    attach_reader(named);
    joiner.opened = named;
    follower.place[named].next = oldest(named);
    follower.place[named].endings = 0;
    follower.skipped[named] = oldest(named)
}

inline gr_reader_resume(r)
{
    if
    :: joiner.left_ring == r && bug != NO_RESUME ->
        follower.place[r].next = max(follower.place[r].next, joiner.left_at.next);
        follower.place[r].endings = (bug == RESUME_WITHOUT_RUN -> 0 : joiner.left_at.endings);
        follower.skipped[r] =
            (bug == RESUME_WITHOUT_COUNTING -> 0 : follower.place[r].next - joiner.left_at.next)
    :: else
    fi;
    joiner.left_ring = 0; joiner.left_at.next = 0; joiner.left_at.endings = 0
}

inline note_success(r)
{
    if
    :: joiner.newest && !(joiner.error == EOWNERDEAD && !joiner.has_new_error) &&
       ring[joiner.newest].first_ring != ring[r].first_ring && bug != GAP_NOT_TOLD ->
        joiner.after_gap = joiner.after_gap | bit(r)
    :: else
    fi;
    gr_reader_resume(r);
    joiner.queue = joiner.queue | bit(r);
    joiner.error = 0; joiner.has_new_error = false; joiner.is_absent = false;
    set_newest(r);
    tell_owner()
}

inline note_error(code)
{
    if
    :: joiner.error != code -> joiner.error = code; joiner.has_new_error = true; tell_owner()
    :: else
    fi
}

inline note_absence()
{
    if
    :: !joiner.newest -> note_error(ENOENT)
    :: joiner.newest && joiner.is_absent -> note_error(EOWNERDEAD)
    :: else
    fi;
    joiner.is_absent = true
}

inline note_failure()
{
    joiner.is_absent = false;
    joiner.needs_look = joiner.needs_look || bug != NO_RETRY;
    note_error(EFAILED)
}

inline conclude()
{
    if
    :: joiner.opened -> note_success(joiner.opened)
    :: joiner.open_error == ENOENT -> note_absence()
    :: else -> note_failure()
    fi;
    /* The review also stands for the check that gr_service_add_watch() asks for. */
    joiner.review_is_due = joiner.review_is_due || !joiner.opened || bug != NO_CHECK_OF_NEW_WATCH;
    joiner.opening = 0; joiner.opened = 0; joiner.open_error = 0
}

inline seek()
{
    if
    :: joiner.newest && !joiner.knows_of_replacement ->
        joiner.knows_of_replacement = true; joiner.needs_look = true
    :: else
    fi;
    if
    :: joiner.newest && joiner.is_absent && joiner.error != EOWNERDEAD && bug != NO_LAST_LOOK ->
        joiner.needs_look = true
    :: else
    fi;
    if
    :: joiner.needs_look -> joiner.needs_look = false; joiner.opening = LOOKING
    :: else
    fi
}

/* == Leaving. gr_joiner_leave() is in follower.pml, since the caller runs it. == */

inline linger()
{
    joiner.has_lingered = false;
    update_news();
    if
    :: !is_deserted -> joiner.was_deserted = false
    :: is_deserted && (joiner.was_deserted || joiner.error == EOWNERDEAD) ->
        joiner.was_deserted = true; joiner.has_lingered = true; tell_owner()
    :: else -> joiner.was_deserted = true; joiner.review_is_due = true
    fi
}

/* == The whole == */

inline review()
{
    joiner.review_is_due = false; joiner.polls = false;
    if
    :: joiner.opening
    :: !joiner.opening && !seeks && !is_set -> joiner.is_watching = false; joiner.will_wake = false
    :: else ->
        if
        :: seeks -> seek()
        :: else
        fi;
        /* The try is a later step, so the watch comes first. */
        joiner.is_watching = joiner.is_watching || !(bug == LOOK_BEFORE_WATCHING && joiner.opening);
        if
        :: joiner.newest && is_set -> linger()
        :: else
        fi
    fi
}

/* A set that a producer keeps from leaving asks again and again. Here it waits until the answer may
 * differ, so that any cycle is an error. */
#define poll_is_due (joiner.polls && !ring[joiner.newest].has_producer)

proctype library_threads(byte me)
{
    do
    :: d_step { lock_is_free && joiner.will_wake -> joiner.will_wake = false; gr_joiner_wake() }
    :: d_step { lock_is_free && (joiner.review_is_due || poll_is_due) -> review() }
    :: d_step { joiner.is_telling -> finish_telling() }

    /* try_to_join(). A creator that is listening makes it wait. */
    :: d_step {
        joiner.opening == LOOKING && has_ring -> gr_opener_join(); joiner.opening = CONCLUDING
    }
    :: d_step {
        joiner.opening == LOOKING && has_ring && failures_left ->
        failures_left--; joiner.open_error = EFAILED; joiner.opening = CONCLUDING
    }
    :: d_step {
        joiner.opening == LOOKING && !has_ring && !has_newcomer ->
        joiner.open_error = ENOENT; joiner.opening = CONCLUDING
    }
    :: d_step { lock_is_free && joiner.opening == CONCLUDING -> conclude() }
    od
}
