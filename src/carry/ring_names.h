/* The names of rings and the patterns, as in a shell, that a user gives. A list ends at NULL. */
#ifndef CARRY_RING_NAMES_H
#define CARRY_RING_NAMES_H

#include "media/context.h"

bool ring_name_is_pattern(const char *name);

/* Refuses what no ring could match. */
enum media_result ring_names_check(struct media_context *context, char *const *names);

bool ring_names_match(char *const *names, const char *ring);

#endif
