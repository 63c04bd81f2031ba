#include "member/timeout_message.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "protocol/membership.h"

int gr_fail_timeout(const struct gr_control *control, const char *what, struct gr_stall stall)
{
    char who[128], others[32] = "";

    if (stall.absent_stage >= 0)
        return gr_fail(ETIMEDOUT, "timed out waiting for %s: stage %d has no member", what,
                       stall.absent_stage);
    if (!stall.members)
        return gr_fail(ETIMEDOUT, "timed out waiting for %s%s", what,
                       stall.stalled && !gr_membership_live(control, GR_PRODUCERS)
                           ? ": the ring has no producer"
                           : "");

    gr_membership_describe(control, gr_pop_member(&stall.members), who, sizeof who);
    if (stall.members)
        (void)snprintf(others, sizeof others, " and %d more", __builtin_popcountll(stall.members));
    return gr_fail(ETIMEDOUT, "timed out waiting for %s: waited for %s%s%s", what,
                   stall.on_gpu ? "the GPU work of " : "", who, others);
}
