#include "multi/match.h"

#include "base/clock.h"
#include "protocol/log.h"

/* Beyond the frames that wait for a partner: the one being written, those held, and some jitter. */
#define SPARE_SLOTS 4

enum clock { NO_CLOCK, SOURCE_CLOCK, MACHINE_CLOCK, CAMERA_CLOCK };

/* The extent of some frames' times. */
struct spread {
    const struct gpuring_set_request *request;
    int64_t earliest, latest;
    enum clock clock; /* of the first */
    uint32_t count;
};

static int64_t time_of(const struct gpuring_set_request *request, const struct gr_stamp *stamp)
{
    return request->match == GPURING_MATCH_SOURCE_TIME ? stamp->source_ns : stamp->capture_ns;
}

static enum clock clock_of(const struct gpuring_set_request *request, const struct gr_stamp *stamp)
{
    if (request->match == GPURING_MATCH_SOURCE_TIME)
        return stamp->source_ns == GPURING_NO_TIME ? NO_CLOCK : SOURCE_CLOCK;
    if (stamp->capture_clock == GPURING_CLOCK_ARRIVAL ||
        stamp->capture_clock == GPURING_CLOCK_DRIVER)
        return MACHINE_CLOCK;
    return stamp->capture_clock == GPURING_CLOCK_CAMERA ? CAMERA_CLOCK : NO_CLOCK;
}

/* Gives false if the time cannot be compared with those so far. */
static bool widen(struct spread *spread, const struct gr_stamp *stamp)
{
    int64_t time = time_of(spread->request, stamp);
    enum clock clock = clock_of(spread->request, stamp);
    bool is_first = spread->count++ == 0;

    if (is_first)
        spread->clock = clock;
    if (is_first || time < spread->earliest)
        spread->earliest = time;
    if (is_first || time > spread->latest)
        spread->latest = time;
    return clock != NO_CLOCK && clock == spread->clock;
}

/* Unsigned, because any two times may meet. */
static bool is_behind(const struct spread *spread, int64_t time)
{
    return (uint64_t)spread->latest - (uint64_t)time > (uint64_t)spread->request->within_ns;
}

static bool has_frame(const struct gr_input *input)
{
    return input->status == GR_INPUT_HAS_FRAME;
}

/* Skips what it refuses, since a camera's later frames may have a better clock. */
static int refuse(const struct gpuring_set_request *request, struct gr_input *first,
                  struct gr_input *input)
{
    enum clock clock = clock_of(request, &input->stamp);

    gr_input_skip(input);
    if (clock == NO_CLOCK)
        return gr_fail(EDOM, "a frame of ring '%s' has no %s time to match by",
                       gr_input_name(input),
                       request->match == GPURING_MATCH_SOURCE_TIME ? "source" : "capture");
    gr_input_skip(first);
    return gr_fail(EDOM,
                   "ring '%s' has capture times from its camera's clock, and ring '%s' from this "
                   "machine's: they cannot be compared",
                   gr_input_name(clock == CAMERA_CLOCK ? input : first),
                   gr_input_name(clock == CAMERA_CLOCK ? first : input));
}

static bool is_overwritten(const struct gr_reader *reader, uint64_t sequence)
{
    struct gr_progress progress;
    int slot = gr_log_find(reader->control, sequence);

    return slot < 0 || gr_frame_state(reader->control, (uint32_t)slot, sequence,
                                      reader->stages_done, &progress) == GR_FRAME_OVERWRITTEN;
}

/* For a frame that is about to be skipped. A caller that is merely slow skips frames too, but never
 * one that is both its ring's newest and younger than what it was to be matched with. */
static void note_lag(const struct gpuring_set_request *request, const struct gr_input *late,
                     const struct gr_input *early)
{
    const struct gr_control *control = early->consumer->reader.control;
    const struct gr_stamp *oldest = &early->stamp;
    struct gr_lag *lag = &late->all->lag;
    struct gr_stamp newest = *oldest, next;

    if (late->all->is_lossless || late->stamp.publish_ns < oldest->publish_ns ||
        !oldest->sequence || !is_overwritten(&early->consumer->reader, oldest->sequence - 1) ||
        gr_input_stamp(late, late->stamp.sequence + 1, &next))
        return;
    while (newest.sequence - oldest->sequence < control->shape.slots &&
           gr_input_stamp(early, newest.sequence + 1, &next))
        newest = next;
    if (time_of(request, &newest) <= time_of(request, oldest))
        return;

    uint64_t extent_ns = (uint64_t)time_of(request, &newest) - (uint64_t)time_of(request, oldest);
    lag->late = late;
    lag->early = early;
    lag->behind_ns = (uint64_t)time_of(request, &newest) - (uint64_t)time_of(request, &late->stamp);
    lag->slots = control->shape.slots;
    lag->misses++;

    double frames =
        (double)lag->behind_ns / (double)extent_ns * (double)(newest.sequence - oldest->sequence);
    lag->slots_needed =
        frames + SPARE_SLOTS < GPURING_MAX_SLOTS ? (uint32_t)frames + 1 + SPARE_SLOTS : 0;
}

