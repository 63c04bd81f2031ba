#include "multi/choose.h"

#include "base/clock.h"
#include "multi/match.h"

#define JUST_NOW (100 * GR_MS)

int gr_choice_check(const struct gr_choice *choice, const struct gr_inputs *inputs)
{
    const struct gpuring_set_request *request = &choice->request;

    if (!choice->frames || !choice->max_frames)
        return gr_fail(EINVAL, "there must be room for at least one frame");
    if (request->match > GPURING_MATCH_CAPTURE_TIME || request->reserved)
        return gr_fail(EINVAL, "a match or reserved field is set that this library does not know");
    if ((request->max_age_ns < 0 && request->max_age_ns != GPURING_FOREVER) ||
        request->within_ns < 0)
        return gr_fail(EINVAL, "max_age_ns and within_ns cannot be negative");
    if (!request->match && (request->within_ns || request->min_frames))
        return gr_fail(EINVAL, "within_ns and min_frames need a time to match by");
    if (request->match && inputs->shares_frames)
        return gr_fail(EINVAL, "a stage or a group cannot match frames: its members share them");
    if (request->max_age_ns > 0 && inputs->is_lossless)
        return gr_fail(EINVAL, "a lossless set gives every frame, however old: not max_age_ns");
    return 0;
}

static uint32_t fewest_frames(const struct gr_inputs *inputs,
                              const struct gpuring_set_request *request)
{
    if (!request->match)
        return 1;
    if (request->min_frames)
        return request->min_frames;
    return inputs->count > 2 ? inputs->count : 2;
}

static bool is_too_old(const struct gr_input *input, const struct gr_choice *choice, int64_t now)
{
    int64_t max_age_ns = choice->request.max_age_ns;
    struct gr_stamp stamp;

    if (input->status != GR_INPUT_HAS_FRAME || input->all->is_lossless || max_age_ns < 0)
        return false;
    if (max_age_ns)
        return gr_input_stamp(input, 0, &stamp) && stamp.publish_ns < now - max_age_ns;
    /* A frame that has only just arrived may have spent any time in a stage or on the GPU. */
    return input->empty_ns < choice->began_ns - JUST_NOW && gr_input_is_stale(input, now);
}

static int survey(struct gr_inputs *inputs, const struct gr_choice *choice, int64_t now)
{
    inputs->wants_newest = !choice->request.match;
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        int error = gr_input_look_and_check(input, now);
        if (error)
            return error;
        while (is_too_old(input, choice, now))
            gr_input_skip(input);
        if (input->consumer &&
            (input->status == GR_INPUT_EMPTY || input->status == GR_INPUT_AWAITS_GPU))
            input->empty_ns = now;
    }
    return 0;
}

static uint32_t count_inputs(struct gr_inputs *inputs, enum gr_input_status status)
{
    uint32_t count = 0;

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        count += input->status == status;
    return count;
}

static bool is_awaited(const struct gr_input *input)
{
    return (input->status == GR_INPUT_EMPTY || input->status == GR_INPUT_AWAITS_GPU) &&
           (input->state == GPURING_SET_WAITING || input->state == GPURING_SET_RUNNING) &&
           !input->is_silent && !input->error;
}

static const struct gr_input *first_awaited(struct gr_inputs *inputs)
{
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        if (is_awaited(input))
            return input;
    return NULL;
}

/* For a batch that has enough frames: whether to hold it back for more. */
static bool keeps_filling(struct gr_chooser *chooser, struct gr_inputs *inputs,
                          struct gr_choice *choice, int64_t now)
{
    if (!choice->request.fill_ns || !first_awaited(inputs))
        return false;
    if (!chooser->filling_since)
        chooser->filling_since = now;
    choice->due = gr_time_after(chooser->filling_since, choice->request.fill_ns);
    if (now < choice->due && !choice->is_last_try)
        return true;
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        input->is_silent |= is_awaited(input);
    return false;
}

static void take_turns(struct gr_chooser *chooser, struct gr_inputs *inputs, uint32_t room)
{
    uint32_t index = chooser->next_turn;

    for (uint32_t i = 0; i < inputs->count; i++, index++) {
        index = index < inputs->count ? index : 0;
        struct gr_input *input = &inputs->input[index];
        input->is_chosen = room && input->status == GR_INPUT_HAS_FRAME;
        if (input->is_chosen && --room == 0)
            chooser->next_turn = index + 1;
    }
}

/* Gives 0 if producers have overwritten the batch since it was chosen. */
static uint32_t take(struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_choice *choice)
{
    const struct gpuring_set_request *request = &choice->request;
    uint32_t count = 0;

    if (request->match && !inputs->is_lossless)
        gr_match_catch_up(inputs, request);
    take_turns(chooser, inputs, choice->max_frames);
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        struct gpuring_frame *frame = input->is_chosen ? gr_input_take(input) : NULL;
        input->is_chosen = frame != NULL;
        /* The caller is about to be busy, which says nothing of how long GPU work takes. */
        if (input->consumer)
            gr_wait_end(&input->consumer->member.waiter.state, false, 0);
        if (frame && choice->indexes)
            choice->indexes[count] = (uint32_t)(input - inputs->input);
        if (frame)
            choice->frames[count++] = frame;
    }
    if (!request->match ||
        (count >= fewest_frames(inputs, request) && gr_match_holds(request, choice->frames, count)))
        return count;
    struct gpuring_frame **frame = choice->frames;
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        if (input->is_chosen)
            gr_input_put_back(input, *frame++);
    return 0;
}

