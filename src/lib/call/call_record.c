#include "call/call_record.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/name.h"
#include "gpuring_set.h"

/* Any change to the record takes a new one. */
#define MAGIC 0x316c6163

int gr_call_check_name(const char *name)
{
    int error = gr_name_check("server's name", name, GPURING_MAX_SERVER_NAME);

    if (!error && strchr(name, '/'))
        return gr_fail(EINVAL, "the server's name '%s' has a slash", name);
    return error;
}

static struct gr_call_record *place_in(const struct gpuring_frame *frame)
{
    return (struct gr_call_record *)((char *)frame->metadata + frame->metadata_capacity);
}

bool gr_call_record_hide(struct gpuring_frame *frame)
{
    if (frame->metadata_capacity < GR_CALL_RECORD_SIZE ||
        frame->metadata_capacity % _Alignof(struct gr_call_record))
        return false;
    frame->metadata_capacity -= GR_CALL_RECORD_SIZE;
    return true;
}

struct gr_call_record *gr_call_record_start(struct gpuring_frame *request, uint64_t number)
{
    struct gr_call_record *record = place_in(request);

    record->magic = MAGIC;
    record->request_parts = request->parts ? request->parts : 1;
    record->number = number;
    record->has_failed = record->is_bytes = false;
    return record;
}

struct gr_call_record *gr_call_record_of(const struct gpuring_frame *frame)
{
    const char *ring = gpuring_frame_ring_name(frame);

    if (!ring || strncmp(ring, GR_CALL_RING_PREFIX, strlen(GR_CALL_RING_PREFIX)) != 0)
        return NULL;
    return place_in(frame)->magic == MAGIC ? place_in(frame) : NULL;
}
