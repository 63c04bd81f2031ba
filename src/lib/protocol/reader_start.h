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

#endif
