/* The rings, as last seen. They are looked at only when a request needs them, and all requests
 * share the looks. Any thread may call. */
#ifndef SERVE_RING_TABLE_H
#define SERVE_RING_TABLE_H

#include "toolkit/ring_state.h"

#define MAX_RINGS 512
#define RING_NAME_SIZE sizeof(((struct ring_state *)0)->name)

/* In order of name. */
struct ring_list {
    struct listed_ring {
        uint64_t id; /* short, where a name may not be */
        const struct ring_state *state;
    } rings[MAX_RINGS];
    size_t count;
    size_t omitted; /* rings beyond the limit */
};

/* Brings the table up to date and prints it. A ring that is slow to answer is shown as failing,
 * and is not waited for again until it has answered. Gives gpuring_list()'s result. */
int ring_table_print(FILE *out, void (*print)(FILE *, const struct ring_list *));

/* Gives false if no ring in the table has this id. */
bool ring_table_name(uint64_t id, char name[RING_NAME_SIZE]);

/* Call it after threads_wait(). */
void ring_table_free(void);

#endif
