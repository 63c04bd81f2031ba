#include "stress/ledger.h"

#include "stress/process.h"

uint32_t crash_begin(struct ledger *ledger)
{
    uint32_t crash = ledger->crashes_begun++;

    if (crash >= MAX_CRASHES)
        fault("the ledger is full");
    return crash;
}

void crash_end(struct ledger *ledger, uint32_t crash, bool is_sure, uint32_t ring_number)
{
    ledger->crashes[crash].ring = is_sure ? ring_number + 1 : 0;
    ledger->crashes[crash].next_id = (uint32_t)ledger->last_id + 1;
}

/* Each stage takes a byte off, to show that its new description reaches the readers. */
size_t frame_size(const struct ledger *ledger, uint64_t id, uint32_t stages_done)
{
    return ledger->sizes[id].first - stages_done;
}

void note_if_in_time(struct ledger *ledger, uint64_t id, uint32_t ring_number)
{
    if (ledger->last_ring == ring_number)
        ledger->frames[id].marks |= IN_TIME;
}
