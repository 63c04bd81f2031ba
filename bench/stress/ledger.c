#include "stress/ledger.h"

#include "stress/process.h"

uint32_t crash_begin(struct ledger *ledger)
{
    uint32_t crash = ledger->crashes_begun++;

    if (crash >= MAX_CRASHES)
        fault("the ledger is full");
    return crash;
}

void crash_confirm(struct ledger *ledger, uint32_t crash, uint32_t ring_number)
{
    ledger->crashes[crash] = ring_number + 1;
}

void note_if_in_time(struct ledger *ledger, uint64_t id, uint32_t ring_number)
{
    if (ledger->last_ring == ring_number)
        ledger->frames[id].marks |= IN_TIME;
}
