#include "serve/viewed_ring.h"

#include "serve/boxes.h"
#include "toolkit/ring_query.h"

#include <stdlib.h>
#include <string.h>

/* A preview's own hold and member id, and two more for newcomers: a reader's default holds, or two
 * of the tool's readers. */
#define ROOM_NEEDED 3

bool viewed_ring_refuse(struct viewed_ring *viewed, const char *problem)
{
    snprintf(viewed->problem, sizeof viewed->problem, "%s", problem);
    return false;
}

bool viewed_ring_succeeded(struct viewed_ring *viewed, int library_result)
{
    return library_result >= 0 || viewed_ring_refuse(viewed, gpuring_error());
}

static void detach(struct viewed_ring *viewed)
{
    gpuring_close(viewed->ring);
    scaler_close(viewed->scaler);
    viewed->ring = NULL;
    viewed->scaler = NULL;
}

void viewed_ring_free(struct viewed_ring *viewed)
{
    detach(viewed);
    free(viewed->state.slots);
}

void viewed_ring_check(struct viewed_ring *viewed)
{
    if (!viewed->ring)
        return;
    struct gpuring_status status = status_of(viewed->ring);
    if (!status.producers || status.replaced)
        detach(viewed);
}

static bool may_join(struct viewed_ring *viewed)
{
    const struct ring_state *state = &viewed->state;

    ring_state_read(&viewed->state, viewed->ring);
    if (state->result < 0)
        return viewed_ring_refuse(viewed, state->error);
    if (!state->status.producers || state->status.replaced)
        return viewed_ring_refuse(viewed, "the ring has no producer");
    if (!state->newest)
        return viewed_ring_refuse(viewed, "waiting for a producer's first frame");
    for (uint32_t i = 0; i < state->part_count; i++)
        viewed->has_had_boxes |= strcmp(state->parts[i].name, BOXES_PART) == 0;
    if (state->newest->desc.content != GPURING_IMAGE && !viewed->has_had_boxes)
        return viewed_ring_refuse(viewed, "the frames are not images");
    if (state->status.spare_holds < ROOM_NEEDED)
        return viewed_ring_refuse(viewed,
                                  text_format("a preview needs %d spare slots, and the ring has %u",
                                              ROOM_NEEDED, state->status.spare_holds)
                                      .chars);
    return state->status.spare_members >= ROOM_NEEDED ||
           viewed_ring_refuse(viewed, "the ring has no room for another reader");
}

static bool observe(struct viewed_ring *viewed, uint32_t flags)
{
    gpuring_close(viewed->ring);
    return viewed_ring_succeeded(
        viewed, open_now(viewed->state.name, flags | GPURING_OBSERVE, &viewed->ring));
}

/* CUDA starts only for a device ring that has a picture to give. Nothing here is ordered by a
 * stream, so any driver will do. */
bool viewed_ring_attach(struct viewed_ring *viewed)
{
    viewed->problem[0] = '\0';
    if ((!viewed->ring && !observe(viewed, GPURING_NO_CUDA)) || !may_join(viewed))
        return false;
    if (viewed->scaler)
        return true;
    if (viewed->state.memory.kind == GPURING_MEMORY_DEVICE &&
        !(observe(viewed, GPURING_SYNC_STREAMS) && may_join(viewed)))
        return false;
    viewed->scaler = scaler_open(viewed->state.memory.gpu_ordinal);
    return viewed->scaler || viewed_ring_refuse(viewed, "out of memory");
}

bool viewed_ring_join(struct viewed_ring *viewed, uint32_t role, uint32_t flags,
                      struct gpuring_consumer **consumer)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = role,
                                               .flags = flags,
                                               .max_holds = 1,
                                               .spin_ns = GPURING_NO_SPIN};

    return may_join(viewed) &&
           viewed_ring_succeeded(viewed, gpuring_consumer_new(viewed->ring, &options, consumer));
}
