#include "stress/auditor.h"

#include "stress/audit.h"
#include "stress/process.h"
#include "stress/supervisor.h"

#include <inttypes.h>

static struct gpuring *open_first(const struct plan *plan)
{
    /* One that will make device rings starts CUDA now, while nobody waits for it. */
    struct gpuring_options options = {.struct_size = sizeof(options),
                                      .flags = plan->replacements ? 0 : GPURING_NO_CUDA};
    struct gpuring *ring = NULL;

    MUST(gpuring_open(RING_NAME, &options, (int64_t)settings.timeout_ns, &ring));
    return ring;
}

static struct gpuring *replace(const struct plan *plan, struct ledger *ledger, struct gpuring *old)
{
    uint32_t old_number = plan_ring_number(plan, old);
    struct gpuring_options options = plan_options(plan, old_number + 1);
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring *ring = NULL;

    MUST(gpuring_get_status(old, &status));
    ledger->rings[old_number].head_when_replaced = status.published;
    options.flags = GPURING_REPLACE;
    options.timeout_ns = (int64_t)settings.timeout_ns;
    MUST(gpuring_create(RING_NAME, &options, &ring));
    return ring;
}

void auditor_main(void *argument)
{
    const struct supervisor *supervisor = argument;
    const struct plan *plan = &supervisor->plan;
    struct ledger *ledger = supervisor->ledger;
    struct gpuring *rings[MAX_RINGS] = {NULL};

    set_identity("job %" PRIu64 ", round %" PRIu64 ", auditor", plan->job, plan->round);
    rings[0] = open_first(plan);
    for (uint32_t last = 0; !ledger->ended; kit_sleep(MS))
        if (last < ledger->last_ring) {
            rings[last + 1] = replace(plan, ledger, rings[last]);
            last++;
        }
    audit(plan, ledger, rings);
    for (uint32_t number = 0; number < MAX_RINGS; number++)
        gpuring_close(rings[number]);
}
