/* Telling a caller what its wait is waiting for. */
#ifndef GR_STALL_REPORT_H
#define GR_STALL_REPORT_H

#include "protocol/stall.h"

/* what is the thing that has not come. */
struct gpuring_stall gr_stall_report(const struct gr_control *control, const char *what,
                                     struct gr_stall stall);

#endif
