/* Which frame of a ring an origin names. Nothing here pins or waits. */
#ifndef GR_SEARCH_H
#define GR_SEARCH_H

#include "protocol/layout.h"

enum gr_search {
    GR_SEARCH_ELSEWHERE,
    GR_SEARCH_NUMBERED,    /* it was published here, and may have been overwritten since */
    GR_SEARCH_LEFT_OUT,    /* of the frames that were carried here from its ring */
    GR_SEARCH_PASSED,      /* it is older than all of those that are left */
    GR_SEARCH_YET_TO_COME, /* or newer */
};

/* Gives the frame's sequence number with GR_SEARCH_NUMBERED. With that or GR_SEARCH_PASSED, age is
 * how many frames there have been since, itself included. */
enum gr_search gr_search(const struct gr_control *control,
                         const struct gpuring_frame_origin *origin, uint64_t *sequence,
                         uint64_t *age);

#endif
