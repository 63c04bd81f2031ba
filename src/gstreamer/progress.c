#include "progress.h"

#define ENDING "GstGpuringEnding"

void progress_start(struct progress *progress)
{
    *progress = (struct progress){.reader = gst_util_seqnum_next()};
}

void progress_add(struct progress *progress, const struct gpuring_frame *frame)
{
    progress->last_gap = frame->skipped + frame->lost + frame->dropped;
    progress->missed += progress->last_gap;
    progress->received++;
}

void progress_to_fields(const struct progress *progress, GstStructure *fields)
{
    gst_structure_set(fields, "reader", G_TYPE_UINT, progress->reader, "total", G_TYPE_UINT64,
                      progress->received + progress->missed, "missing", G_TYPE_UINT64,
                      progress->last_gap, NULL);
}

GstEvent *progress_ending_event(const struct progress *progress, guint64 missed,
                                struct ending ending)
{
    struct progress at_end = *progress;
    GstStructure *fields = gst_structure_new(ENDING, "failed", G_TYPE_BOOLEAN, ending.failed,
                                             "goes-on", G_TYPE_BOOLEAN, ending.goes_on, NULL);

    at_end.missed = MAX(missed, progress->missed);
    at_end.last_gap = at_end.missed - progress->missed;
    progress_to_fields(&at_end, fields);
    return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, fields);
}

static guint64 count_up_to(struct gaps *gaps, guint64 total)
{
    guint64 more = total > gaps->counted ? total - gaps->counted : 0;

    gaps->counted += more;
    return more;
}

guint64 gaps_take_before(struct gaps *gaps, const GstStructure *fields)
{
    guint64 total = 0, missing = 0;
    guint reader = 0;

    if (!fields)
        return 0;
    gst_structure_get_uint64(fields, "missing", &missing);
    gst_structure_get_uint64(fields, "total", &total);
    /* What a reader had before the sink began to get its buffers is no loss. */
    if (!gst_structure_get_uint(fields, "reader", &reader) || reader != gaps->reader) {
        *gaps = (struct gaps){.reader = reader, .counted = total};
        return missing;
    }
    guint64 more = count_up_to(gaps, total);
    return more ? more - 1 : 0;
}

struct ending gaps_read_ending(struct gaps *gaps, GstEvent *event)
{
    struct ending ending = {0};
    guint reader;

    if (!gst_event_has_name(event, ENDING))
        return ending;
    const GstStructure *fields = gst_event_get_structure(event);
    gst_structure_get_boolean(fields, "failed", &ending.failed);
    gst_structure_get_boolean(fields, "goes-on", &ending.goes_on);
    if (gst_structure_get_uint(fields, "reader", &reader) && reader == gaps->reader)
        gst_structure_get_uint64(fields, "total", &gaps->total);
    return ending;
}

guint64 gaps_take_rest(struct gaps *gaps)
{
    return count_up_to(gaps, gaps->total);
}
