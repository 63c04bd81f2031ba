/* The tool's own record of a round, kept apart from the library's. It lies in shared memory, and
 * each entry is one atomic change, so a member may die at any point in it. */
#ifndef LEDGER_H
#define LEDGER_H

#include "stress/plan.h"

#include <stdalign.h>

#define MAX_FRAMES (UINT32_C(1) << 24)
#define MAX_RINGS (MAX_REPLACEMENTS + 1)
#define MAX_CRASHES 4096

/* A member has a stream for each frame that it holds, and one more. */
#define LANES (MAX_HOLDS + 1)

/* What writers say of a frame, by its id. A call that a kill may cut short has two marks. */
enum {
    PUBLISHING = 1 << 0,
    PUBLISHED = 1 << 1,
    DROPPING = 1 << 2, /* by a stage */
    DROPPED = 1 << 3,
    ORPHANED = 1 << 4, /* a writer was killed before it had finished */
    IN_TIME = 1 << 5,  /* its last writer was done before its ring began to be replaced */
};
#define RING_SHIFT 8 /* above the marks is the number of the ring that it was published in */

/* A place names a sequence number in one of the round's rings. */
static inline uint64_t place_of(uint32_t ring_number, uint64_t sequence)
{
    return (uint64_t)ring_number * MAX_FRAMES + sequence;
}

/* What readers say of a place. */
enum {
    DELIVERED = 1 << 0,      /* to a reader after the last stage, with its writes finished */
    PASSED_BY = 1 << 1,      /* a lossless reader did not get it */
    WRITER_CRASHED = 1 << 2, /* an early reader was told that its writer crashed */
};
#define TAKEN_BY(team) (UINT32_C(8) << (team))
#define DUE_TO(team) (UINT32_C(8) << TEAMS << (team)) /* the team was to get it */

struct entry {
    _Atomic uint32_t marks;
    _Atomic uint32_t partner; /* 1 + a frame's place, or 1 + a place's frame */
};

/* A frame's bytes, as its producer made it, and those of the part that each stage added. */
struct sizes {
    uint32_t first, parts[MAX_STAGES];
};

struct crash {
    _Atomic uint32_t ring;    /* 1 + a ring's number, if it surely happened there */
    _Atomic uint32_t next_id; /* frames from this one on were begun after it; 0 until it is over */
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
struct member_record {
    alignas(64) _Atomic enum order order;
    atomic_bool started, joined, acquiring, growing, has_freed, drained;
    _Atomic uint32_t ring_number;
    _Atomic uint64_t frames;
    uint64_t first_place, counted; /* once drained: received + skipped + lost from that place on */
    struct job jobs[LANES];
};

/* What the kills in a team leave in doubt. */
struct doubt {
    uint64_t acquiring; /* each may have taken or passed a frame, and not recorded it */
    uint64_t held;
};

struct ring_record {
    _Atomic uint64_t head_when_replaced;  /* or a little before */
    _Atomic uint64_t durable_next[TEAMS]; /* 1 + where a durable group's member last joined */
};

struct ledger {
    struct member_record members[MAX_MEMBERS]; /* the only part that GPUs map */
    alignas(4096) _Atomic uint64_t last_id;
    _Atomic uint64_t drops_begun, drops_done; /* by producers */
    atomic_bool open, closing;                /* producers may start; they are leaving for good */
    atomic_bool ended;                        /* everyone has reached the end of the stream */
    _Atomic uint32_t last_ring;               /* raising it asks for a replacement */
    _Atomic uint32_t doublings;               /* raising it makes the writers grow the ring */
    atomic_bool awaits_freeing; /* it grows no more, and members are to report their memory */
    struct ring_record rings[MAX_RINGS];
    _Atomic uint32_t producer_joins, crashes_begun;
    struct crash crashes[MAX_CRASHES];
    struct doubt doubts[TEAMS];
    struct gpuring_member_info witness;
    uint64_t witness_was_late; /* frames that new rings had gone past when it came */
    struct entry frames[MAX_FRAMES], places[MAX_RINGS * MAX_FRAMES];
    struct sizes sizes[MAX_FRAMES];
};

/* A producer's kill or failure is entered before it happens, and ended afterwards. It is sure
 * to have been a crash only if the producer was in the ring. */
uint32_t crash_begin(struct ledger *ledger);
void crash_end(struct ledger *ledger, uint32_t crash, bool is_sure, uint32_t ring_number);

size_t frame_size(const struct ledger *ledger, uint64_t id, uint32_t stages_done);

/* For a frame's last writer, once it has handed the frame over. */
void note_if_in_time(struct ledger *ledger, uint64_t id, uint32_t ring_number);

#endif
