/* A ring that pictures are taken of. The server joins it as an observer's reader for each picture
 * and leaves again, so that between pictures it takes no slot. */
#ifndef SERVE_VIEWED_RING_H
#define SERVE_VIEWED_RING_H

#include "serve/scaler.h"
#include "toolkit/ring_state.h"

/* Zero it, and set the state's name. */
struct viewed_ring {
    struct ring_state state;
    struct gpuring *ring;             /* NULL while detached */
    struct scaler *scaler;            /* NULL until the handle can read the frames */
    bool has_had_boxes;               /* which the newest frame may yet have to get from a stage */
    char problem[GPURING_ERROR_SIZE]; /* why there is no picture, or empty */
};

/* Each of these says why in problem when it gives false. The first always does. */
bool viewed_ring_refuse(struct viewed_ring *viewed, const char *problem);
bool viewed_ring_succeeded(struct viewed_ring *viewed, int library_result);

/* Attaches if need be, and reads the state. The ring then has a newest frame. */
bool viewed_ring_attach(struct viewed_ring *viewed);

/* Reads the state again, and joins with one hold if that leaves room for others. */
bool viewed_ring_join(struct viewed_ring *viewed, uint32_t role, uint32_t flags,
                      struct gpuring_consumer **consumer);

/* Detaches from a ring whose stream has ended, which the handle would otherwise keep alive. */
void viewed_ring_check(struct viewed_ring *viewed);

void viewed_ring_free(struct viewed_ring *viewed);

#endif
