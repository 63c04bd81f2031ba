#include "protocol/end_of_stream.h"

#include "protocol/log.h"
#include "protocol/membership.h"

/* An entry is head << 12 | lap << 1 | crashed. The other half of the table is kept erased, so an
 * old entry never lasts until its lap number comes round again. */
#define REMEMBERED_RUNS (GR_ENDINGS / 2)
#define LAP_MASK (GR_LOW_MASK - 1)

static uint64_t lap_of(uint64_t run)
{
    return (run / GR_ENDINGS % (LAP_MASK >> 1) + 1) << 1;
}

static gr_word *entry_of(const struct gr_control *control, uint64_t run)
{
    return &control->header->endings[run % GR_ENDINGS];
}

static bool read_ending(const struct gr_control *control, uint64_t run, struct gr_ending *ending)
{
    uint64_t entry = atomic_load(entry_of(control, run)); /* partner: gr_end_of_stream_record() */

    *ending = (struct gr_ending){
        .head = entry >> GR_LOW_BITS,
        .crashed = entry & 1,
        .dropped = atomic_load(&control->header->dropped_at_ending[run % GR_ENDINGS])};
    return (entry & LAP_MASK) == lap_of(run);
}

static uint64_t oldest_run(uint64_t runs)
{
    return runs < REMEMBERED_RUNS ? 1 : runs - REMEMBERED_RUNS + 1;
}

void gr_end_of_stream_start_run(const struct gr_control *control)
{
    uint64_t run = atomic_fetch_add(&control->header->runs, 1) + 1;

    atomic_store(entry_of(control, run + REMEMBERED_RUNS), 0);
}

bool gr_end_of_stream_has_crash(const struct gr_control *control)
{
    /* Partners: note_crash(), and the raise in gr_end_of_stream_record(). */
    return atomic_load(&control->header->crashed_run) > atomic_load(&control->header->ended_run);
}

void gr_end_of_stream_record(const struct gr_control *control)
{
    struct gr_header *header = control->header;
    uint64_t run = atomic_load(&header->runs);
    uint64_t entry = atomic_load(entry_of(control, run));

    /* Partner: each leaver's store to its state. Of two that race, one sees both gone. A replaced
     * ring's stream goes on, in the ring that has the name. */
    if (run && (entry & LAP_MASK) != lap_of(run) && !gr_membership_live(control, GR_PRODUCERS) &&
        !gr_is_replaced(control)) {
        uint64_t dropped = atomic_load(&header->dropped);
        uint64_t ending =
            gr_log_head(control) << GR_LOW_BITS | lap_of(run) | gr_end_of_stream_has_crash(control);
        /* Partner: gr_end_of_stream_start_run(). If no run has started since, nobody moved those.
         */
        if (atomic_load(&header->runs) == run) {
            gr_raise(&header->dropped_at_ending[run % GR_ENDINGS], dropped);
            atomic_compare_exchange_strong(entry_of(control, run), &entry, ending);
        }
    }
    /* Whoever recorded it may have died since. Once the next run has started, a reader may have
     * passed this one by, so its crash must also make the next ending one. */
    if ((atomic_load(entry_of(control, run)) & LAP_MASK) == lap_of(run) &&
        atomic_load(&header->runs) == run)
        gr_raise(&header->ended_run, run);
}

uint64_t gr_end_of_stream_first_run(const struct gr_control *control, uint64_t start)
{
    uint64_t runs = atomic_load(&control->header->runs);
    struct gr_ending ending;

    for (uint64_t run = oldest_run(runs); run < runs; run++)
        if (read_ending(control, run, &ending) && ending.head > start)
            return run;
    return read_ending(control, runs, &ending) && ending.head <= start ? runs + 1 : runs;
}

uint64_t gr_end_of_stream_last_before(const struct gr_control *control, uint64_t run)
{
    struct gr_ending ending;

    for (uint64_t oldest = oldest_run(atomic_load(&control->header->runs)); run-- > oldest;)
        if (read_ending(control, run, &ending))
            return run;
    return 0;
}

uint64_t gr_end_of_stream_last_crash(const struct gr_control *control, uint64_t after,
                                     uint64_t before)
{
    uint64_t oldest = oldest_run(atomic_load(&control->header->runs));
    uint64_t crashed = atomic_load(&control->header->crashed_run); /* partner: note_crash() */
    struct gr_ending ending;

    for (uint64_t run = before; run-- > oldest && run > after;)
        if (read_ending(control, run, &ending) && ending.crashed)
            return run;
    return crashed > after && crashed < before && crashed < oldest ? crashed : 0; /* forgotten */
}

bool gr_end_of_stream_next(const struct gr_control *control, uint64_t *run,
                           struct gr_ending *ending)
{
    uint64_t runs = atomic_load(&control->header->runs);

    if (*run < oldest_run(runs))
        *run = oldest_run(runs);
    for (; *run < runs; ++*run)
        if (read_ending(control, *run, ending))
            return true;
    return *run == runs && read_ending(control, runs, ending);
}
