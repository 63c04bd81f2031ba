/* Scripts rely on these fields: add to them, and never rename one. */
#include "stream/reader_json.h"

#include "toolkit/console.h"
#include "toolkit/ring_state_json.h"

#include <inttypes.h>

static void put_time(struct json *json, const char *key, bool known, int64_t time_ns)
{
    if (known)
        json_int(json, key, time_ns);
    else
        json_null(json, key);
}

static void put_gaps(struct json *json, uint64_t skipped, uint64_t lost, uint64_t dropped)
{
    json_uint(json, "skipped", skipped);
    json_uint(json, "lost", lost);
    json_uint(json, "dropped", dropped);
}

static struct json begin_line(const char *event)
{
    struct json json = {.out = stdout};

    progress_erase();
    json_begin_object(&json, NULL);
    json_string(&json, "event", event);
    return json;
}

static enum status end_line(struct json *json)
{
    json_end_object(json);
    return flush_stdout();
}

enum status reader_print_frame(const struct reader *reader)
{
    const struct gpuring_frame *frame = &reader->facts;
    struct text id =
        text_format("%s:%" PRIu64, text_ring_id(frame->id.ring).chars, frame->id.sequence);
    struct json json = begin_line("frame");

    json_string(&json, "id", id.chars);
    json_uint(&json, "sequence", frame->sequence);
    json_uint(&json, "source_number", frame->source_number);
    put_time(&json, "source_time_ns", frame->source_time_ns != GPURING_NO_TIME,
             frame->source_time_ns);
    put_time(&json, "capture_time_ns", frame->capture_clock != GPURING_CLOCK_NONE,
             frame->capture_time_ns);
    json_bool(&json, "damaged", frame->damaged);
    put_gaps(&json, frame->skipped, frame->lost, frame->dropped);
    json_content(&json, &reader->picture.desc, reader->picture.size);
    return end_line(&json);
}

enum status reader_print_totals(const struct reader *reader)
{
    const struct stats *stats = reader->stats;
    const struct gpuring_member_info *group = &reader->totals;
    struct json json = begin_line("totals");

    json_uint(&json, "received", stats->frames);
    put_gaps(&json, stats->skipped, stats->lost, stats->dropped);
    if (reader->group) {
        json_begin_object(&json, "group");
        json_uint(&json, "received", group->received);
        put_gaps(&json, group->skipped, group->lost, group->source_dropped);
        json_end_object(&json);
    }
    return end_line(&json);
}
