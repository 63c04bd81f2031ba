#include "carry/tally.h"

struct gap gap_of_event(const struct gpuring_event *event)
{
    const struct gpuring_frame *frame = event->frame;

    return frame ? (struct gap){frame->skipped, frame->lost, frame->dropped}
                 : (struct gap){event->skipped, event->lost, event->dropped};
}

static void add_gap(struct tally *tally, const struct gap *gap)
{
    tally->published += gap->skipped + gap->lost;
    tally->dropped += gap->dropped;
}

/* The sequence number from which the set accounts for a ring that it has just joined. It reads any
 * but an index's first from the oldest frame, and reports the earlier ones as skipped. */
static uint64_t first_accounted(const struct tally_keeper *keeper, struct gpuring_set *set,
                                const struct gpuring_event *event)
{
    struct gpuring_set_info info = {.struct_size = sizeof info};

    gpuring_set_describe(set, event->index, &info);
    return keeper->ring_id || info.skipped > event->first ? 0 : event->first - info.skipped;
}

static void keep_joined(struct tally_keeper *keeper, struct gpuring_set *set,
                        const struct gpuring_event *event)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    gpuring_get_status(event->ring, &status);
    if (status.lineage != keeper->tally.lineage) {
        uint64_t first = first_accounted(keeper, set, event);

        keeper->tally = (struct tally){.lineage = status.lineage,
                                       .published = status.published_before + first,
                                       .dropped = status.dropped_before + event->first_dropped,
                                       .ended_at = event->ended_at};
    }
    keeper->ring_id = status.id;
    keeper->published_before = status.published_before;
}

void tally_keep(struct tally_keeper *keeper, struct gpuring_set *set,
                const struct gpuring_event *event)
{
    struct gap gap = gap_of_event(event);

    if (event->kind == GPURING_EVENT_JOINED)
        keep_joined(keeper, set, event);
    else
        add_gap(&keeper->tally, &gap);
    if (event->frame)
        keeper->tally.published = keeper->published_before + event->frame->id.sequence + 1;
}

static bool is_made_anew(const struct tally *last, const struct tally *next)
{
    return last->lineage && next->lineage && last->lineage != next->lineage;
}

bool tally_misses_ending(const struct tally *last, const struct tally *next, bool is_open)
{
    if (is_made_anew(last, next))
        return is_open;
    if (!last->lineage || next->ended_at <= last->ended_at)
        return false;
    return next->ended_at > last->published || (is_open && next->ended_at == last->published);
}

static uint64_t excess(uint64_t count, uint64_t over)
{
    return count > over ? count - over : 0;
}

struct gap tally_advance(struct tally *last, const struct tally *next, struct gap told,
                         uint64_t arrived)
{
    struct tally expected = is_made_anew(last, next) ? (struct tally){0} : *last;

    add_gap(&expected, &told);
    if (last->lineage && next->lineage) {
        told.skipped += excess(next->published, expected.published + arrived);
        told.dropped += excess(next->dropped, expected.dropped);
    }
    *last = *next;
    return told;
}
