#include "timeline.h"

static GstClockTime time_of_frames(const struct gpuring_image *image, uint64_t frames)
{
    if (image->rate_num == 0 || image->rate_den == 0)
        return GST_CLOCK_TIME_NONE;
    return gst_util_uint64_scale(frames, image->rate_den * GST_SECOND, image->rate_num);
}

GstClockTime timeline_duration(const struct gpuring_image *image)
{
    return time_of_frames(image, 1);
}

static GstClockTime source_time(const struct gpuring_frame *frame)
{
    if (frame->source_time_ns >= 0)
        return frame->source_time_ns;
    GstClockTime counted = time_of_frames(&frame->desc.image, frame->sequence);
    return GST_CLOCK_TIME_IS_VALID(counted) ? counted : (GstClockTime)frame->publish_time_ns;
}

/* The pipeline's running time when the frame was published. */
static GstClockTime live_time(GstBaseSrc *src, GstClockTime age)
{
    GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(src));

    return GST_CLOCK_TIME_IS_VALID(now) && now > age ? now - age : 0;
}

/* Buffers keep the source's times. Wherever those start or jump back, a new segment maps them
 * onto a running time that starts at zero and only rises. */
static void start_segment(struct timeline *timeline, GstBaseSrc *src, GstClockTime start)
{
    GstSegment segment;

    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.start = segment.position = timeline->start = start;
    segment.base = segment.time = timeline->base = timeline->end;
    gst_base_src_new_segment(src, &segment);
}

void timeline_stamp(struct timeline *timeline, GstBaseSrc *src, const struct gpuring_frame *frame,
                    GstClockTime age, GstBuffer *buffer)
{
    GstClockTime duration = timeline_duration(&frame->desc.image), time;

    if (gst_base_src_is_live(src)) {
        time = MAX(live_time(src, age), timeline->last);
    } else {
        GstClockTime step = frame->source_time_ns >= 0 ? 0 : duration;

        time = source_time(frame);
        if (time < timeline->last || frame->producer != timeline->producer ||
            step != timeline->step)
            timeline->unbroken = FALSE;
        timeline->step = step;
        if (!timeline->unbroken)
            start_segment(timeline, src, time);
        timeline->end = timeline->base + (time - timeline->start) +
                        (GST_CLOCK_TIME_IS_VALID(duration) ? duration : 0);
    }

    GST_BUFFER_PTS(buffer) = time;
    GST_BUFFER_DURATION(buffer) = duration;
    GST_BUFFER_OFFSET(buffer) = frame->source_number;
    GST_BUFFER_OFFSET_END(buffer) = frame->source_number + 1;
    if (!timeline->unbroken || frame->skipped || frame->lost || frame->dropped)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);

    timeline->unbroken = TRUE;
    timeline->producer = frame->producer;
    timeline->last = time;
}
