/* Every frame is accounted for: the library's counts must be the ledger's, and each frame that a
 * reader went without must have a reason. */
#include "stress/ledger.h"

#include <inttypes.h>

static uint64_t count_marked(const struct entry *entries, uint64_t from, uint64_t to, uint32_t mask,
                             uint32_t marks)
{
    uint64_t count = 0;

    for (uint64_t i = from; i < to; i++)
        count += (entries[i].marks & mask) == marks;
    return count;
}

static uint64_t count_frames(const struct ledger *ledger, uint32_t mark)
{
    return count_marked(ledger->frames, 1, ledger->last_id + 1, mark, mark);
}

static void check_count(const char *what, uint64_t count, uint64_t least, uint64_t most)
{
    if (count < least || count > most)
        fault("miscount: %s is %" PRIu64 ", and the ledger allows %" PRIu64 " to %" PRIu64, what,
              count, least, most);
}

static void check_sequences(const struct ledger *ledger, uint64_t published)
{
    for (uint64_t sequence = 0; sequence < published; sequence++) {
        const struct entry *entry = &ledger->sequences[sequence];

        if (!(entry->marks & DELIVERED))
            continue;
        if (entry->marks & PASSED_BY)
            fault("missed: a lossless reader went without sequence %" PRIu64 ", and another got it",
                  sequence);
        if (entry->marks & WRITER_CRASHED)
            fault("sequence %" PRIu64 " was delivered whole, and also reported lost", sequence);
        if (ledger->frames[entry->partner - 1].marks & DROPPING)
            fault("sequence %" PRIu64 " was delivered after a stage dropped it", sequence);
    }
}

static void check_team(const struct ledger *ledger, int team,
                       const struct gpuring_member_info *info)
{
    const struct doubt *doubt = &ledger->doubts[team];
    uint32_t due = DUE_TO(team) | DELIVERED;
    uint64_t missed = count_marked(ledger->sequences, 0, info->next, due | TAKEN_BY(team), due);
    uint64_t taken = count_marked(ledger->sequences, 0, info->next, TAKEN_BY(team), TAKEN_BY(team));
    uint64_t unsure = doubt->held + doubt->acquiring;

    if (missed > doubt->acquiring)
        fault("missed: team %d went without %" PRIu64 " frames, and kills explain %" PRIu64, team,
              missed, doubt->acquiring);
    check_count(team < MAX_STAGES ? "a stage's received" : "a group's received", info->received,
                taken > unsure ? taken - unsure : 0, taken + doubt->acquiring);
}

static void check_witness(const struct plan *plan, const struct ledger *ledger, uint64_t published)
{
    const struct gpuring_member_info *info = &ledger->witness;
    uint64_t delivered = count_marked(ledger->sequences, 0, published, DELIVERED, DELIVERED);
    uint64_t unexplained = 0, unrecorded = 0;

    for (uint64_t id = 1; id <= ledger->last_id; id++) {
        const struct entry *frame = &ledger->frames[id];

        unexplained += (frame->marks & (PUBLISHED | DROPPING | ORPHANED)) == PUBLISHED &&
                       !(frame->partner && ledger->sequences[frame->partner - 1].marks & DELIVERED);
    }
    for (uint32_t stage = 0; stage < plan->stages; stage++)
        unrecorded += ledger->doubts[stage].acquiring;
    if (unexplained > unrecorded)
        fault("missed: %" PRIu64 " published frames vanished, and kills explain %" PRIu64,
              unexplained, unrecorded);
    check_count("the witness's received", info->received, delivered, delivered);
    check_count("the witness's skipped", info->skipped, count_frames(ledger, DROPPED),
                count_frames(ledger, DROPPING));
    check_count("the witness's lost", info->lost, unexplained,
                unexplained + count_frames(ledger, ORPHANED));
    check_count("the witness's received + skipped + lost",
                info->received + info->skipped + info->lost, published, published);
}

static uint32_t count_members(struct gpuring *ring, uint32_t ids)
{
    struct gpuring_member_info info = {.struct_size = sizeof(info)};
    uint32_t count = 0;

    for (uint32_t id = 0; id < ids; id++)
        count += !gpuring_get_member(ring, id, &info);
    return count;
}

void audit(const struct plan *plan, const struct ledger *ledger, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_member_info info = {.struct_size = sizeof(info)};
    uint32_t consumers = 0;

    MUST(gpuring_get_status(ring, &status));
    for (uint32_t index = 0; index < plan->member_count; index++)
        consumers += plan->specs[index].role != GPURING_PRODUCER;
    for (uint64_t deadline = new_deadline(); count_members(ring, status.member_ids) != consumers;)
        keep_waiting(deadline, "dead members' entries to be reclaimed");

    check_count("published", status.published, count_frames(ledger, PUBLISHED),
                count_frames(ledger, PUBLISHING));
    check_count("dropped", status.dropped, ledger->drops_done, ledger->drops_begun);
    check_sequences(ledger, status.published);
    for (uint32_t id = 0; id < status.member_ids; id++) {
        if (gpuring_get_member(ring, id, &info))
            continue;
        check_count("a consumer's next", info.next, status.published, status.published);
        check_count("a consumer's received + skipped + lost",
                    info.received + info.skipped + info.lost, info.next - info.first,
                    info.next - info.first);
        if (info.role == GPURING_STAGE)
            check_team(ledger, (int)info.stage, &info);
        else if (info.role == GPURING_WORKER)
            check_team(ledger, info.group[0] - '0', &info);
    }
    if (plan->specs[0].witness)
        check_witness(plan, ledger, status.published);
    totals->published += status.published;
    totals->orphaned += count_frames(ledger, ORPHANED);
}
