#include "stress/audit.h"

#include "stress/process.h"

#include <inttypes.h>

struct books {
    const struct plan *plan;
    const struct ledger *ledger;
    uint64_t published[MAX_RINGS];
};

static uint64_t count_marked(const struct entry *entries, uint64_t from, uint64_t to, uint32_t mark)
{
    uint64_t count = 0;

    for (uint64_t i = from; i < to; i++)
        count += (entries[i].marks & mark) != 0;
    return count;
}

static uint64_t count_frames(const struct ledger *ledger, uint32_t mark)
{
    return count_marked(ledger->frames, 1, ledger->last_id + 1, mark);
}

static uint64_t published_from(const struct books *books, uint64_t place)
{
    uint64_t count = 0;

    for (uint64_t ring = place / MAX_FRAMES; ring < MAX_RINGS; ring++)
        count += books->published[ring];
    return count - place % MAX_FRAMES;
}

/* A frame that was still with its writers when its ring was replaced need only be counted. */
static bool was_overtaken(const struct ledger *ledger, const struct entry *frame)
{
    return frame->marks >> RING_SHIFT < ledger->last_ring &&
           (frame->marks & (PUBLISHING | IN_TIME | DROPPED)) == PUBLISHING;
}

static void check_count(const char *what, uint64_t count, uint64_t least, uint64_t most)
{
    if (count < least || count > most)
        fault("miscount: %s is %" PRIu64 ", and the ledger allows %" PRIu64 " to %" PRIu64, what,
              count, least, most);
}

static uint64_t less(uint64_t count, uint64_t allowance)
{
    return count > allowance ? count - allowance : 0;
}

/* Adds the frames that each team went without to missed. */
static void check_deliveries(const struct books *books, uint32_t ring, uint64_t missed[TEAMS])
{
    const struct ledger *ledger = books->ledger;

    for (uint64_t sequence = 0; sequence < books->published[ring]; sequence++) {
        const struct entry *entry = &ledger->places[place_of(ring, sequence)];

        if (!(entry->marks & DELIVERED))
            continue;
        const struct entry *frame = &ledger->frames[entry->partner - 1];

        if (entry->marks & WRITER_CRASHED)
            fault("sequence %" PRIu64 " was delivered whole, and also reported lost", sequence);
        if (frame->marks & DROPPING)
            fault("sequence %" PRIu64 " was delivered after a stage dropped it", sequence);
        if (was_overtaken(ledger, frame))
            continue;
        if (entry->marks & PASSED_BY)
            fault("missed: a lossless reader went without sequence %" PRIu64
                  " of ring %u, and another got it",
                  sequence, ring);
        for (int team = 0; team < TEAMS; team++)
            missed[team] += (entry->marks & (DUE_TO(team) | TAKEN_BY(team))) == DUE_TO(team);
    }
}

static void check_all_deliveries(const struct books *books)
{
    const struct doubt *doubts = books->ledger->doubts;
    uint64_t missed[TEAMS] = {0};

    for (uint32_t ring = 0; ring < MAX_RINGS; ring++)
        check_deliveries(books, ring, missed);
    for (int team = 0; team < TEAMS; team++)
        if (missed[team] > doubts[team].acquiring)
            fault("missed: team %d went without %" PRIu64 " frames, and kills explain %" PRIu64,
                  team, missed[team], doubts[team].acquiring);
}

/* In the last ring. */
static void check_team(const struct ledger *ledger, int team,
                       const struct gpuring_member_info *info)
{
    const struct entry *places = &ledger->places[place_of(ledger->last_ring, 0)];
    const struct doubt *doubt = &ledger->doubts[team];
    uint64_t taken = count_marked(places, 0, info->next, TAKEN_BY(team));

    /* What a group missed while it was empty is skipped, and does not move its start. */
    check_count("what a team took before its first frame",
                count_marked(places, 0, info->first, TAKEN_BY(team)), 0, 0);
    check_count(team < MAX_STAGES ? "a stage's received" : "a group's received", info->received,
                less(taken, doubt->held + doubt->acquiring), taken + doubt->acquiring);
}

