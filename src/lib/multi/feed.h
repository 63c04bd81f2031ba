/* One ring of a set, as the set's caller reads it. All of this needs the set's lock. */
#ifndef GR_FEED_H
#define GR_FEED_H

#include "multi/finder.h"
#include "multi/set_wait.h"

/* What a feed had to offer when it was last looked at. */
enum gr_offer {
    GR_OFFERS_NOTHING, /* and its ring will signal when that changes */
    GR_OFFERS_FRAME,
    GR_OFFERS_AFTER_GPU,     /* the frame's work, or that behind the caller's releases */
    GR_OFFERS_AFTER_RELEASE, /* the caller is at the hold limit */
};

/* A finished frame's times, read without holding it. */
struct gr_stamp {
    uint64_t sequence;
    int64_t publish_ns, source_ns, capture_ns;
    uint32_t capture_clock;
};

struct gr_feeds;

struct gr_feed {
    struct gr_feeds *all;
    const char *name;
    struct gpuring_consumer *consumer; /* NULL while the set is not in the ring */
    struct gr_consumer *current;       /* likewise */
    enum gr_offer offer;
    enum gpuring_set_state state;
    int error;
    bool is_armed;
    bool is_silent; /* it has missed a batch that waited for it */
    bool is_chosen; /* for the batch that is being taken */
    int64_t last_frame_ns, leave_at;
    struct gr_stamp stamp, best; /* for matching */
    struct gr_spin_policy spin_policy;
    struct gr_wakeup wakeup;
    uint64_t received, skipped, lost; /* by its earlier consumers */
};

struct gr_feeds {
    struct gr_finder *finder;
    struct gr_set_wait wait;
    bool is_lossless;
    bool wants_newest; /* otherwise frames come in order, and matching picks among them */
    uint32_t count;
    struct gr_feed feed[GPURING_SET_MAX_RINGS];
};

static inline struct gr_feed *gr_feeds_end(struct gr_feeds *feeds)
{
    return feeds->feed + feeds->count;
}

/* Takes on the rings that the finder has found, joined or failed to join. */
void gr_feeds_collect(struct gr_feeds *feeds);
void gr_feeds_close(struct gr_feeds *feeds);

/* Sets feed->offer, having dealt with any ending or replacement on the way. */
void gr_feed_look(struct gr_feed *feed);

/* For a feed that has been looked at: leaves a ring that has had no producer for long enough, and
 * gives the time at which to look again if nothing signals. */
int64_t gr_feed_tend(struct gr_feed *feed, int64_t now);

/* Whether its stream has ended, crashed or failed, with no new producer so far. */
bool gr_feed_is_over(const struct gr_feed *feed);

/* The next four are for a feed that offers a frame. */

/* Finds the first finished frame that it would give, from a sequence number on. */
bool gr_feed_stamp(const struct gr_feed *feed, uint64_t from, struct gr_stamp *stamp);

/* Gives NULL if a producer has taken the slot since. */
struct gpuring_frame *gr_feed_take(struct gr_feed *feed);

/* Releases a frame that was just taken, and counts it as skipped. */
void gr_feed_put_back(struct gr_feed *feed, struct gpuring_frame *frame);

/* Skips one frame, and looks again. */
void gr_feed_skip(struct gr_feed *feed);

void gr_feed_describe(struct gr_feed *feed, struct gpuring_set_info *info);

#endif
