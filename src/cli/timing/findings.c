#include "timing/findings.h"

#include "toolkit/console.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* One for each member id, and one for an absent stage. */
#define MEMBERS (GPURING_MAX_MEMBERS + 1)
/* Each step is judged by the first quartile of up to this many like it. */
#define SAMPLES 15

struct samples {
    uint32_t seen;
    int64_t lengths[SAMPLES];
};

struct candidate {
    const struct span *last;
    int64_t total_ns;
    uint64_t signature; /* 0 unless the way is whole */
};

struct choice {
    struct findings *findings;
    bool *is_named;          /* for each ring */
    struct samples *samples; /* for each ring, member and kind of step */
    struct candidate *candidates;
    size_t count;
};

static enum status mark_named_rings(struct choice *choice)
{
    const struct spans *spans = choice->findings->spans;

    for (char **name = choice->findings->names; *name; name++) {
        bool is_found = false;

        for (size_t i = 0; i < spans->ring_count; i++) {
            if (!strcmp(*name, spans->rings[i].name) || !fnmatch(*name, spans->rings[i].name, 0))
                is_found = choice->is_named[i] = true;
        }
        if (!is_found)
            return fail("there is no ring '%s' to look at", *name);
    }
    return STATUS_OK;
}

static bool is_wanted(const struct choice *choice, const struct way *way)
{
    const struct findings *findings = choice->findings;
    bool is_named = !*findings->names || choice->is_named[way->ring - findings->spans->rings];
    const struct span *span = way->last;

    for (int i = 0; span && i < LONGEST_WAY; i++, span = span->before)
        is_named |= choice->is_named[span->ring];
    return is_named && way->step_count && way->to_ns >= findings->since_ns;
}

static struct samples *samples_of(const struct choice *choice, const struct step *step)
{
    return &choice->samples[(step->span->ring * MEMBERS + step->span->is.member) * STEP_KINDS +
                            step->kind];
}

/* Ways come in order of frame, so these are the newest. */
static void add_samples(const struct choice *choice, const struct way *way)
{
    for (const struct step *step = way->steps; step < way->steps + way->step_count; step++) {
        struct samples *samples = samples_of(choice, step);

        samples->lengths[samples->seen++ % SAMPLES] = step_length(step);
    }
}

static int shortest_first(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Nothing is usual of a step that has hardly ever been seen. */
static int64_t usual_length(const struct choice *choice, const struct step *step)
{
    struct samples samples = *samples_of(choice, step);

    if (samples.seen < SAMPLES)
        return 0;
    qsort(samples.lengths, SAMPLES, sizeof *samples.lengths, shortest_first);
    return samples.lengths[SAMPLES / 4];
}

/* The step that was furthest above its usual, or the longest if all were as usual. */
static const struct step *slow_step(const struct choice *choice, const struct way *way)
{
    const struct step *slow = NULL;
    int64_t most_ns = 0;

    for (const struct step *step = way->steps; step < way->steps + way->step_count; step++) {
        int64_t excess_ns = step_length(step) - usual_length(choice, step) / 10 * 9;

        if (!slow || excess_ns > most_ns) {
            slow = step;
            most_ns = excess_ns;
        }
    }
    return slow;
}

static void find_candidates(struct choice *choice)
{
    const struct spans *spans = choice->findings->spans;
    struct way way;

    for (const struct span *span = spans->all; span != spans->all + spans->count; span++) {
        if (!way_ends_at(span))
            continue;
        way_follow(&way, spans, span);
        add_samples(choice, &way);
        if (is_wanted(choice, &way))
            choice->candidates[choice->count++] = (struct candidate){
                span, way.to_ns - way.from_ns, way.is_whole ? way.signature | 1 : 0};
    }
}

static int slowest_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;

    return COMPARE(b->total_ns, a->total_ns);
}

static int by_path(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;

    return a->signature != b->signature ? COMPARE(a->signature, b->signature) : slowest_first(a, b);
}

static int longest_first(const void *first, const void *second)
{
    const struct way *a = first, *b = second;

    return COMPARE(b->to_ns - b->from_ns, a->to_ns - a->from_ns);
}

static bool append(struct finding **list, size_t *count, const struct finding *finding)
{
    struct finding *longer = realloc(*list, (*count + 1) * sizeof *longer);

    if (longer) {
        longer[(*count)++] = *finding;
        *list = longer;
    }
    return longer != NULL;
}

static bool choose_typical(struct choice *choice)
{
    struct findings *findings = choice->findings;
    const struct candidate *all = choice->candidates;
    struct finding finding = {0};

    qsort(choice->candidates, choice->count, sizeof *all, by_path);
    for (size_t first = 0, end = 0; first < choice->count; first = end) {
        while (end < choice->count && all[end].signature == all[first].signature)
            end++;
        if (!all[first].signature)
            continue;
        finding.frames = end - first;
        way_follow(&finding.way, findings->spans, all[first + finding.frames / 2].last);
        if (!append(&findings->typical, &findings->typical_count, &finding))
            return false;
    }
    if (findings->typical)
        qsort(findings->typical, findings->typical_count, sizeof finding, longest_first);
    return true;
}

/* One stall makes many frames late, and would fill the list. */
static bool choose_slowest(struct choice *choice)
{
    struct findings *findings = choice->findings;
    struct finding finding = {0};

    qsort(choice->candidates, choice->count, sizeof *choice->candidates, slowest_first);
    for (size_t i = 0; i < choice->count && findings->slowest_count < findings->most; i++) {
        way_follow(&finding.way, findings->spans, choice->candidates[i].last);
        finding.cause = cause_of(findings->spans, slow_step(choice, &finding.way));

        bool is_new = finding.cause.step.kind != STEP_UNKNOWN;
        for (size_t earlier = 0; earlier < findings->slowest_count; earlier++)
            is_new &= !cause_is_same(&findings->slowest[earlier].cause, &finding.cause);
        if (is_new && !append(&findings->slowest, &findings->slowest_count, &finding))
            return false;
    }
    return true;
}

enum status findings_make(struct findings *findings)
{
    const struct spans *spans = findings->spans;
    struct choice choice = {
        .findings = findings,
        .is_named = calloc(spans->ring_count + 1, sizeof *choice.is_named),
        .samples = calloc(spans->ring_count * MEMBERS * STEP_KINDS + 1, sizeof *choice.samples),
        .candidates = calloc(spans->count + 1, sizeof *choice.candidates),
    };
    bool has_memory = choice.is_named && choice.samples && choice.candidates;
    enum status status = has_memory ? mark_named_rings(&choice) : STATUS_OK;

    if (has_memory && !status && spans->count) {
        find_candidates(&choice);
        has_memory = choose_typical(&choice) && choose_slowest(&choice);
    }
    free(choice.is_named);
    free(choice.samples);
    free(choice.candidates);
    return has_memory ? status : fail("out of memory");
}

void findings_free(struct findings *findings)
{
    free(findings->typical);
    free(findings->slowest);
}
