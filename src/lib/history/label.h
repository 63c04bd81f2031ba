/* What members are called. */
#ifndef GR_LABEL_H
#define GR_LABEL_H

#include "gpuring.h"

/* Checks a member's own label, which may be NULL. */
int gr_label_check(const char *label);

/* Gives a member's label: its own, which may be NULL, or else the process's. */
void gr_label_choose(char label[GPURING_MAX_LABEL + 1], const char *own);

#endif
