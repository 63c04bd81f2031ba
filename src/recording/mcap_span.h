/* Finds the chunks of a recording that a span of time needs, and reads no other. */
#ifndef RECORDING_MCAP_SPAN_H
#define RECORDING_MCAP_SPAN_H

#include "recording/mcap_channels.h"

/* Set the first field, and zero the rest. */
struct mcap_span {
    struct mcap_channels *channels;

    struct buffer chunks; /* all of the file's, in their order */
    size_t next;
    uint64_t chunk_end; /* of the one that is being read, or 0 */
    uint64_t end;       /* of the last one, or 0 if the file must be read whole */
    bool reaches_end;   /* the span goes on after that one */
};

/* Finds the times of a file's first and last messages in a few small reads, if it can. A recording
 * without a summary may go on for ever. */
bool mcap_peek_times(int fd, uint64_t size, struct time_span *times);

/* Chooses chunks through the index, or else by their heads, up to any damage. Those are the span's
 * own that have a ring which is wanted, and those of its video since the key frame before. */
enum media_result mcap_span_begin(struct mcap_span *span);
void mcap_span_free(struct mcap_span *span);

/* Gives the next record of those chunks, or MEDIA_END. */
enum media_result mcap_span_next(struct mcap_span *span, struct mcap_record *record);

#endif
