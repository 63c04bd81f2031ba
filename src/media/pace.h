/* When frames are due: holding a file's back, and thinning a camera's out. Both start as zero. */
#ifndef MEDIA_PACE_H
#define MEDIA_PACE_H

#include "media/source_spec.h"

struct pace {
    bool started;
    int64_t start_ns;
    uint64_t frames;       /* since the start */
    int64_t played_ns;     /* the length of the input since the start */
    int64_t last_time_ns;  /* of the frame before */
    int64_t least_step_ns; /* between two times so far, or 0 */
    int64_t next_ns;       /* the frame after is not expected to be due before this */
};

/* These give the moment when the next frame is due, at a fixed rate or by its own time. */
int64_t pace_at_rate(struct pace *pace, struct ratio rate, int64_t now_ns);
int64_t pace_by_time(struct pace *pace, int64_t time_ns, int64_t now_ns);

struct thinning {
    bool started;
    int64_t due_ns;
};

/* Whether to keep the frame of this time, so that no more than the rate get through. */
bool thinning_keeps(struct thinning *thinning, struct ratio rate, int64_t time_ns);

#endif