int gr_match_explain_lag(const struct gr_lag *lag, int error, const char *prefix)
{
    double seconds = (double)lag->behind_ns / GR_SECOND;

    if (!lag->slots_needed)
        return gr_fail(error,
                       "%sthe times of ring '%s' are %.3f s behind those of ring '%s', which no "
                       "number of slots covers: their clocks must agree",
                       prefix, gr_input_name(lag->late), seconds, gr_input_name(lag->early));
    return gr_fail(error,
                   "%sring '%s' is %.3f s behind ring '%s', whose %u slots are overwritten sooner: "
                   "to match them, give it %u slots",
                   prefix, gr_input_name(lag->late), seconds, gr_input_name(lag->early), lag->slots,
                   lag->slots_needed);
}

static int align_once(struct gr_inputs *inputs, const struct gpuring_set_request *request)
{
    struct spread spread = {.request = request};
    struct gr_input *first = NULL, *ahead = NULL;

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        if (!has_frame(input))
            continue;
        if (!gr_input_stamp(input, 0, &input->stamp)) {
            gr_input_look(input);
            return -EAGAIN;
        }
        first = first ? first : input;
        if (!widen(&spread, &input->stamp))
            return refuse(request, first, input);
        ahead = time_of(request, &input->stamp) == spread.latest ? input : ahead;
    }
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        if (ahead && has_frame(input) && is_behind(&spread, time_of(request, &input->stamp))) {
            note_lag(request, input, ahead);
            gr_input_skip(input);
        }
    }
    return is_behind(&spread, spread.earliest) ? -EAGAIN : 0;
}

/* The bound lets a timeout through, when producers fill rings as fast as we empty them. */
int gr_match_align(struct gr_inputs *inputs, const struct gpuring_set_request *request)
{
    int result = -EAGAIN;

    for (int round = 0; round < GPURING_MAX_SLOTS && result == -EAGAIN; round++)
        result = align_once(inputs, request);
    return result;
}

/* Moves the stamps on, and notes them if they agree. Gives false when an input has no more. */
static bool step(struct gr_inputs *inputs, const struct gpuring_set_request *request)
{
    struct spread spread = {.request = request};

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        if (has_frame(input) && !widen(&spread, &input->stamp))
            return false;
    bool agree = !is_behind(&spread, spread.earliest), has_more = spread.count > 0;
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        if (!has_frame(input))
            continue;
        if (agree)
            input->best = input->stamp;
        if (agree || is_behind(&spread, time_of(request, &input->stamp)))
            has_more = has_more && gr_input_stamp(input, input->stamp.sequence + 1, &input->stamp);
    }
    return has_more;
}

void gr_match_catch_up(struct gr_inputs *inputs, const struct gpuring_set_request *request)
{
    inputs->lag.late = NULL;
    for (int round = 0; round < GPURING_MAX_SLOTS && step(inputs, request); round++) {
    }
    /* By publish time too, since sequence numbers start again in a replacement. */
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++)
        while (has_frame(input) && gr_input_stamp(input, 0, &input->stamp) &&
               input->stamp.sequence < input->best.sequence &&
               input->stamp.publish_ns <= input->best.publish_ns)
            gr_input_skip(input);
}

bool gr_match_holds(const struct gpuring_set_request *request, struct gpuring_frame *const *frames,
                    uint32_t count)
{
    struct spread spread = {.request = request};

    for (uint32_t i = 0; i < count; i++) {
        struct gr_stamp stamp = {.source_ns = frames[i]->source_time_ns,
                                 .capture_ns = frames[i]->capture_time_ns,
                                 .capture_clock = frames[i]->capture_clock};
        if (!widen(&spread, &stamp))
            return false;
    }
    return !is_behind(&spread, spread.earliest);
}
