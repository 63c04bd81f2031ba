/* == Rings, and their directory == */

typedef Ring {
    byte stayers, lingerers; /* attachments, by their locks */
    bool has_producer, replaced;
    byte head, endings, ended_at[RUNS];
    byte first_ring, published_before /* lineage.c */
}

Ring ring[RINGS + 1];
byte named;         /* the last ring to take the name */
bool has_newcomer;  /* a creator is listening, and has no ring yet */
byte failures_left; /* joins that may yet fail */

#define has_ring (ring[named].stayers + ring[named].lingerers > 0 && !ring[named].replaced)
#define oldest(r) max(ring[r].head - 1, 0)
#define published (ring[1].head + ring[2].head + ring[3].head)

/* == Readers == */

#define ENOENT 1
#define EOWNERDEAD 2
#define EFAILED 3

/* How far the joining thread is. */
#define LOOKING 1
#define CONCLUDING 2

typedef Place { byte next, endings } /* a frame, and how many endings have been passed */

typedef Joiner {
    byte newest, queue, after_gap; /* a ring, and two sets of rings */
    byte left_ring;
    Place left_at;
    byte opening, opened, open_error, error;
    bool is_watching, will_wake; /* for an event that it has yet to read */
    bool review_is_due, polls;
    bool needs_look, knows_of_replacement, is_absent, was_deserted;
    bool has_news, has_new_error, has_lingered;
    bool is_telling, is_leaving /* in each of these, the service thread's lock is held */
}

typedef Follower {
    byte joined;
    Place place[RINGS + 1];
    byte skipped[RINGS + 1]; /* before its start there */
    bool is_armed, is_posted; /* for its member in that ring */
    bool is_signalled, has_reports, is_listed; /* a set's news_fd, finder and input */

    /* For the checks. */
    byte counted;
    byte last_ring;
    Place given; /* in that ring */
    bool was_told_of_gap, was_out
}

Joiner joiners[READERS];
Follower followers[READERS];

#define joiner joiners[me]
#define follower followers[me]
#define lock_is_free (!joiner.is_telling && !joiner.is_leaving)

/* A change in the directory, by what on_dir_entry() does about it: will_wake for a producer or for
 * one who stays, and review_is_due for a listener that has gone. */
#define hear(me, event) joiners[me].event = joiners[me].event || joiners[me].is_watching
#define notify(event) hear(0, event); hear(1, event)

inline post(me, r)
{
    follower.is_posted = follower.is_posted || (follower.is_armed && follower.joined == r)
}

inline gr_wake(r)
{
    post(0, r); post(1, r)
}

inline attach_reader(r)
{
    if
    :: is_set -> ring[r].lingerers++
    :: else -> ring[r].stayers++
    fi;
    if
    :: !is_set || bug == LINGERERS_WAKE -> notify(will_wake)
    :: else
    fi
}

/* A replaced ring's listeners have gone already. */
inline detach_reader(r)
{
    if
    :: is_set -> ring[r].lingerers--
    :: else -> ring[r].stayers--
    fi;
    if
    :: !ring[r].replaced -> notify(review_is_due)
    :: else
    fi
}
