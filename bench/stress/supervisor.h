/* Starts, disturbs and reaps one round's processes. An index names a member of the plan. */
#ifndef SUPERVISOR_H
#define SUPERVISOR_H

#include "stress/ledger.h"
#include "stress/random.h"

#include <sys/types.h>

struct child {
    pid_t process; /* 0 while none runs */
    bool stopped, killed, leaving;
    uint32_t crash;  /* a killed producer's, in the ledger */
    uint64_t due_ns; /* when a stopped one goes on, or a dead one is replaced */
};

struct supervisor {
    struct plan plan;
    struct ledger *ledger;
    struct random random;
    struct child children[MAX_MEMBERS];
};

void supervisor_start(struct supervisor *supervisor, uint32_t index, bool creates);
void supervisor_kill(struct supervisor *supervisor, uint32_t index);
void supervisor_stop(struct supervisor *supervisor, uint32_t index, uint64_t duration_ns);
void supervisor_order(struct supervisor *supervisor, uint32_t index, enum order order);

/* Reaps the dead and, if refill says so, replaces them and ends stops that are due. */
void supervisor_tend(struct supervisor *supervisor, bool refill);

/* Whether a member's process is in the ring and will stay there. */
bool supervisor_is_settled(const struct supervisor *supervisor, uint32_t index);
bool supervisor_has_work_in_flight(const struct supervisor *supervisor, uint32_t index);

/* As keep_waiting(), for a member. It shows the ring's state before it reports a hang. */
void supervisor_keep_waiting(struct supervisor *supervisor, uint64_t deadline, uint32_t index,
                             const char *what);

#endif
