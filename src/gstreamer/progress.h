/* Carries a stream's gaps and endings from gpuringsrc to gpuringsink.
 *
 * Each buffer says how many frames its stream has had so far. So the sink also counts those that
 * the pipeline discards, and counts no gap twice when a buffer is repeated. */
#ifndef GST_GPURING_PROGRESS_H
#define GST_GPURING_PROGRESS_H

#include <gpuring.h>
#include <gst/gst.h>

struct ending {
    gboolean failed;
    gboolean goes_on; /* the source waits for another producer, so no EOS follows */
};

/* == For the source == */

struct progress {
    guint reader; /* no other reader in this process has the same */
    guint64 received, missed;
    guint64 last_gap; /* just before the last frame */
};

void progress_start(struct progress *progress);
void progress_add(struct progress *progress, const struct gpuring_frame *frame);
void progress_to_fields(const struct progress *progress, GstStructure *fields);

/* missed is the reader's total, which includes any frames after its last. */
GstEvent *progress_ending_event(const struct progress *progress, guint64 missed,
                                struct ending ending);

/* == For the sink == */

/* Starts as zeroes. */
struct gaps {
    guint reader;    /* that the last buffer came from */
    guint64 counted; /* of that reader's frames, those that have come or were counted as missing */
    guint64 total;   /* all its frames, as of its last ending */
};

/* How many frames are missing before a buffer with these fields, which may be NULL. */
guint64 gaps_take_before(struct gaps *gaps, const GstStructure *fields);

/* Gives zeroes if the event is no ending. */
struct ending gaps_read_ending(struct gaps *gaps, GstEvent *event);

/* How many are missing between the last buffer and the last ending. */
guint64 gaps_take_rest(struct gaps *gaps);

#endif
