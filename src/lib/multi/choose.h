/* Deciding when a set has a batch, and which frames go into it. Nothing here waits. */
#ifndef GR_CHOOSE_H
#define GR_CHOOSE_H

#include "multi/warnings.h"

/* What lasts from one call to the next. */
struct gr_chooser {
    uint32_t next_turn;          /* the index that goes first when there is not room for all */
    struct gr_warnings warnings; /* all zero without GPURING_SET_WARN */
    int64_t max_age_ns;          /* of the last request */
    int64_t filling_since;       /* when there was first a batch to give, or 0 */
    bool never_ends;
};

/* One call's wishes, and the place for its batch. */
struct gr_choice {
    struct gpuring_set_request request;
    struct gpuring_frame **frames;
    uint32_t *indexes; /* or NULL */
    uint32_t max_frames;
    int64_t began_ns;
    bool is_last_try; /* so a batch that is not full will do */
    int64_t due;      /* after -EAGAIN: when to try again if nothing signals */
};

int gr_choice_check(const struct gr_choice *choice, const struct gr_inputs *inputs);

/* Gives the number of frames taken, -EAGAIN, or an error with a message. */
int gr_choose(struct gr_chooser *chooser, struct gr_inputs *inputs, struct gr_choice *choice,
              int64_t now);

/* Whether the last frame that an input gave no longer shows its source. */
bool gr_chooser_is_outdated(const struct gr_chooser *chooser, const struct gr_input *input,
                            int64_t now);

/* Gives -ETIMEDOUT, and says who was waited for. */
int gr_choice_timed_out(struct gr_inputs *inputs, const struct gr_choice *choice);

#endif
