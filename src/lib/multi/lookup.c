#include "multi/lookup.h"

#include <string.h>

static int find_in(struct gr_input *input, struct gr_loan *loan)
{
    int result = gr_follower_find(&input->follower, loan);

    /* For growth, which a set's caller sees in the frame's generation. */
    return result == -ESTALE ? gr_follower_find(&input->follower, loan) : result;
}

/* A set that only finds must still pass from ring to ring, and leave those that have gone. */
static void keep_up(const struct gr_chooser *chooser, struct gr_input *input, int64_t now)
{
    if (input->all->gives_events || input->all->is_lossless)
        return;
    gr_input_look(input);
    while (input->status == GR_INPUT_HAS_FRAME && chooser->max_age_ns == 0 &&
           !gr_membership_live(input->consumer->member.control, GR_PRODUCERS) &&
           gr_input_is_stale(input, now))
        gr_input_skip(input);
}

int gr_lookup(const struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_loan *loan,
              int64_t now)
{
    struct gr_input *input, *end;
    int result = -EXDEV;

    gr_inputs_collect(inputs);
    end = gr_inputs_end(inputs);
    for (input = inputs->input; input < end && result == -EXDEV; input++)
        if (strcmp(gr_input_name(input), loan->origin.ring) == 0)
            result = find_in(input, loan);
    /* A ring that was replayed or imported may have another name. */
    for (input = inputs->input; input < end && (result == -EXDEV || gr_must_wait(result));
         input++) {
        int found = find_in(input, loan);
        result = found == 0 || result == -EXDEV ? found : result;
    }
    for (input = inputs->input; input < end; input++)
        keep_up(chooser, input, now);
    return gr_must_wait(result) ? -EAGAIN : result;
}
