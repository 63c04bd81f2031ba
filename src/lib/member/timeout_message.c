#include "member/timeout_message.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "protocol/membership.h"

static const char *role_name(uint32_t role)
{
    static const char *const names[] = {
        [GPURING_LOSSLESS] = "lossless reader", [GPURING_LOSSY] = "lossy reader",
        [GPURING_LATEST] = "latest reader",     [GPURING_WORKER] = "worker",
        [GPURING_STAGE] = "stage member",       [GPURING_PRODUCER] = "producer",
    };

    return role <= GPURING_PRODUCER ? names[role] : "member";
}

int gr_fail_timeout(const struct gr_control *control, const char *what, struct gr_stall stall)
{
    char others[32] = "";

    if (stall.absent_stage >= 0)
        return gr_fail(ETIMEDOUT, "timed out waiting for %s: stage %d has no member", what,
                       stall.absent_stage);
    if (!stall.members)
        return gr_fail(ETIMEDOUT, "timed out waiting for %s%s", what,
                       stall.stalled && !gr_membership_live(control, GR_PRODUCERS)
                           ? ": the ring has no producer"
                           : "");

    uint32_t member = gr_pop_member(&stall.members);
    const struct gr_member_entry *entry = &control->header->members[member];
    if (stall.members)
        (void)snprintf(others, sizeof others, " and %d more", __builtin_popcountll(stall.members));
    return gr_fail(ETIMEDOUT, "timed out waiting for %s: waited for %s%s %u (%.*s, pid %d)%s", what,
                   stall.on_gpu ? "the GPU work of " : "", role_name(gr_role(control, member)),
                   member, (int)sizeof entry->process, entry->process, entry->pid, others);
}
