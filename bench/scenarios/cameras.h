/* Many cameras that play one clip in one process, and their readers in another. */
#ifndef BENCH_CAMERAS_H
#define BENCH_CAMERAS_H

#include "media/source_spec.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CAMERAS_MOST_DELAYS 65536
#define CAMERAS_KEY_INTERVAL 60           /* frames, as in the clip that the manual names */
#define CAMERAS_SPREADING_NS (2 * SECOND) /* that many periods */

struct cameras {
    const char *clip;
    unsigned count;
    enum decode_choice decoder;
    bool flat_out;   /* not 30 frames a second */
    bool no_ring;    /* decode, and pass over each frame */
    int64_t tick_ns; /* as in source_spec */
    int64_t duration_ns;

    /* Both processes count in these, with default ordering. */
    _Atomic unsigned started; /* cameras that have given a frame */
    _Atomic unsigned reading; /* readers that have had one */
    _Atomic uint64_t frames;  /* that readers have had, or with no ring, that were decoded */
    _Atomic uint64_t drops;
    _Atomic uint32_t api; /* enum gpuring_decoder_api, of any camera */
    /* From when a packet was due until a reader had its frame, at the count of frames. */
    int64_t delays_ns[CAMERAS_MOST_DELAYS];
};

/* Each runs in a worker's child until that is killed, and is ready once frames flow. */
void cameras_play(struct cameras *all);
void cameras_read(struct cameras *all);

#endif
