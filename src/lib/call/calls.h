/* A client's calls that are under way, and how each ends. All of this needs the client's lock. */
#ifndef GR_CALLS_H
#define GR_CALLS_H

#include <sys/queue.h>

#include "call/call_record.h"

enum gr_call_state {
    GR_CALL_SENT,
    GR_CALL_ANSWERED, /* with a reply or a failure */
    GR_CALL_CANCELLED,
    GR_CALL_LOST,     /* its server died */
    GR_CALL_DESERTED, /* the last server went before any had taken it */
};

struct gr_call {
    uint64_t number; /* one more than its frame's sequence */
    enum gr_call_state state;
    struct gr_call_record *record; /* while it is sent */
    struct gpuring_frame *frame;   /* once it is answered */
    TAILQ_ENTRY(gr_call) link;
};

struct gr_calls {
    TAILQ_HEAD(, gr_call) list; /* oldest first, so those that have ended come first */
    struct gpuring_consumer *consumer;
    uint64_t lost; /* the consumer's count, as far as it was put down to calls */
    uint64_t newest_withdrawn, skipped_through; /* numbers of calls, or 0 */
    /* Once the last server has gone: the calls that end if no other has come by then. */
    uint64_t deserted_through;
    int64_t deserted_at; /* or GR_NEVER */
    char server[GPURING_MAX_SERVER_NAME + 1];
};

/* The call with a number, the oldest for 0, or NULL. */
struct gr_call *gr_calls_find(struct gr_calls *calls, uint64_t number);

/* Ends calls by what gpuring_acquire() gave. Gives 0, or a result that said nothing of them. That
 * wait must end by deserted_at. */
int gr_calls_note(struct gr_calls *calls, int result, struct gpuring_frame *frame);

/* Removes a call that has ended, and gives its reply or its error. */
int gr_calls_take(struct gr_calls *calls, struct gr_call *call, struct gpuring_frame **reply);

/* Removes a call in any state. */
void gr_calls_abandon(struct gr_calls *calls, struct gr_call *call);

#endif
