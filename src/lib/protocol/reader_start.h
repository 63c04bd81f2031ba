/* Where a joining consumer's cursor starts. */
#ifndef GR_READER_START_H
#define GR_READER_START_H

#include "protocol/reader.h"

enum gr_start {
    GR_START_NEXT,
    GR_START_NEWEST,
    GR_START_OLDEST, /* it answers for every frame of the ring, as one that has followed must */
};

/* Places a joining member's cursor, and makes the member live. producers is how many it expects
 * before an ending, or 0. */
void gr_reader_start(struct gr_reader *reader, const struct gr_control *control, uint32_t member,
                     enum gr_start start, uint32_t producers);

/* Where a reader has got to in one ring. */
struct gr_reader_place {
    uint64_t ring_id, next, dropped;
    uint64_t run, last_ended_run, crashes_told;
};

struct gr_reader_place gr_reader_place(const struct gr_reader *reader);

/* For a reader that has just started. If the place is in its ring, it gets no frame or ending
 * twice, and counts the frames that it missed. */
void gr_reader_resume(struct gr_reader *reader, const struct gr_reader_place *place);

/* For a reader that takes over from one in a replaced ring: its count of producers goes on. */
void gr_reader_follow(struct gr_reader *reader, const struct gr_reader *old);

#endif
