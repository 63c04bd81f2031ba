#include "multi/warnings.h"

#include "base/clock.h"
#include "multi/match.h"

#define LONG_ABSENCE (5 * GR_SECOND)
#define LASTING_LAG 3 /* frames that were not matched */

struct gr_warnings gr_warnings_start(void)
{
    return (struct gr_warnings){.absence_due = gr_now() + LONG_ABSENCE};
}

static int tell_failure(struct gr_input *input)
{
    struct gr_message_copy reason;

    input->is_failure_told = true;
    gr_input_reason(input, &reason);
    return gr_fail(ENXIO, "ring '%s' is left out for now: %s", gr_input_name(input), reason.text);
}

static int tell_absence(struct gr_warnings *warnings, struct gr_inputs *inputs)
{
    while (warnings->next_index < inputs->count) {
        const struct gr_input *input = &inputs->input[warnings->next_index++];
        if (input->is_named && input->is_absent)
            return gr_fail(ENXIO, "there is still no ring '%s'", gr_input_name(input));
    }
    const char *pattern = gr_finder_next_unmatched(inputs->finder, &warnings->next_pattern);
    if (pattern)
        return gr_fail(ENXIO, "no ring matches '%s' so far", pattern);
    warnings->absence_due = GR_NEVER;
    return 0;
}

int gr_warnings_next(struct gr_warnings *warnings, struct gr_inputs *inputs, int64_t now)
{
    for (struct gr_input *input = inputs->input;
         inputs->has_new_failure && input < gr_inputs_end(inputs); input++)
        if (input->error && !input->is_failure_told)
            return tell_failure(input);
    inputs->has_new_failure = false;
    if (inputs->lag.late && inputs->lag.misses >= LASTING_LAG && !warnings->is_lag_told) {
        warnings->is_lag_told = true;
        return gr_match_explain_lag(&inputs->lag, ENXIO, "");
    }
    return now < warnings->absence_due ? 0 : tell_absence(warnings, inputs);
}
