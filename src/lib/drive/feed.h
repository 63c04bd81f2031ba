/* How frames of one kind reach the caller's graph. */
#ifndef GR_DRIVE_FEED_H
#define GR_DRIVE_FEED_H

#include "batch/launch.h"
#include "drive/delivery.h"
#include "gpuring_drive.h"
#include "member/member.h"

/* What a drive's graph is built from. Two that have the same bytes build the same graph. */
struct gr_feed {
    struct gr_delivery delivery;
    cu_function converter_kernel; /* or NULL */
    struct gr_launch conversion;
};

/* Where frames go. It starts as zeroes. The caller of each function has entered the context. */
struct gr_target {
    struct gpuring_drive_options options; /* whose desc is NULL, or the next field */
    struct gpuring_desc desc;
    cu_pointer staging; /* the converter reads this copy, whose address never changes */
    uint64_t staging_size;
    struct gpuring_batch_row row;
};

int gr_target_start(struct gr_target *target, const struct gpuring_drive_options *options,
                    cu_context context);
void gr_target_free(struct gr_target *target);

/* Fills in a zeroed feed for a held frame, or gives -EINVAL if the graph does not expect it.
 * Earlier feeds then cease to be good, unless they are the same. */
int gr_feed_plan(struct gr_feed *feed, struct gr_target *target, const struct gr_hold *hold,
                 cu_stream stream);

#endif
