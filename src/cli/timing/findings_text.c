#include "timing/findings_print.h"

#include "media/clock.h"

#include <inttypes.h>

static struct text milliseconds(int64_t ns)
{
    int decimals = (ns < 10 * MILLISECOND) + (ns < MILLISECOND) + (ns < MILLISECOND / 100);

    return text_format("%.*f", decimals, (double)ns / 1e6);
}

static void print_member(FILE *out, const struct gpuring_span *span)
{
    if (span->role == GPURING_STAGE)
        fprintf(out, "stage %u ", span->stage);
    else if (!span->pid)
        fputs("the absent group ", out);
    print_escaped(out, span->label);
    if (span->pid)
        fprintf(out, "[%d]", span->pid);
}

static void print_frame(FILE *out, const struct span_ring *ring,
                        const struct gpuring_frame_id *frame)
{
    print_escaped(out, ring->name);
    if (frame && frame->ring)
        fprintf(out, " #%" PRIu64, frame->sequence);
    else
        fputs(" (unpublished)", out);
}

/* Gives whether it has a guess. */
static bool print_way(FILE *out, const struct way *way)
{
    static const char *const words[] = {
        [STEP_SOURCE] = "source", [STEP_BACK_PRESSURE] = "back-pressure",
        [STEP_HOLD] = " held",    [STEP_GPU] = "GPU",
        [STEP_QUEUE] = "queue",   [STEP_UNKNOWN] = "unknown",
    };
    bool has_guess = false;

    fputs("  ", out);
    print_frame(out, way->ring, way->frame);
    fprintf(out, "  %s ms  ", milliseconds(way->to_ns - way->from_ns).chars);
    for (const struct step *step = way->steps; step < way->steps + way->step_count; step++) {
        if (step > way->steps)
            fputs(step->follows_guess ? " ~ " : " | ", out);
        if (step->kind == STEP_HOLD)
            print_member(out, &step->span->is);
        fprintf(out, "%s %s", words[step->kind], milliseconds(step_length(step)).chars);
        has_guess |= step->follows_guess;
    }
    fputs(way->last->is_open ? " so far\n" : "\n", out);
    return has_guess;
}

static void print_back_pressure(FILE *out, const struct span_ring *ring, const struct cause *cause)
{
    fputs("back-pressure", out);
    if (cause->blocker) {
        fputs(cause->blocker_was_on_gpu ? " from the GPU work of " : " from ", out);
        print_member(out, &cause->blocker->is);
    }
    fputs(" kept ", out);
    print_member(out, &cause->step.span->is);
    fputs(" from a slot of ", out);
    print_escaped(out, ring->name);
}

static void print_cause(FILE *out, const struct spans *spans, const struct cause *cause)
{
    const struct step *step = &cause->step;
    const struct gpuring_span *span = &step->span->is;
    const struct span_ring *ring = &spans->rings[step->span->ring];

    fputs("    ", out);
    if (step->kind == STEP_BACK_PRESSURE) {
        print_back_pressure(out, ring, cause);
    } else if (step->kind == STEP_HOLD) {
        print_member(out, span);
        fputs(" held ", out);
        print_frame(out, ring, &span->frame);
    } else {
        print_frame(out, ring, &span->frame);
        fputs(step->kind == STEP_QUEUE ? " queued for "
              : step->kind == STEP_GPU ? " waited for the GPU work of "
                                       : " was in the source of ",
              out);
        if (step_has_member(step))
            print_member(out, span);
        else
            fputs("its writer", out);
    }
    fprintf(out, " for %s ms, ", milliseconds(step_length(step)).chars);
    if (step_ends_in_death(step))
        fputs("and died ", out);
    if (step->span->is_open && step->to_ns == span->ended_ns)
        fputs("until now\n", out);
    else
        fprintf(out, "%s ago\n", text_duration(spans->time_ns - step->to_ns).chars);
}

void findings_print(FILE *out, const struct findings *findings)
{
    bool has_guess = false;

    for (size_t i = 0; i < findings->typical_count; i++) {
        fprintf(out, "Typical of %s\n", text_count(findings->typical[i].frames, "frame").chars);
        has_guess |= print_way(out, &findings->typical[i].way);
    }
    if (findings->slowest_count)
        fputs("Slowest\n", out);
    for (size_t i = 0; i < findings->slowest_count; i++) {
        has_guess |= print_way(out, &findings->slowest[i].way);
        print_cause(out, findings->spans, &findings->slowest[i].cause);
    }
    if (has_guess)
        fputs("~ is a guess: the frame has no origin, so it is linked to what its thread read "
              "last.\n",
              out);
}