static uint32_t count_over(struct gr_inputs *inputs)
{
    uint32_t count = 0;

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        count += gr_input_is_over(input);
    return count;
}

/* Too few rings are left for a match, so their frames must not hold their producers up. */
static void skip_unmatchable(struct gr_inputs *inputs)
{
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        for (int i = 0; i < GPURING_MAX_SLOTS && input->status == GR_INPUT_HAS_FRAME; i++)
            gr_input_skip(input);
}

static int end_of_streams(struct gr_inputs *inputs)
{
    const struct gr_input *bad = NULL;

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        input->is_crash_told = true;
        if (!bad && (input->state != GPURING_SET_ENDED || input->has_crashed))
            bad = input;
    }
    if (!bad)
        return gr_fail_quickly(EPIPE, "every stream has ended");
    return gr_fail(EOWNERDEAD, "every stream is over, but %s '%s' %s",
                   bad->error ? "ring" : "the producer of ring", gr_input_name(bad),
                   bad->error ? "could not be joined" : "crashed");
}

/* With too few frames for a batch: gives 0 if waiting may help. */
static int check_prospects(const struct gr_chooser *chooser, struct gr_inputs *inputs,
                           struct gr_choice *choice, int64_t now)
{
    uint32_t over = inputs->is_lossless || choice->request.match ? count_over(inputs) : 0;

    if (over && inputs->count - over < fewest_frames(inputs, &choice->request)) {
        skip_unmatchable(inputs);
        over = count_over(inputs);
        if (count_inputs(inputs, GR_INPUT_HAS_FRAME))
            choice->due = now;
    }
    if (inputs->is_lossless && !chooser->never_ends && over && over == inputs->count)
        return end_of_streams(inputs);
    return gr_inputs_check_holds(inputs);
}

static int try_batch(struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_choice *choice,
                     int64_t now)
{
    uint32_t ready = count_inputs(inputs, GR_INPUT_HAS_FRAME);

    if (ready < fewest_frames(inputs, &choice->request)) {
        chooser->filling_since = 0;
        return check_prospects(chooser, inputs, choice, now);
    }
    if (ready < choice->max_frames && keeps_filling(chooser, inputs, choice, now))
        return 0;
    chooser->filling_since = 0;
    choice->due = now;
    return (int)take(chooser, inputs, choice);
}

int gr_choose(struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_choice *choice,
              int64_t now)
{
    const struct gpuring_set_request *request = &choice->request;

    chooser->max_age_ns = request->max_age_ns;
    gr_inputs_collect(inputs);
    if (fewest_frames(inputs, request) > choice->max_frames)
        return gr_fail(EINVAL, "a match needs %u frames, and there is room for %u",
                       fewest_frames(inputs, request), choice->max_frames);
    int result = survey(inputs, choice, now);
    if (!result)
        result = gr_inputs_reuse(inputs);
    if (!result && chooser->warnings.absence_due)
        result = gr_warnings_next(&chooser->warnings, inputs, now);
    if (!result && request->match)
        result = gr_match_align(inputs, request);
    choice->due = result ? now : GR_NEVER;
    if (!result)
        result = try_batch(chooser, inputs, choice, now);
    if (result)
        return result;
    if (chooser->warnings.absence_due)
        choice->due = gr_earlier(choice->due, chooser->warnings.absence_due);
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        choice->due = gr_earlier(choice->due, gr_input_next_look(input, now));
    return -EAGAIN;
}

bool gr_chooser_is_outdated(const struct gr_chooser *chooser, const struct gr_input *input,
                            int64_t now)
{
    if (input->last_frame_ns == GPURING_NO_TIME)
        return false;
    if (input->state != GPURING_SET_RUNNING)
        return true;
    return !input->all->is_lossless && chooser->max_age_ns >= 0 &&
           input->last_frame_ns < now - chooser->max_age_ns && gr_input_is_stale(input, now);
}

int gr_choice_timed_out(struct gr_inputs *inputs, const struct gr_choice *choice)
{
    if (!inputs->count)
        return gr_fail(ETIMEDOUT, "timed out: no ring matches the set's patterns");
    if (choice->request.match && inputs->lag.late && !gr_input_is_over(inputs->lag.late))
        return gr_match_explain_lag(&inputs->lag, ETIMEDOUT, "timed out: ");
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        if (choice->request.match && input->status != GR_INPUT_HAS_FRAME)
            return gr_fail(ETIMEDOUT, "timed out: ring '%s' has no frame that matches",
                           gr_input_name(input));
    if (choice->request.match)
        return gr_fail(ETIMEDOUT, "timed out: a match needs %u rings, and the set has %u",
                       fewest_frames(inputs, &choice->request), inputs->count);
    return gr_fail(ETIMEDOUT, "timed out: no ring of the set has a new frame");
}
