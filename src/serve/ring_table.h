/* The rings, as last seen. They are looked at only when a request needs them, and all requests
 * share the looks. Any thread may call. */
#ifndef SERVE_RING_TABLE_H
#define SERVE_RING_TABLE_H

#include "toolkit/ring_states.h"

#define MAX_RINGS 512

/* Brings the table up to date and prints it. Gives gpuring_list()'s result. */
int ring_table_print(FILE *out, void (*print)(FILE *, const struct ring_states *));

/* Gives false if no ring in the table has this id. It waits for no ring. */
bool ring_table_name(uint64_t id, char name[RING_NAME_SIZE]);

#endif
