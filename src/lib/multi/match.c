#include "multi/match.h"

enum clock { NO_CLOCK, SOURCE_CLOCK, MACHINE_CLOCK, CAMERA_CLOCK };

/* The extent of some frames' times. */
struct spread {
    const struct gpuring_set_request *request;
    int64_t earliest, latest;
    enum clock clock; /* of the first */
    uint32_t count;
};

static int64_t time_of(const struct gpuring_set_request *request, const struct gr_stamp *stamp)
{
    return request->match == GPURING_MATCH_SOURCE_TIME ? stamp->source_ns : stamp->capture_ns;
}

static enum clock clock_of(const struct gpuring_set_request *request, const struct gr_stamp *stamp)
{
    if (request->match == GPURING_MATCH_SOURCE_TIME)
        return stamp->source_ns == GPURING_NO_TIME ? NO_CLOCK : SOURCE_CLOCK;
    if (stamp->capture_clock == GPURING_CLOCK_ARRIVAL ||
        stamp->capture_clock == GPURING_CLOCK_DRIVER)
        return MACHINE_CLOCK;
    return stamp->capture_clock == GPURING_CLOCK_CAMERA ? CAMERA_CLOCK : NO_CLOCK;
}

/* Gives false if the time cannot be compared with those so far. */
static bool widen(struct spread *spread, const struct gr_stamp *stamp)
{
    int64_t time = time_of(spread->request, stamp);
    enum clock clock = clock_of(spread->request, stamp);
    bool is_first = spread->count++ == 0;

    if (is_first)
        spread->clock = clock;
    if (is_first || time < spread->earliest)
        spread->earliest = time;
    if (is_first || time > spread->latest)
        spread->latest = time;
    return clock != NO_CLOCK && clock == spread->clock;
}

/* Unsigned, because any two times may meet. */
static bool is_behind(const struct spread *spread, int64_t time)
{
    return (uint64_t)spread->latest - (uint64_t)time > (uint64_t)spread->request->within_ns;
}

static bool offers(const struct gr_feed *feed)
{
    return feed->offer == GR_OFFERS_FRAME;
}

/* Skips what it refuses, since a camera's later frames may have a better clock. */
static int refuse(const struct gpuring_set_request *request, struct gr_feed *first,
                  struct gr_feed *feed)
{
    enum clock clock = clock_of(request, &feed->stamp);

    gr_feed_skip(feed);
    if (clock == NO_CLOCK)
        return gr_fail(EDOM, "a frame of ring '%s' has no %s time to match by", feed->name,
                       request->match == GPURING_MATCH_SOURCE_TIME ? "source" : "capture");
    gr_feed_skip(first);
    return gr_fail(EDOM,
                   "ring '%s' has capture times from its camera's clock, and ring '%s' from this "
                   "machine's: they cannot be compared",
                   (clock == CAMERA_CLOCK ? feed : first)->name,
                   (clock == CAMERA_CLOCK ? first : feed)->name);
}

static int align_once(struct gr_feeds *feeds, const struct gpuring_set_request *request)
{
    struct spread spread = {.request = request};
    struct gr_feed *first = NULL;

    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++) {
        if (!offers(feed))
            continue;
        if (!gr_feed_stamp(feed, 0, &feed->stamp)) {
            gr_feed_look(feed);
            return -EAGAIN;
        }
        first = first ? first : feed;
        if (!widen(&spread, &feed->stamp))
            return refuse(request, first, feed);
    }
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (offers(feed) && is_behind(&spread, time_of(request, &feed->stamp)))
            gr_feed_skip(feed);
    return is_behind(&spread, spread.earliest) ? -EAGAIN : 0;
}

/* The bound lets a timeout through, when producers fill rings as fast as we empty them. */
int gr_match_align(struct gr_feeds *feeds, const struct gpuring_set_request *request)
{
    int result = -EAGAIN;

    for (int round = 0; round < GPURING_MAX_SLOTS && result == -EAGAIN; round++)
        result = align_once(feeds, request);
    return result;
}

/* Moves the stamps on, and notes them if they agree. Gives false when a feed has no more. */
static bool step(struct gr_feeds *feeds, const struct gpuring_set_request *request)
{
    struct spread spread = {.request = request};

    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (offers(feed) && !widen(&spread, &feed->stamp))
            return false;
    bool agree = !is_behind(&spread, spread.earliest), has_more = spread.count > 0;
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++) {
        if (!offers(feed))
            continue;
        if (agree)
            feed->best = feed->stamp;
        if (agree || is_behind(&spread, time_of(request, &feed->stamp)))
            has_more = has_more && gr_feed_stamp(feed, feed->stamp.sequence + 1, &feed->stamp);
    }
    return has_more;
}

void gr_match_catch_up(struct gr_feeds *feeds, const struct gpuring_set_request *request)
{
    for (int round = 0; round < GPURING_MAX_SLOTS && step(feeds, request); round++) {
    }
    /* By publish time too, since sequence numbers start again in a replacement. */
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        while (offers(feed) && gr_feed_stamp(feed, 0, &feed->stamp) &&
               feed->stamp.sequence < feed->best.sequence &&
               feed->stamp.publish_ns <= feed->best.publish_ns)
            gr_feed_skip(feed);
}

bool gr_match_holds(const struct gpuring_set_request *request, struct gpuring_frame *const *frames,
                    uint32_t count)
{
    struct spread spread = {.request = request};

    for (uint32_t i = 0; i < count; i++) {
        struct gr_stamp stamp = {.source_ns = frames[i]->source_time_ns,
                                 .capture_ns = frames[i]->capture_time_ns,
                                 .capture_clock = frames[i]->capture_clock};
        if (!widen(&spread, &stamp))
            return false;
    }
    return !is_behind(&spread, spread.earliest);
}
