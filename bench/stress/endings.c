#include "stress/endings.h"

#include "stress/process.h"
#include "stress/tally.h"

#include <errno.h>

void producer_end(struct member *member)
{
    bool fails = member->ledger->closing ? member->plan->ends_failed : one_in(&member->random, 2);
    uint32_t crash = fails ? crash_begin(member->ledger) : 0;

    if (fails && settings.defect != ENDING)
        gpuring_producer_fail(member->producer);
    gpuring_producer_free(member->producer);
    if (fails)
        crash_confirm(member->ledger, crash, member->self->ring_number);
    totals->failures += fails;
}

/* A crash in a replaced ring may have come after the reader had left it. */
static void check_crashes_told(const struct member *member)
{
    const struct ledger *ledger = member->ledger;
    uint32_t least = 0, most = ledger->crashes_begun, told = member->tally.crashes;

    for (uint32_t crash = member->tally.crashes_before; crash < most; crash++)
        least += ledger->crashes[crash] == ledger->last_ring + 1;
    if (told < least || told > most)
        fault("ending: it was told of %u crashes, and the ledger allows %u to %u", told, least,
              most);
}

bool consumer_check_ending(struct member *member, int result)
{
    const struct member_spec *spec = member->spec;
    bool crashed = result == -EOWNERDEAD;

    if (spec->producers && crashed) {
        member->tally.crashes++;
        return false;
    }
    if (++member->tally.endings * spec->producers > member->ledger->producer_joins)
        fault("ending: the stream ended before %u more producers had joined", spec->producers);
    if (!tally_reconcile(member))
        return false;
    /* Fellows may have taken the last frames while a team's member had older endings to hear. */
    if (spec->team != NO_TEAM)
        return true;
    if (spec->producers)
        check_crashes_told(member);
    else if (crashed != member->plan->ends_failed)
        fault("ending: it was told of a %s", crashed ? "crash, and the producers left cleanly"
                                                     : "clean end, and the producers failed");
    return true;
}
