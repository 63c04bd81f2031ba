/* The supervisor's hold on one round's processes. */
#ifndef CREW_H
#define CREW_H

#include "ledger.h"

struct hand {
    pid_t process; /* 0 while the seat is empty */
    bool stopped, killed, leaving;
    uint64_t due_ns; /* when a stopped one goes on, or an empty seat is filled */
};

struct crew {
    struct plan plan;
    struct ledger *ledger;
    struct random random;
    struct hand hands[MAX_SEATS];
};

void crew_start(struct crew *crew, uint32_t seat, bool creates);
void crew_kill(struct crew *crew, uint32_t seat);
void crew_stop(struct crew *crew, uint32_t seat, uint64_t duration_ns);
void crew_order(struct crew *crew, uint32_t seat, enum order order);

/* Reaps the dead and, if refill says so, fills seats and ends stops that are due. */
void crew_tend(struct crew *crew, bool refill);

/* Whether a seat's process is in the ring and will stay there. */
bool crew_is_settled(const struct crew *crew, uint32_t seat);
bool crew_has_work_in_flight(const struct crew *crew, uint32_t seat);

/* As keep_waiting(), for a seat. It shows the ring's state before it reports a hang. */
void crew_keep_waiting(struct crew *crew, uint64_t deadline, uint32_t seat, const char *what);

/* Attaches to the ring without CUDA. Only a child of the supervisor may. */
struct gpuring *crew_look_in(void);

#endif
