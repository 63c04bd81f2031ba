/* A consumer in one ring: joining it, acquiring frames and giving them back. */
#ifndef GR_ACQUIRE_H
#define GR_ACQUIRE_H

#include "member/member.h"
#include "protocol/reader_start.h"

struct gr_consumer {
    struct gr_member member;
    struct gr_reader reader;
    bool early, tells_losses;
    uint32_t stage_joins_told; /* how many had joined the last stage, when it last had no member */
    /* For a follower, which gives -ESTALE only once its joiner has news. Otherwise NULL. */
    bool (*has_news)(void *joined);
    void *joined;
    bool is_at_replacement; /* its last -ESTALE was for that, and not for growth */
};

/* Checks options for a ring with so many stages. */
int gr_consumer_check(const struct gpuring_consumer_options *options, uint32_t stages);

/* Where options ask to start. */
enum gr_start gr_consumer_start(const struct gpuring_consumer_options *options);

/* The options have been read, and are yet to be checked. Close the result as a member. */
int gr_consumer_join(struct gpuring *ring, const struct gpuring_consumer_options *options,
                     enum gr_start start, struct gr_consumer **result);

/* As gpuring_acquire(). */
int gr_acquire(struct gr_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
               struct gpuring_frame **frame);

/* What an attempt to acquire is asked for, and where it leaves the hold that it has begun. */
struct gr_acquiring {
    bool early;
    struct gr_hold *hold;
};

/* The usual attempt. */
gr_attempt gr_try_acquire;

/* The same as gr_acquire(), by any attempt. The stream has been checked. */
int gr_acquire_by(struct gr_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                  gr_attempt *attempt, struct gr_acquiring *request, struct gpuring_frame **frame);

/* Gives back a frame that was acquired and cannot be delivered, and counts it as skipped. */
void gr_give_back_unseen(struct gr_hold *hold);

/* Fills in the frame of a hold that has just been taken. */
int gr_describe_hold(struct gr_hold *hold);

struct gpuring_stall gr_consumer_stall(const struct gr_consumer *consumer);

/* Releases a reader's frame whose fence, if it needs one, is already queued. */
void gr_give_back_ordered(struct gr_hold *hold, int64_t now);

/* Does a stage's part of gr_give_back(), and keeps the slot. */
int gr_pass_on(struct gr_hold *hold, gpuring_stream stream, enum gr_write_state write_state);

/* Releases a frame. For a stage, GR_QUEUED passes it on, and GR_DROPPED does not. For a
 * worker, GR_LOST counts it so. */
int gr_give_back(struct gr_hold *hold, gpuring_stream stream, enum gr_write_state write_state);

#endif
