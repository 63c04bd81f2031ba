#include "multi/choose.h"

#include "base/clock.h"
#include "multi/match.h"

int gr_choice_check(const struct gr_choice *choice, bool is_lossless)
{
    const struct gpuring_set_request *request = &choice->request;

    if (!choice->frames || !choice->max_frames)
        return gr_fail(EINVAL, "there must be room for at least one frame");
    if (request->match > GPURING_MATCH_CAPTURE_TIME || request->reserved)
        return gr_fail(EINVAL, "a match or reserved field is set that this library does not know");
    if (request->max_age_ns < 0 || request->within_ns < 0)
        return gr_fail(EINVAL, "max_age_ns and within_ns cannot be negative");
    if (!request->match && (request->within_ns || request->min_frames))
        return gr_fail(EINVAL, "within_ns and min_frames need a time to match by");
    if (request->max_age_ns && is_lossless)
        return gr_fail(EINVAL, "a lossless set gives every frame, however old: not max_age_ns");
    return 0;
}

static uint32_t fewest_frames(const struct gr_feeds *feeds,
                              const struct gpuring_set_request *request)
{
    if (!request->match)
        return 1;
    if (request->min_frames)
        return request->min_frames;
    return feeds->count > 2 ? feeds->count : 2;
}

static bool is_too_old(const struct gr_feed *feed, int64_t max_age_ns, int64_t now)
{
    struct gr_stamp stamp;

    return max_age_ns && feed->offer == GR_OFFERS_FRAME && gr_feed_stamp(feed, 0, &stamp) &&
           stamp.publish_ns < now - max_age_ns;
}

static int survey(struct gr_feeds *feeds, const struct gpuring_set_request *request, int64_t now)
{
    feeds->wants_newest = !request->match;
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++) {
        int error = feed->current ? gr_member_check(&feed->current->member) : 0;
        if (error)
            return error;
        gr_feed_look(feed);
        if (feed->spin_policy.began && feed->offer != GR_OFFERS_AFTER_GPU)
            gr_spin_policy_end(&feed->spin_policy, feed->offer == GR_OFFERS_FRAME, now);
        while (is_too_old(feed, request->max_age_ns, now))
            gr_feed_skip(feed);
    }
    return 0;
}

static uint32_t count_offers(struct gr_feeds *feeds, enum gr_offer offer)
{
    uint32_t count = 0;

    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        count += feed->offer == offer;
    return count;
}

static bool is_awaited(const struct gr_feed *feed)
{
    return (feed->offer == GR_OFFERS_NOTHING || feed->offer == GR_OFFERS_AFTER_GPU) &&
           (feed->state == GPURING_SET_WAITING || feed->state == GPURING_SET_RUNNING) &&
           !feed->is_silent && !feed->error;
}

static const struct gr_feed *first_awaited(struct gr_feeds *feeds)
{
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (is_awaited(feed))
            return feed;
    return NULL;
}

/* For a batch that has enough frames: whether to hold it back for more. */
static bool keeps_filling(struct gr_chooser *chooser, struct gr_feeds *feeds,
                          struct gr_choice *choice, int64_t now)
{
    if (!choice->request.fill_ns || !first_awaited(feeds))
        return false;
    if (!chooser->filling_since)
        chooser->filling_since = now;
    choice->due = gr_time_after(chooser->filling_since, choice->request.fill_ns);
    if (now < choice->due && !choice->is_last_try)
        return true;
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        feed->is_silent |= is_awaited(feed);
    return false;
}

static void take_turns(struct gr_chooser *chooser, struct gr_feeds *feeds, uint32_t room)
{
    uint32_t index = chooser->next_turn;

    for (uint32_t i = 0; i < feeds->count; i++, index++) {
        index = index < feeds->count ? index : 0;
        struct gr_feed *feed = &feeds->feed[index];
        feed->is_chosen = room && feed->offer == GR_OFFERS_FRAME;
        if (feed->is_chosen && --room == 0)
            chooser->next_turn = index + 1;
    }
}

/* Gives 0 if producers have overwritten the batch since it was chosen. */
static uint32_t take(struct gr_chooser *chooser, struct gr_feeds *feeds, struct gr_choice *choice)
{
    const struct gpuring_set_request *request = &choice->request;
    uint32_t count = 0;

    if (request->match && !feeds->is_lossless)
        gr_match_catch_up(feeds, request);
    take_turns(chooser, feeds, choice->max_frames);
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++) {
        struct gpuring_frame *frame = feed->is_chosen ? gr_feed_take(feed) : NULL;
        feed->is_chosen = frame != NULL;
        /* The caller is about to be busy, which says nothing of how long GPU work takes. */
        if (feed->spin_policy.began)
            gr_spin_policy_end(&feed->spin_policy, false, 0);
        if (frame && choice->indexes)
            choice->indexes[count] = (uint32_t)(feed - feeds->feed);
        if (frame)
            choice->frames[count++] = frame;
    }
    if (!request->match ||
        (count >= fewest_frames(feeds, request) && gr_match_holds(request, choice->frames, count)))
        return count;
    struct gpuring_frame **frame = choice->frames;
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (feed->is_chosen)
            gr_feed_put_back(feed, *frame++);
    return 0;
}

