/* What GPURING_SET_WARN tells a set's caller. */
#ifndef GR_WARNINGS_H
#define GR_WARNINGS_H

#include "multi/input.h"

struct gr_warnings {
    int64_t absence_due; /* when to name what has no ring, or GR_NEVER once that is done */
    uint32_t next_index, next_pattern;
    bool is_lag_told;
};

struct gr_warnings gr_warnings_start(void);

/* Gives -ENXIO for the next thing to tell, or else 0. */
int gr_warnings_next(struct gr_warnings *warnings, struct gr_inputs *inputs, int64_t now);

#endif
