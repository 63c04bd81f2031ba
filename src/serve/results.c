#include "serve/results.h"

#include "media/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A batch's results may outnumber the slots, so that some are seen only as they come. */
#define BATCH_WAIT (40 * MILLISECOND)
#define LOOK_BACK 256 /* frames */
#define OLD SECOND    /* before the newest result, when its picture is hardly still there */
#define FORGET_AFTER (10 * SECOND)

struct origin {
    struct viewed_ring viewed;
    int64_t named_ns, tried_ns;
    int64_t shown_time_ns; /* when the result that was last shown was published */
    uint32_t shown_side;
};

struct choice {
    struct viewed_ring *viewed;
    struct origins *origins;
    uint32_t side;
    bool lacks_origin;     /* some frame with boxes does */
    struct origin *origin; /* of the result, or NULL */
    struct result result;
};

static struct origin *origin_named(struct origins *origins, const char *name)
{
    struct origin *origin;

    for (uint32_t i = 0; i < origins->count; i++) {
        if (strcmp(origins->rings[i]->viewed.state.name, name) == 0)
            return origins->rings[i];
    }
    if (origins->count == MAX_ORIGINS || !(origin = calloc(1, sizeof *origin)))
        return NULL;
    snprintf(origin->viewed.state.name, RING_NAME_SIZE, "%.*s", GPURING_MAX_NAME, name);
    return origins->rings[origins->count++] = origin;
}

static void consider(struct choice *choice, const struct gpuring_frame *frame)
{
    const struct gpuring_slot_info *newest = choice->viewed->state.newest;

    if (!frame_has_boxes(frame))
        return;
    choice->lacks_origin |= !frame->origin.id.ring;
    if (!frame->origin.id.ring || frame->id.sequence + LOOK_BACK < newest->sequence ||
        (double)frame->publish_time_ns + OLD < (double)newest->publish_time_ns)
        return;
    struct origin *origin = origin_named(choice->origins, frame->origin.ring);
    if (!origin)
        return;
    origin->named_ns = now_ns();
    bool is_shown =
        frame->publish_time_ns < origin->shown_time_ns ||
        (frame->publish_time_ns == origin->shown_time_ns && choice->side == origin->shown_side);
    if (is_shown || (choice->origin && choice->origin->tried_ns < origin->tried_ns))
        return;
    choice->origin = origin;
    choice->result.origin = frame->origin;
    choice->result.publish_time_ns = frame->publish_time_ns;
    boxes_read(&choice->result.boxes, choice->viewed->ring, frame);
}

static void choose(struct choice *choice)
{
    int64_t end_ns = now_ns() + BATCH_WAIT;
    struct gpuring_consumer *consumer;
    int result = 0;

    if (!viewed_ring_join(choice->viewed, GPURING_LOSSY, GPURING_START_OLDEST, &consumer))
        return;
    /* An earlier producer's ending may lie among the frames. */
    for (int64_t left_ns = BATCH_WAIT;
         left_ns > 0 && (result == 0 || result == -EPIPE || result == -EOWNERDEAD);
         left_ns = end_ns - now_ns()) {
        bool waits = !choice->origin || choice->origins->count > 1;
        struct gpuring_frame *frame;

        result = gpuring_acquire(consumer, GPURING_NO_STREAM, waits ? left_ns : 0, &frame);
        if (result == 0) {
            consider(choice, frame);
            gpuring_release(frame, GPURING_NO_STREAM);
        }
    }
    gpuring_consumer_free(consumer);
    if (choice->lacks_origin && !choice->origins->count)
        viewed_ring_refuse(choice->viewed, "the boxes have no origin to be drawn over");
}

static bool draw(const struct choice *choice, struct thumbnail *thumbnail)
{
    struct origin *origin = choice->origin;

    origin->tried_ns = now_ns();
    if (!viewed_ring_attach(&origin->viewed) ||
        !thumbnail_of_origin(&origin->viewed, choice->side, &choice->result, thumbnail))
        return false;
    origin->shown_time_ns = choice->result.publish_time_ns;
    origin->shown_side = choice->side;
    return true;
}

bool results_take(struct viewed_ring *viewed, struct origins *origins, uint32_t side,
                  struct thumbnail *thumbnail)
{
    struct choice choice = {.viewed = viewed, .origins = origins, .side = side};

    choose(&choice);
    bool taken = choice.origin && draw(&choice, thumbnail);
    /* One camera's problem stays in view while the others take their turns. */
    for (uint32_t i = 0; i < origins->count && !viewed->problem[0]; i++) {
        const struct viewed_ring *origin = &origins->rings[i]->viewed;

        if (origin->problem[0])
            snprintf(viewed->problem, sizeof viewed->problem, "in %s, %.*s", origin->state.name,
                     GPURING_ERROR_SIZE / 2, origin->problem);
    }
    return taken;
}

static void forget(struct origins *origins, uint32_t index)
{
    viewed_ring_free(&origins->rings[index]->viewed);
    free(origins->rings[index]);
    origins->rings[index] = origins->rings[--origins->count];
}

void origins_check(struct origins *origins)
{
    for (uint32_t i = origins->count; i-- > 0;) {
        viewed_ring_check(&origins->rings[i]->viewed);
        if (now_ns() - origins->rings[i]->named_ns > FORGET_AFTER)
            forget(origins, i);
    }
}

void origins_free(struct origins *origins)
{
    while (origins->count)
        forget(origins, 0);
}