static uint32_t count_over(struct gr_feeds *feeds)
{
    uint32_t count = 0;

    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        count += gr_feed_is_over(feed);
    return count;
}

/* Too few rings are left for a match, so their frames must not hold their producers up. */
static void skip_unmatchable(struct gr_feeds *feeds)
{
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        for (int i = 0; i < GPURING_MAX_SLOTS && feed->offer == GR_OFFERS_FRAME; i++)
            gr_feed_skip(feed);
}

static int end_of_streams(struct gr_feeds *feeds)
{
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (feed->state != GPURING_SET_ENDED)
            return gr_fail(EOWNERDEAD, "every stream is over, but %s '%s' %s",
                           feed->error ? "ring" : "the producer of ring", feed->name,
                           feed->error ? "could not be joined" : "crashed");
    return gr_fail_quickly(EPIPE, "every stream has ended");
}

static bool is_all_held(struct gr_feeds *feeds)
{
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (feed->state == GPURING_SET_RUNNING && feed->offer != GR_OFFERS_AFTER_RELEASE)
            return false;
    return count_offers(feeds, GR_OFFERS_AFTER_RELEASE) > 0;
}

/* With too few frames for a batch: gives 0 if waiting may help. */
static int check_prospects(struct gr_feeds *feeds, struct gr_choice *choice, int64_t now)
{
    uint32_t over = feeds->is_lossless || choice->request.match ? count_over(feeds) : 0;

    if (over && feeds->count - over < fewest_frames(feeds, &choice->request)) {
        skip_unmatchable(feeds);
        over = count_over(feeds);
        if (count_offers(feeds, GR_OFFERS_FRAME))
            choice->due = now;
    }
    if (feeds->is_lossless && over && over == feeds->count)
        return end_of_streams(feeds);
    if (is_all_held(feeds))
        return gr_fail_quickly(ENOBUFS, "at the hold limit: give frames back, or raise max_holds");
    return 0;
}

static int try_batch(struct gr_chooser *chooser, struct gr_feeds *feeds, struct gr_choice *choice,
                     int64_t now)
{
    uint32_t ready = count_offers(feeds, GR_OFFERS_FRAME);

    if (ready < fewest_frames(feeds, &choice->request)) {
        chooser->filling_since = 0;
        return check_prospects(feeds, choice, now);
    }
    if (ready < choice->max_frames && keeps_filling(chooser, feeds, choice, now))
        return 0;
    chooser->filling_since = 0;
    choice->due = now;
    return (int)take(chooser, feeds, choice);
}

int gr_choose(struct gr_chooser *chooser, struct gr_feeds *feeds, struct gr_choice *choice,
              int64_t now)
{
    const struct gpuring_set_request *request = &choice->request;

    gr_feeds_collect(feeds);
    if (fewest_frames(feeds, request) > choice->max_frames)
        return gr_fail(EINVAL, "a match needs %u frames, and there is room for %u",
                       fewest_frames(feeds, request), choice->max_frames);
    int result = gr_finder_check(feeds->finder);
    if (!result)
        result = survey(feeds, request, now);
    if (!result && request->match)
        result = gr_match_align(feeds, request);
    choice->due = result ? now : GR_NEVER;
    if (!result)
        result = try_batch(chooser, feeds, choice, now);
    if (result)
        return result;
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        choice->due = gr_earlier(choice->due, gr_feed_tend(feed, now));
    return -EAGAIN;
}

int gr_choice_timed_out(struct gr_feeds *feeds, const struct gr_choice *choice)
{
    if (!feeds->count)
        return gr_fail(ETIMEDOUT, "timed out: no ring matches the set's patterns");
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++)
        if (choice->request.match && feed->offer != GR_OFFERS_FRAME)
            return gr_fail(ETIMEDOUT, "timed out: ring '%s' has no frame that matches", feed->name);
    if (choice->request.match)
        return gr_fail(ETIMEDOUT, "timed out: a match needs %u rings, and the set has %u",
                       fewest_frames(feeds, &choice->request), feeds->count);
    return gr_fail(ETIMEDOUT, "timed out: no ring of the set has a new frame");
}