static void check_followers(const struct books *books)
{
    for (uint32_t index = 0; index < books->plan->member_count; index++) {
        const struct member_spec *spec = &books->plan->specs[index];
        const struct member_record *state = &books->ledger->members[index];
        uint64_t published = published_from(books, state->first_place);

        if (spec->flags & GPURING_FOLLOW && spec->team == NO_TEAM)
            check_count("a follower's received + skipped + lost", state->counted, published,
                        published);
    }
}

static void check_witness(const struct books *books)
{
    const struct ledger *ledger = books->ledger;
    const struct gpuring_member_info *info = &ledger->witness;
    uint64_t published = published_from(books, 0), late = ledger->witness_was_late;
    uint64_t delivered = 0, overtaken = 0, unexplained = 0, unrecorded = 0;

    for (uint64_t id = 1; id <= ledger->last_id; id++) {
        const struct entry *frame = &ledger->frames[id];
        bool arrived = frame->partner && ledger->places[frame->partner - 1].marks & DELIVERED;

        delivered += arrived;
        if (was_overtaken(ledger, frame))
            overtaken++;
        else if ((frame->marks & (PUBLISHED | DROPPING | ORPHANED)) == PUBLISHED)
            unexplained += !arrived;
    }
    for (uint32_t stage = 0; stage < books->plan->stages; stage++)
        unrecorded += ledger->doubts[stage].acquiring;
    if (unexplained > unrecorded + late)
        fault("missed: %" PRIu64 " published frames vanished, and kills and moves explain %" PRIu64,
              unexplained, unrecorded + late);
    check_count("the witness's received", info->received, less(delivered, overtaken + late),
                delivered);
    check_count("the witness's skipped", info->skipped, count_frames(ledger, DROPPED),
                count_frames(ledger, DROPPING) + overtaken + late);
    check_count("the witness's lost", info->lost, less(unexplained, late),
                unexplained + overtaken + count_frames(ledger, ORPHANED));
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

static void check_last_ring(const struct books *books, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_member_info info = {.struct_size = sizeof(info)};
    uint32_t consumers = 0;

    MUST(gpuring_get_status(ring, &status));
    for (uint32_t index = 0; index < books->plan->member_count; index++)
        consumers += books->plan->specs[index].role != GPURING_PRODUCER;
    for (uint64_t deadline = new_deadline(); count_members(ring, status.member_ids) != consumers;)
        keep_waiting(deadline, "dead members' entries to be reclaimed");
    for (uint32_t id = 0; id < status.member_ids; id++) {
        if (gpuring_get_member(ring, id, &info))
            continue;
        check_count("a consumer's next", info.next, status.published, status.published);
        /* A durable group also counts the queues that it left in replaced rings. */
        check_count("a consumer's received + skipped + lost",
                    info.received + info.skipped + info.lost, info.next - info.first,
                    info.next - info.first +
                        (info.role == GPURING_WORKER ? status.published_before : 0));
        if (info.role == GPURING_STAGE)
            check_team(books->ledger, (int)info.stage, &info);
        else if (info.role == GPURING_WORKER)
            check_team(books->ledger, info.group[0] - '0', &info);
    }
}

void audit(const struct plan *plan, const struct ledger *ledger, struct gpuring *const *rings)
{
    struct books books = {.plan = plan, .ledger = ledger};
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};
    uint64_t dropped = 0;

    for (uint32_t ring = 0; ring <= ledger->last_ring; ring++) {
        MUST(gpuring_get_status(rings[ring], &status));
        books.published[ring] = status.published;
        dropped += status.dropped;
        MUST(gpuring_describe_memory(rings[ring], &memory));
        totals->growths += memory.generation;
    }
    check_count("published", published_from(&books, 0), count_frames(ledger, PUBLISHED),
                count_frames(ledger, PUBLISHING));
    check_count("dropped", dropped, ledger->drops_done, ledger->drops_begun);
    check_followers(&books);
    check_all_deliveries(&books);
    check_last_ring(&books, rings[ledger->last_ring]);
    if (plan->specs[0].witness)
        check_witness(&books);
    totals->published += published_from(&books, 0);
    totals->orphaned += count_frames(ledger, ORPHANED);
}
