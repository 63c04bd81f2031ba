#include "member/stall_report.h"

#include <stdio.h>

#include "base/utf8.h"
#include "protocol/membership.h"

struct gpuring_stall gr_stall_report(const struct gr_control *control, const char *what,
                                     struct gr_stall stall)
{
    struct gpuring_stall report = {.members = stall.members};
    char why[192] = "", who[128], others[32] = "";

    if (stall.absent_stage >= 0) {
        report.cause = GPURING_STALL_ABSENT_STAGE;
        (void)snprintf(why, sizeof why, ": stage %d has no member", stall.absent_stage);
    } else if (stall.members) {
        report.cause = stall.on_gpu ? GPURING_STALL_GPU_WORK : GPURING_STALL_MEMBERS;
        gr_membership_describe(control, gr_pop_member(&stall.members), who, sizeof who);
        if (stall.members)
            (void)snprintf(others, sizeof others, " and %d more",
                           __builtin_popcountll(stall.members));
        (void)snprintf(why, sizeof why, ": waited for %s%s%s",
                       stall.on_gpu ? "the GPU work of " : "", who, others);
    } else if (stall.stalled && !gr_membership_live(control, GR_PRODUCERS)) {
        report.cause = GPURING_STALL_NO_PRODUCER;
        (void)snprintf(why, sizeof why, ": the ring has no producer");
    }
    (void)snprintf(report.text, sizeof report.text, "waiting for %s%s", what, why);
    gr_utf8_make_printable(report.text);
    return report;
}
