/* One name that a set may find a ring under: watching its directory, and joining on a thread.
 * Unless it says otherwise, all of this needs the service thread's lock. */
#ifndef GR_CANDIDATE_H
#define GR_CANDIDATE_H

#include "base/clock.h"
#include "discovery/dir_watch.h"
#include "multi/set_join.h"

/* Lets a creator see that it is alone, before we come to look. */
#define GR_AFTER_CHANGE (2 * GR_MS)
/* When the user has no inotify instance or watch left. */
#define GR_UNWATCHED_PERIOD (250 * GR_MS)

/* What the candidates of one set share. */
struct gr_search {
    struct gr_set_terms terms;
    int news_fd;
    char root[PATH_MAX];
    struct gr_candidate *candidates, *indexed[GPURING_SET_MAX_RINGS];
    uint32_t count;
    atomic_bool has_news, has_left_out; /* the set reads these two without the lock */
    char left_out[GPURING_MAX_NAME + 1];
};

/* It gets an index once a ring is found there, and then stays. */
struct gr_candidate {
    struct gr_search *search;
    struct gr_candidate *next;
    char name[GPURING_MAX_NAME + 1];
    uint32_t index;
    bool is_named, is_left_out;
    struct gr_dir_watch watch;
    struct gr_timer review;
    bool needs_look, is_joined, tells_of_leavers;
    int64_t retry_at, retry_pause;
    struct gr_bookmark bookmark;

    pthread_t thread;
    bool has_thread, is_busy;
    struct gpuring_consumer *to_close;

    /* For the set to collect. */
    bool has_news, someone_left;
    struct gpuring_consumer *joined;
    int error;
    struct gr_message_copy message;
};

/* Finds or makes one. Gives NULL when memory runs out. */
struct gr_candidate *gr_candidate_for(struct gr_search *search, const char *name);

/* Gives false if none is left. */
bool gr_candidate_give_index(struct gr_candidate *candidate);

/* Has it look for a ring soon. */
void gr_candidate_poke(struct gr_candidate *candidate);

/* Records the outcome of a try, whose message is this thread's. */
void gr_candidate_conclude(struct gr_candidate *candidate, int error);

/* Has a thread close the consumer. The next newcomer in the directory makes it join again. */
void gr_candidate_take_back(struct gr_candidate *candidate, struct gpuring_consumer *consumer);

/* Without the lock, once the search is giving up and its watch and timer are stopped. */
void gr_candidate_free(struct gr_candidate *candidate);

#endif
