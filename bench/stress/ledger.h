/* The tool's own record of a round, kept apart from the library's. It lies in shared memory, and
 * each entry is one atomic change, so a member may die at any point in it. */
#ifndef LEDGER_H
#define LEDGER_H

#include "stress/plan.h"

#include <stdalign.h>

#define MAX_FRAMES (UINT32_C(1) << 24)

/* A member has a stream for each frame that it holds, and one more. */
#define LANES (MAX_HOLDS + 1)

/* What writers say of a frame, by its id. A call that a kill may cut short has two marks. */
enum {
    PUBLISHING = 1 << 0,
    PUBLISHED = 1 << 1,
    DROPPING = 1 << 2, /* by a stage */
    DROPPED = 1 << 3,
    ORPHANED = 1 << 4, /* a writer was killed before it had finished */
};

/* What readers say of a sequence number. */
enum {
    DELIVERED = 1 << 0,      /* to a reader after the last stage, with its writes finished */
    PASSED_BY = 1 << 1,      /* a lossless reader did not get it */
    WRITER_CRASHED = 1 << 2, /* an early reader was told that its writer crashed */
};
#define TAKEN_BY(team) (UINT32_C(8) << (team))
#define DUE_TO(team) (UINT32_C(8) << TEAMS << (team)) /* it went by while a member was there */

struct entry {
    _Atomic uint32_t marks;
    _Atomic uint32_t partner; /* 1 + a frame's sequence number, or 1 + a sequence number's frame */
};

/* The frame on one stream. Kernels write the last three. */
struct job {
    _Atomic uint64_t id; /* 0 for none */
    atomic_bool queued;
    volatile uint64_t mismatches;
    volatile uint64_t worked, returned; /* when the kernels, and then the hand-over, had run */
};

enum order { STAY, REJOIN, LEAVE };

/* What a member's process shares with the supervisor. */
struct member_state {
    alignas(64) _Atomic enum order order;
    atomic_bool started, joined, acquiring, drained;
    _Atomic uint64_t frames;
    struct job jobs[LANES];
};

/* What the kills in a team leave in doubt. */
struct doubt {
    uint64_t acquiring; /* each may have taken or passed a frame, and not recorded it */
    uint64_t held;
};

struct ledger {
    struct member_state members[MAX_MEMBERS]; /* the only part that GPUs map */
    alignas(4096) _Atomic uint64_t last_id;
    _Atomic uint64_t drops_begun, drops_done; /* by producers */
    atomic_bool open, closing;                /* producers may start; they are leaving for good */
    struct doubt doubts[TEAMS];
    struct gpuring_member_info witness;
    struct entry frames[MAX_FRAMES], sequences[MAX_FRAMES];
};

/* Checks the ledger against itself and against the counts of a ring whose stream has ended. */
void audit(const struct plan *plan, const struct ledger *ledger, struct gpuring *ring);

#endif
