/* Writing a reply: parts that lie after the request's, in its frame. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/name.h"
#include "call/call_record.h"

static int find_record(const struct gpuring_frame *request, struct gr_call_record **record)
{
    *record = request && request->id.ring ? gr_call_record_of(request) : NULL;
    return *record ? 0 : gr_fail(EINVAL, "this frame is not a request that a server holds");
}

/* A part that is described anew may move, and the client needs the first to lie first. */
static int check_new(const struct gpuring_frame *request, const struct gr_call_record *record,
                     const char *name, const char *whole_name)
{
    struct gpuring_part part = {.struct_size = sizeof part};

    if (request->parts <= record->request_parts)
        return 0;
    if (!name)
        return gr_fail(EINVAL, "only a reply's first part may have no name");
    if (gpuring_find_part(request, whole_name, &part) == 0)
        return gr_fail(EINVAL, "the reply already has a part '%s'", name);
    return 0;
}

int gpuring_reply_add(struct gpuring_frame *request, const char *name,
                      const struct gpuring_desc *desc, uint64_t size, struct gpuring_part *part)
{
    char whole_name[sizeof part->name];
    struct gr_call_record *record;
    struct gpuring_desc bytes;
    int error = find_record(request, &record);

    if (!error && name)
        error = gr_name_check("name of a reply's part", name, GPURING_MAX_REPLY_PART_NAME);
    if (!error && !desc)
        error = gpuring_desc_tensor(&bytes, GPURING_UINT, 8, 1, &(int64_t){(int64_t)size});
    if (error)
        return error;
    (void)snprintf(whole_name, sizeof whole_name, GR_REPLY_PREFIX "%s", name ? name : "");
    int64_t room = gpuring_desc_size(desc ? desc : &bytes);
    error = room < 0 ? (int)room : check_new(request, record, name, whole_name);
    if (!error)
        error = gpuring_make_room(request, (uint64_t)room);
    if (!error)
        error = gpuring_add_part(request, whole_name, desc ? desc : &bytes, part);
    if (!error && request->parts == record->request_parts + 1)
        record->is_bytes = !desc && !name;
    return error;
}

int gpuring_reply_fail(struct gpuring_frame *request, const char *message)
{
    struct gr_call_record *record;
    int error = message ? find_record(request, &record) : gr_fail(EINVAL, "the message is NULL");

    if (error)
        return error;
    record->has_failed = true;
    (void)snprintf(record->message, sizeof record->message, "%s", message);
    return 0;
}
