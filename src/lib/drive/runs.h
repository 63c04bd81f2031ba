/* The runs of a drive's graph on its stream, of which the last may be waiting for its frame. The
 * caller has entered the context, except to decide. */
#ifndef GR_RUNS_H
#define GR_RUNS_H

#include "drive/delivery.h"
#include "member/member.h"

/* How late the service thread frees a stream, if the caller is held up in the driver. */
#define GR_RUNS_SLACK (10 * GR_MS)

/* It starts as zeroes, with its stream set. */
struct gr_runs {
    cu_stream stream;
    struct gr_orders *orders;
    cu_pointer state;
    uint64_t count;

    /* Whose trigger they wait on. These change under the service thread's lock. */
    struct gpuring *ring; /* retained, since a run may read the trigger after the reader has left */
    uint32_t reader;

    struct gr_timer watch;
    atomic_bool is_watched;
    gr_word last_to_wait;
    _Atomic int64_t waits_until;
};

/* Moves to a reader's trigger, once the runs so far have ended. */
int gr_runs_move(struct gr_runs *runs, const struct gr_member *reader);

/* After the first move. */
int gr_runs_start(struct gr_runs *runs);

/* Waits for the runs, and frees all but the ring. */
void gr_runs_stop(struct gr_runs *runs);

/* Fills in where the kernel finds its orders. */
void gr_runs_describe(const struct gr_runs *runs, struct gr_delivery *delivery);

/* Queues a run on a frame that is held. */
int gr_runs_queue(struct gr_runs *runs, cu_executable graph, uint32_t slot);

/* Whether the stream is near enough to its last run to queue one ahead. */
bool gr_runs_have_room(const struct gr_runs *runs);

/* Queues a run that waits, until a time at the latest. After success, gr_runs_decide() must follow.
 */
int gr_runs_queue_ahead(struct gr_runs *runs, cu_executable graph, int64_t until);

/* Frees that run with a pick, and gives whether it runs the graph. That is the other way round if a
 * producer or the service thread came first. The reader is not on standby. */
bool gr_runs_decide(struct gr_runs *runs, uint32_t pick);

#endif
