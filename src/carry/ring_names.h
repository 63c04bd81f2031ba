/* The names of rings and the patterns, as in a shell, that a user gives. A list ends at NULL. */
#ifndef CARRY_RING_NAMES_H
#define CARRY_RING_NAMES_H

#include "media/context.h"

bool ring_name_is_pattern(const char *name);
bool ring_name_matches(const char *name, const char *ring);

/* Refuses what no ring could match. */
enum media_result ring_names_check(struct media_context *context, char *const *names);

#endif
