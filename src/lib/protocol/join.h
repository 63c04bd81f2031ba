/* Joining and leaving a ring: taking and freeing an entry of the member table. */
#ifndef GR_JOIN_H
#define GR_JOIN_H

#include "protocol/membership.h"

struct gr_join_request {
    uint64_t owner; /* the attachment: 56 bits that no other ever has */
    uint32_t role, max_holds, stage;
    const char *group;
    bool follows, uses_gpu, is_live, is_alone;
    int32_t pid;
    char process[16];
    char label[GPURING_MAX_LABEL + 1];
};

/* A request from this process. */
struct gr_join_request gr_join_request(uint64_t owner, uint32_t role, uint32_t max_holds);

/* The slots that are promised, so that lossy and latest readers can never slow a producer. */
struct gr_room {
    unsigned long long for_readers, for_producers;
    unsigned long long needed;       /* those, and one for the newest frame */
    unsigned long long for_blocking; /* which no rule limits */
    uint32_t spare_holds, spare_members;
};

struct gr_room gr_room(const struct gr_control *control);

/* Gives the cursor of a group, or an error with a message. */
int gr_join_group_cursor(const struct gr_control *control, const char *name);

/* Takes an entry and leaves it GR_JOINING. Gives the member's id, or an error with a message. */
int gr_join(const struct gr_control *control, const struct gr_join_request *request);

/* Stops producers waiting for the caller, or readers expecting frames from it. */
void gr_retire(const struct gr_control *control, uint32_t member);

/* Frees a retired entry, whose holds have ended and whose fences are signalled. */
void gr_leave(const struct gr_control *control, uint32_t member);

/* Tells every member that another ring has the name. */
void gr_mark_replaced(const struct gr_control *control);

#endif
