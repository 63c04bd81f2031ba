/* Keeping up with one name: joining each ring that has it, even while the program is busy.
 *
 * The service thread hears of replacements and of changes in the name's directory. It starts a
 * thread for each try, so that a ring that is slow to answer delays nobody. The owner takes the
 * rings that were joined, in order. Unless it says otherwise, all of this needs the service
 * thread's lock. */
#ifndef GR_JOINER_H
#define GR_JOINER_H

#include "base/clock.h"
#include "discovery/dir_watch.h"
#include "discovery/ring_dir.h"
#include "follow/opener.h"

/* Lets a creator see that it is alone, before we come to look. */
#define GR_AFTER_CHANGE (2 * GR_MS)
/* When the user has no inotify instance or watch left. */
#define GR_UNWATCHED_PERIOD (250 * GR_MS)

/* What the joiners of one follower or set share. The callbacks run with the lock held. */
struct gr_joiner_owner {
    struct gr_opener opener;
    void (*on_news)(struct gr_joiner *joiner);

    /* The rest are for a set, which also joins and leaves rings that replace none. */
    bool is_set;
    int mark_fd; /* for gr_waiters_mark() */
    int64_t linger_ns;
    enum gr_start later_start;                 /* in such a ring, if it was not there at first */
    void (*admit)(struct gr_joiner *joiner);   /* may set is_admitted, now that there is a ring */
    void (*discard)(struct gr_joiner *joiner); /* one that is not admitted, and has no directory */
};

struct gr_joiner {
    struct gr_joiner_owner *owner;
    struct gr_ring_dir dir; /* never open */
    bool is_admitted;       /* until then it only looks for a ring, and has no news */
    enum gr_start start;

    struct gr_joined *newest; /* the last ring joined, which the owner may have taken; or NULL */
    struct gr_reader_place left_at;
    struct gr_replacement_watch replacement;
    struct gr_dir_watch root_watch, dir_watch;
    struct gr_timer review;
    bool needs_look, is_opening, is_marked, knows_of_replacement;
    int64_t retry_at, retry_pause;
    int64_t absent_since, deserted_since; /* or 0 */

    /* News, in this order. The flag may be read without the lock. */
    atomic_bool has_news;
    struct gr_joined *queue;
    bool has_new_error, has_lingered;
    int error; /* of the last try: -ENOENT for no ring, -EOWNERDEAD for a replacement that went */
    struct gr_message_copy message;
};

/* The first four fields are set, and the rest zero. first is a ring that the owner is already in,
 * or NULL. */
void gr_joiner_start(struct gr_joiner *joiner, struct gr_joined *first);

/* Has it look at the name soon. */
void gr_joiner_wake(struct gr_joiner *joiner);

/* For whoever has read a replaced ring, a struct gr_joined, to its end. It needs no lock. */
bool gr_joiner_has_news_after(void *joined);

/* Gives 0 if the queue has a ring, an error once, or -EAGAIN. */
int gr_joiner_peek(struct gr_joiner *joiner);
struct gr_joined *gr_joiner_pop(struct gr_joiner *joiner);

/* Lets go of the newest ring, if it has lingered, is still deserted and has nothing to read. The
 * owner then closes it. The next producer there, or ring, makes it join again. */
bool gr_joiner_leave(struct gr_joiner *joiner);

/* Whether it is in no ring, knows of none, and has told its owner so. */
bool gr_joiner_is_idle(const struct gr_joiner *joiner);

/* Takes an idle joiner's admission back. */
void gr_joiner_dismiss(struct gr_joiner *joiner);

/* For when the directory of all rings has been made anew, and mark_fd closed. */
void gr_joiner_mark_again(struct gr_joiner *joiner);

/* Gives what gr_dir_watch_stop() does. If it may be opening, make the opener give up first, finish
 * its background afterwards, and then close the queue. */
int gr_joiner_stop(struct gr_joiner *joiner);

#endif
