/* One round's rings and their members. A member that dies is started again from the same spec. */
#ifndef PLAN_H
#define PLAN_H

#include "stress/settings.h"

#define MAX_MEMBERS 48
#define MAX_HOLDS 3
#define MAX_STAGES 3
#define MAX_GROUPS 2
#define MAX_REPLACEMENTS 4

/* Members that share their frames form a team: first the stages, then the groups. */
#define TEAMS (MAX_STAGES + MAX_GROUPS)
#define NO_TEAM (-1)

struct member_spec {
    uint32_t role, flags, max_holds;
    uint32_t producers; /* how many a consumer expects, or 0 */
    int team;
    int64_t spin_ns;
    bool polls;      /* waits on its descriptor */
    bool fails_last; /* a producer that ends the round as failed */
    bool witness;    /* a lossless reader that sees the whole round, and is never disturbed */
};

struct plan {
    uint64_t seed, job, round;
    uint64_t slot_size; /* that the largest frames need */
    uint32_t doublings; /* of the frames' size, up to that; 0 for a ring with fixed slots */
    uint32_t slots, stages, member_count;
    uint32_t replacements; /* at most */
    bool ends_failed;
    struct member_spec specs[MAX_MEMBERS];
};

void plan_draw(struct plan *plan, uint64_t job, uint64_t round);

/* The consumer flags that the library is really given. */
uint32_t spec_flags(const struct member_spec *spec);

/* A round's rings are numbered from 0. Each has one slot more than the one that it replaces. */
struct gpuring_options plan_options(const struct plan *plan, uint32_t ring_number);
uint32_t plan_ring_number(const struct plan *plan, struct gpuring *ring);

/* The bytes that a frame and its parts may take, after some of the doublings. */
uint64_t plan_room(const struct plan *plan, uint32_t doublings);

/* What frame number id holds after some stages. */
uint64_t frame_seed(const struct plan *plan, uint64_t id, uint32_t stages_done);
size_t frame_metadata_size(const struct plan *plan, uint64_t id);

static inline bool role_writes(uint32_t role)
{
    return role == GPURING_PRODUCER || role == GPURING_STAGE;
}

static inline bool role_is_non_blocking(uint32_t role)
{
    return role == GPURING_LOSSY || role == GPURING_LATEST;
}

#endif
