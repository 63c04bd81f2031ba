/* == The other programs, which take their turns in one process == */

byte handle; /* the ring that their handle is attached to */

inline make_ring()
{
    named++;
    ring[named].first_ring = named
}

inline start_listening()
{
    d_step { has_newcomer = true; notify(will_wake) }
}

inline lock_ring()
{
    has_newcomer = false; handle = named; ring[handle].stayers++
}

inline gpuring_create()
{
    start_listening();
    d_step { if :: !has_ring -> make_ring() :: else fi; lock_ring() }
}

/* An attachment's service calls this when it hears that its listener has gone. */
inline on_replacement(me)
{
    joiner.review_is_due = joiner.review_is_due || joiner.newest == handle
}

inline gr_evict_ring()
{
    ring[handle].replaced = true;
    gr_wake(handle);
    notify(review_is_due);
    on_replacement(0); on_replacement(1)
}

/* The name is empty for a moment. The old ring's producer goes without an ending. */
inline replace()
{
    d_step { gr_evict_ring(); ring[handle].stayers--; ring[handle].has_producer = false };
    start_listening();
    d_step {
        make_ring();
        ring[named].first_ring = ring[handle].first_ring;
        ring[named].published_before = ring[handle].published_before + ring[handle].head;
        lock_ring()
    }
}

inline gpuring_close()
{
    if
    :: bug == REMOVE_LISTENER_BEFORE_UNLOCKING ->
        d_step { notify(review_is_due) };
        d_step { ring[handle].stayers--; handle = 0 }
    :: else -> d_step { ring[handle].stayers--; handle = 0; notify(review_is_due) }
    fi
}

/* gpuring_set_ring(): a reference to the first set's attachment, if it is still in the ring. */
inline borrow_handle()
{
    d_step { followers[0].joined -> handle = followers[0].joined; ring[handle].lingerers++ }
}

inline gr_service_announce_producer()
{
    d_step { if :: bug != NO_ANNOUNCEMENT -> notify(will_wake) :: else fi }
}

inline gpuring_producer_new()
{
    if
    :: bug == ANNOUNCE_BEFORE_LIVE ->
        gr_service_announce_producer(); ring[handle].has_producer = true
    :: else -> ring[handle].has_producer = true; gr_service_announce_producer()
    fi
}

inline publish(frames)
{
    d_step { ring[handle].head = ring[handle].head + frames; gr_wake(handle) }
}

inline gpuring_producer_free()
{
    d_step {
        ring[handle].has_producer = false;
        ring[handle].ended_at[ring[handle].endings] = ring[handle].head;
        ring[handle].endings++;
        gr_wake(handle)
    }
}

/* == Readers == */

inline add_reader()
{
    run library_threads(readers);
    run caller(readers);
    readers++
}

/* A set that has yet to look. */
inline add_new_set()
{
    is_set = true;
    followers[readers].was_out = true;
    joiners[readers].needs_look = true;
    joiners[readers].review_is_due = true;
    add_reader()
}

inline add_reader_in_ring()
{
    if
    :: !named -> make_ring()
    :: else
    fi;
    attach_reader(named);
    joiners[readers].newest = named;
    joiners[readers].is_watching = is_set;
    joiners[readers].review_is_due = is_set;
    followers[readers].joined = named;
    followers[readers].last_ring = named;
    add_reader()
}

inline add_set()
{
    is_set = true;
    add_reader_in_ring()
}

/* == Scenarios == */

/* When nothing more can happen. */
inline check_outcome(me)
{
    assert(!has_unread && !joiner.has_news);
    assert(!ring[named].has_producer || follower.joined == named);
    assert(follower.counted == published || follower.was_told_of_gap || follower.was_out);
    assert(!is_set || !follower.joined || here.stayers || here.has_producer)
}

inline replace_twice()
{
    publish(1); replace();
    publish(2); replace();
    gpuring_producer_new(); publish(1)
}

inline replace_and_go()
{
    failures_left = 1;
    replace(); publish(1); gpuring_close();
    if
    :: gpuring_create(); gpuring_producer_new(); publish(1)
    :: skip
    fi
}

init
{
    c_code { scenario = atoi(getenv("SCENARIO")); bug = atoi(getenv("BUG")); };
    if
    :: scenario == 1 -> /* a set starts as its ring is created */
        atomic { add_new_set() };
        gpuring_create(); gpuring_producer_new(); publish(1)
    :: scenario == 2 -> /* a program comes and goes as a set leaves, and the next one stays */
        atomic { add_set() };
        gpuring_create(); gpuring_producer_new(); publish(1); gpuring_producer_free();
        gpuring_close();
        gpuring_create(); gpuring_producer_new(); publish(2)
    :: scenario == 3 -> /* the same, with producers on a handle that is attached already */
        atomic { add_set() };
        borrow_handle();
        gpuring_producer_new(); publish(1); gpuring_producer_free();
        gpuring_producer_new(); publish(2)
    :: scenario == 4 -> /* a producer starts on one set's handle, as another set leaves */
        atomic { add_set(); add_set() };
        borrow_handle(); gpuring_producer_new()
    :: scenario == 5 -> /* a ring is left to two sets, one of which has yet to join */
        atomic { add_set(); add_new_set(); lock_ring() };
        gpuring_close()
    :: scenario == 6 -> /* a set's joins fail */
        atomic { make_ring(); lock_ring(); add_new_set(); failures_left = 2 };
        gpuring_producer_new(); publish(1)
    :: scenario == 7 -> /* a follower's ring is replaced twice */
        atomic { add_reader_in_ring(); lock_ring() };
        replace_twice()
    :: scenario == 8 -> /* a set's ring is replaced twice */
        atomic { add_set(); lock_ring() };
        replace_twice()
    :: scenario == 9 -> /* a follower's ring is replaced by one that goes, and a join may fail */
        atomic { add_reader_in_ring(); lock_ring() };
        replace_and_go()
    :: scenario == 10 -> /* the same, for a set */
        atomic { add_set(); lock_ring() };
        replace_and_go()
    fi;
accept: /* so that Spin reports any cycle from here on */
    timeout;
    d_step { check_outcome(0); if :: readers > 1 -> check_outcome(1) :: else fi }
}
