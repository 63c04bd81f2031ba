#include "stress/endings.h"

#include "stress/process.h"
#include "stress/tally.h"

#include <errno.h>

void producer_end(struct member *member)
{
    bool fails = member->ledger->closing ? member->spec->fails_last : one_in(&member->random, 2);
    uint32_t crash = fails ? crash_begin(member->ledger) : 0;

    if (fails && settings.defect != ENDING)
        gpuring_producer_fail(member->producer);
    gpuring_producer_free(member->producer);
    if (fails)
        crash_end(member->ledger, crash, true, member->self->ring_number);
    totals->failures += fails;
}

/* A crash in a replaced ring may have come after the reader had left it. */
static uint32_t count_crashes_due(const struct member *member)
{
    const struct ledger *ledger = member->ledger;
    uint32_t count = 0;

    for (uint32_t crash = member->tally.crashes_before; crash < ledger->crashes_begun; crash++)
        count += ledger->crashes[crash].ring == ledger->last_ring + 1;
    return count;
}

/* A crash that was over when a frame was begun belongs to an ending no later than that frame's. */
static bool may_have_crash_since_ending(const struct member *member)
{
    const struct ledger *ledger = member->ledger;

    for (uint32_t crash = 0; crash < ledger->crashes_begun; crash++) {
        uint32_t next_id = ledger->crashes[crash].next_id;

        if (!next_id || next_id > member->tally.id_before_ending)
            return true;
    }
    return false;
}

/* An ending is a crash if any producer has crashed since the one before. */
static void check_last_ending(const struct member *member, bool crashed)
{
    if (!crashed && (member->plan->ends_failed || count_crashes_due(member)))
        fault("ending: it was told of a clean end, and a producer had failed");
    if (crashed && !may_have_crash_since_ending(member))
        fault("ending: it was told of a crash, and every producer had left cleanly");
}

static void note_earlier_ending(struct member *member, bool crashed)
{
    member->tally.id_before_ending = member->tally.last_id;
    if (crashed)
        member->tally.crashes_before = member->ledger->crashes_begun;
}

static void check_crashes_told(const struct member *member)
{
    uint32_t least = count_crashes_due(member), most = member->ledger->crashes_begun;
    uint32_t told = member->tally.crashes;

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
    if (!tally_reconcile(member)) {
        note_earlier_ending(member, crashed);
        return false;
    }
    /* Fellows may have taken the last frames while a team's member had older endings to hear. */
    if (spec->team != NO_TEAM)
        return true;
    if (spec->producers)
        check_crashes_told(member);
    else
        check_last_ending(member, crashed);
    return true;
}
