/* What gpuringsrc makes of a ring. */
#include "pipeline.h"

#define FRAME (40 * GST_MSECOND)

struct received {
    uint8_t value;
    int width;
    GstClockTime time, running_time;
    gboolean discont;
};

static struct received receive(GstElement *pipeline)
{
    GstSample *sample = pull(pipeline);
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    struct received got = {.time = GST_BUFFER_PTS(buffer),
                           .discont = GST_BUFFER_IS_DISCONT(buffer)};

    got.running_time =
        gst_segment_to_running_time(gst_sample_get_segment(sample), GST_FORMAT_TIME, got.time);
    gst_structure_get_int(gst_caps_get_structure(gst_sample_get_caps(sample), 0), "width",
                          &got.width);
    ck_assert_int_eq(GST_BUFFER_DURATION(buffer), FRAME);
    ck_assert_int_eq(gst_buffer_get_size(buffer), got.width * got.width);
    gst_buffer_extract(buffer, gst_buffer_get_size(buffer) - 1, &got.value, 1);
    gst_sample_unref(sample);
    return got;
}

START_TEST(source_times_are_kept_and_run_from_zero)
{
    static const struct {
        int64_t time, running_time;
        gboolean discont;
    } frames[] = {
        {900 * GST_SECOND, 0, TRUE},
        {901 * GST_SECOND, GST_SECOND, FALSE},
        {5 * GST_SECOND, GST_SECOND + FRAME, TRUE},
        {7 * GST_SECOND, 3 * GST_SECOND + FRAME, FALSE},
    };
    struct writing writing = start_writing(SRC APPSINK);

    for (size_t n = 0; n < G_N_ELEMENTS(frames); n++) {
        publish_gray(writing.producer, n, frames[n].time);
        struct received got = receive(writing.pipeline);
        ck_assert_int_eq(got.value, n);
        ck_assert_int_eq(got.time, frames[n].time);
        ck_assert_int_eq(got.running_time, frames[n].running_time);
        ck_assert_int_eq(got.discont, frames[n].discont);
    }
    gpuring_producer_free(g_steal_pointer(&writing.producer));
    expect_eos(writing.pipeline);
    ck_assert_int_eq(status_of(writing.ring).consumers, 0);
    stop_writing(&writing);
}
END_TEST

START_TEST(frames_with_no_time_follow_the_rate_and_a_drop_is_marked)
{
    struct writing writing = start_writing(SRC APPSINK);

    for (int n = 0; n < 4; n++) {
        if (n == 2)
            OK(gpuring_producer_drop(writing.producer));
        publish_gray(writing.producer, n, GPURING_NO_TIME);
        struct received got = receive(writing.pipeline);
        ck_assert_int_eq(got.running_time, n * FRAME);
        ck_assert_int_eq(got.discont, n == 0 || n == 2);
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(a_live_source_uses_the_pipelines_clock)
{
    struct writing writing = start_writing(SRC "is-live=true " APPSINK);

    publish_gray(writing.producer, 1, 900 * GST_SECOND);
    receive(writing.pipeline);
    g_usleep(100000);
    publish_gray(writing.producer, 2, 0);
    struct received got = receive(writing.pipeline);
    ck_assert_int_ge(got.running_time, 90 * GST_MSECOND);
    ck_assert_int_lt(got.running_time, PATIENCE);
    stop_writing(&writing);
}
END_TEST

static GstPadProbeReturn offer_video_meta(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                          void *context G_GNUC_UNUSED)
{
    if (GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    gst_query_add_allocation_meta(info->data, GST_VIDEO_META_API_TYPE, NULL);
    return GST_PAD_PROBE_HANDLED;
}

START_TEST(padded_slots_come_out_with_default_strides)
{
    struct writing writing = start_writing(_i < 2 ? SRC APPSINK : SRC "zero-copy=true " APPSINK);
    GstElement *src = gst_bin_get_by_name(GST_BIN(writing.pipeline), "src");
    struct gpuring_frame *frame;

    if (_i == 1)
        gst_pad_add_probe(src->srcpads->data, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, offer_video_meta,
                          NULL, NULL);
    OK(gpuring_reserve(writing.producer, PATIENCE, &frame));
    OK(gpuring_desc_image(&frame->desc, GPURING_RGB24, 1 + _i / 2, 4, 64));
    for (int i = 0; i < 4 * 64; i++)
        ((uint8_t *)frame->data)[i] = i;
    OK(gpuring_publish(frame, NULL));

    GstSample *sample = pull(writing.pipeline);
    for (int row = 0; row < 3; row++) {
        const uint8_t expected[] = {64 * row, 64 * row + 1, 64 * row + 2};
        gsize offset = (_i < 2 ? 4 : 8) * row;
        ck_assert_int_eq(gst_buffer_memcmp(gst_sample_get_buffer(sample), offset, expected, 3), 0);
    }
    gst_sample_unref(sample);
    gst_object_unref(src);
    stop_writing(&writing);
}
END_TEST

START_TEST(caps_follow_the_sink_to_smaller_and_larger_frames)
{
    static const int widths[] = {64, 8, 128, 128, 16, 512};
    GstElement *reader = play(SRC APPSINK);
    GstElement *writer = play("appsrc name=in format=time ! " SINK "wait-consumers=1");

    for (size_t n = 0; n < G_N_ELEMENTS(widths); n++) {
        char *caps = g_strdup_printf("video/x-raw,format=GRAY8,width=%d,height=%d,framerate=25/1",
                                     widths[n], widths[n]);
        GstBuffer *buffer = gst_buffer_new_allocate(NULL, widths[n] * widths[n], NULL);

        gst_buffer_memset(buffer, 0, n, widths[n] * widths[n]);
        GST_BUFFER_PTS(buffer) = n * FRAME;
        push(writer, caps, buffer);
        g_free(caps);
    }
    push(writer, NULL, NULL);
    for (size_t n = 0; n < G_N_ELEMENTS(widths); n++) {
        struct received got = receive(reader);
        ck_assert_int_eq(got.value, n);
        ck_assert_int_eq(got.width, widths[n]);
        ck_assert_int_eq(got.running_time, n * FRAME);
    }
    expect_eos(reader);
    finish(writer);
    finish(reader);
}
END_TEST

START_TEST(a_waiting_source_gets_the_first_frames)
{
    GstElement *pipeline = play(SRC APPSINK);

    wait_for_waiter();
    struct writing writing = {.ring = create_ring(0, 4)};
    writing.producer = new_producer(writing.ring, 0);
    for (int n = 0; n < 30; n++)
        publish_gray(writing.producer, n, n * FRAME);
    stop_writing(&writing);
    for (int n = 0; n < 30; n++)
        ck_assert_int_eq(receive(pipeline).value, n);
    expect_eos(pipeline);
    finish(pipeline);
}
END_TEST

START_TEST(keep_waiting_carries_on_with_the_next_producer)
{
    struct writing writing = start_writing(SRC "keep-waiting=true " APPSINK);

    for (int n = 0; n < 3; n++) {
        publish_gray(writing.producer, n, (9 - n) * GST_SECOND);
        gpuring_producer_free(writing.producer);
        struct received got = receive(writing.pipeline);
        ck_assert_int_eq(got.value, n);
        ck_assert_int_eq(got.running_time, n * FRAME);
        g_usleep(50000); /* lets the source see the end of the stream */
        writing.producer = new_producer(writing.ring, 1);
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(a_stuck_lossy_or_latest_reader_slows_nobody)
{
    struct writing writing = start_writing(_i ? SRC "role=lossy " APPSINK "max-buffers=1"
                                              : SRC "role=latest " APPSINK "max-buffers=1");
    int count = 1;

    for (int n = 1; n <= 100; n++)
        publish_gray(writing.producer, n, n * FRAME);
    while (receive(writing.pipeline).value != 100)
        count++;
    ck_assert_int_le(count, _i ? 13 : 4);
    ck_assert_int_ge(count, _i ? 8 : 1);
    stop_writing(&writing);
}
END_TEST

START_TEST(newest_starts_with_a_frame_published_earlier)
{
    struct writing writing = {.ring = create_ring(4096, 10)};

    writing.producer = new_producer(writing.ring, 0);
    publish_gray(writing.producer, 1, 0);
    publish_gray(writing.producer, 2, FRAME);
    writing.pipeline = play(SRC "newest=true " APPSINK);
    ck_assert_int_eq(receive(writing.pipeline).value, 2);
    stop_writing(&writing);
}
END_TEST

START_TEST(frames_that_gstreamer_cannot_describe_are_named)
{
    struct writing writing = start_writing(SRC APPSINK);
    struct gpuring_frame *frame;

    OK(gpuring_reserve(writing.producer, PATIENCE, &frame));
    if (_i)
        OK(gpuring_desc_image(&frame->desc, GPURING_YUV420P9, 8, 8, 0));
    OK(gpuring_publish(frame, NULL));
    expect_error(g_steal_pointer(&writing.pipeline), _i ? "8x8 yuv420p9" : "not images");
    stop_writing(&writing);
}
END_TEST

START_TEST(a_frame_that_a_worker_cannot_give_counts_as_lost)
{
    struct gpuring_consumer_options options = {
        .struct_size = sizeof options, .role = GPURING_WORKER, .group = "g"};
    struct writing writing = start_writing(SRC "role=worker group=g " FAKESINK);
    struct gpuring_consumer *other;
    struct gpuring_frame *frame;

    OK(gpuring_consumer_new(writing.ring, &options, &other));
    OK(gpuring_reserve(writing.producer, PATIENCE, &frame));
    OK(gpuring_publish(frame, NULL));
    expect_error(g_steal_pointer(&writing.pipeline), "plain bytes");
    publish_gray(writing.producer, 1, 0);
    frame = acquire(other);
    ck_assert_int_eq(frame->lost, 1);
    OK(gpuring_release(frame, NULL));
    gpuring_consumer_free(other);
    stop_writing(&writing);
}
END_TEST

START_TEST(a_source_that_stops_early_leaves_the_ring)
{
    static const char *const descriptions[] = {
        SRC "num-buffers=1 ! fakesink",
        SRC "! identity eos-after=2 ! fakesink",
        SRC "! video/x-raw,format=RGB ! fakesink",
        SRC "! fakesink",
    };
    struct writing writing = start_writing(descriptions[_i]);

    publish_gray(writing.producer, 0, 0);
    publish_gray(writing.producer, 1, FRAME);
    if (_i == 3) {
        /* GStreamer deadlocks if EOS is sent to a pipeline that is still prerolling. */
        gst_element_get_state(writing.pipeline, NULL, NULL, PATIENCE);
        gst_element_send_event(writing.pipeline, gst_event_new_eos());
    }
    WAIT_UNTIL(status_of(writing.ring).consumers == 0);
    stop_writing(&writing);
}
END_TEST

START_TEST(a_change_of_rate_leaves_no_gap_in_counted_times)
{
    struct writing writing = start_writing(SRC APPSINK);

    for (int n = 0; n < 4; n++) {
        struct gpuring_frame *frame = reserve_gray(writing.producer, 8, n);

        frame->desc.image.rate_num = n < 3 ? 25 : 1;
        OK(gpuring_publish(frame, NULL));
        GstSample *sample = pull(writing.pipeline);
        ck_assert_int_eq(gst_segment_to_running_time(gst_sample_get_segment(sample),
                                                     GST_FORMAT_TIME,
                                                     GST_BUFFER_PTS(gst_sample_get_buffer(sample))),
                         n * FRAME);
        gst_sample_unref(sample);
    }
    stop_writing(&writing);
}
END_TEST

/* Muxers refuse a change of caps. */
START_TEST(mixed_interlacing_keeps_its_caps_and_flags_each_buffer)
{
    static const enum gpuring_interlace orders[] = {GPURING_PROGRESSIVE, GPURING_TOP_FIELD_FIRST,
                                                    GPURING_PROGRESSIVE,
                                                    GPURING_BOTTOM_FIELD_FIRST};
    struct writing writing =
        start_writing(_i ? SRC APPSINK : SRC "! video/x-raw,interlace-mode=mixed " APPSINK);
    g_autoptr(GstCaps) first = NULL;

    for (size_t n = _i; n < G_N_ELEMENTS(orders); n++) {
        struct gpuring_frame *frame = reserve_gray(writing.producer, 8, n);

        frame->desc.image.interlace = orders[n];
        OK(gpuring_publish(frame, NULL));
        g_autoptr(GstSample) sample = pull(writing.pipeline);
        GstBuffer *buffer = gst_sample_get_buffer(sample);
        first = first ? first : gst_caps_ref(gst_sample_get_caps(sample));
        ck_assert(gst_caps_is_equal(gst_sample_get_caps(sample), first));
        ck_assert_int_eq(GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED),
                         orders[n] != GPURING_PROGRESSIVE);
        ck_assert_int_eq(GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF),
                         orders[n] == GPURING_TOP_FIELD_FIRST);
    }
    ck_assert_str_eq(gst_structure_get_string(gst_caps_get_structure(first, 0), "interlace-mode"),
                     "mixed");
    stop_writing(&writing);
}
END_TEST

START_TEST(a_filter_still_gets_interleaved_caps)
{
    struct writing writing = start_writing(
        SRC "! video/x-raw,interlace-mode=interleaved,field-order=top-field-first " APPSINK);
    struct gpuring_frame *frame = reserve_gray(writing.producer, 8, 5);

    frame->desc.image.interlace = GPURING_TOP_FIELD_FIRST;
    OK(gpuring_publish(frame, NULL));
    ck_assert_int_eq(receive(writing.pipeline).value, 5);
    stop_writing(&writing);
}
END_TEST

START_TEST(the_buffer_after_a_flush_is_marked)
{
    struct writing writing = start_writing(SRC APPSINK "max-buffers=1");
    g_autoptr(GstElement) src = gst_bin_get_by_name(GST_BIN(writing.pipeline), "src");

    for (int n = 0; n < 40; n += 4) {
        publish_gray(writing.producer, n, n * FRAME);
        publish_gray(writing.producer, n + 1, (n + 1) * FRAME);
        ck_assert(receive(writing.pipeline).discont);
        ck_assert(!receive(writing.pipeline).discont);
        /* One frame fills the appsink, and the other waits on its way there. */
        publish_gray(writing.producer, n + 2, (n + 2) * FRAME);
        publish_gray(writing.producer, n + 3, (n + 3) * FRAME);
        WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_UNREAD) == 0);
        /* A flush makes the sink preroll again, and the pipeline may still be finishing the last.
         */
        ck_assert_int_ne(gst_element_get_state(writing.pipeline, NULL, NULL, PATIENCE),
                         GST_STATE_CHANGE_ASYNC);
        ck_assert(gst_element_send_event(src, gst_event_new_flush_start()));
        ck_assert(gst_element_send_event(src, gst_event_new_flush_stop(FALSE)));
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(queues_hold_no_slots_by_default)
{
    struct writing writing = start_writing(SRC FAKESINK);

    collect(writing.pipeline);
    publish_nv12(writing.producer, 1);
    g_autoptr(GstBuffer) buffer = next_buffer(writing.pipeline);
    ck_assert_int_eq(slots_in_state(writing.ring, GPURING_SLOT_HELD), 0);
    ck_assert(gst_buffer_is_all_memory_writable(buffer));
    stop_writing(&writing);
}
END_TEST

START_TEST(bad_settings_are_named)
{
    expect_error(play("gpuringsrc ! fakesink"), "\"ring\"");
    expect_error(play("gpuringsrc ring=a/b ! fakesink"), "slash");
    expect_error(play(SRC "role=worker ! fakesink"), "\"group\"");
    expect_error(play(SRC "group=g ! fakesink"), "role=worker");
}
END_TEST

TCase *src_tests(void)
{
    TCase *tests = tcase_create("src");

    tcase_add_test(tests, source_times_are_kept_and_run_from_zero);
    tcase_add_test(tests, frames_with_no_time_follow_the_rate_and_a_drop_is_marked);
    tcase_add_test(tests, a_live_source_uses_the_pipelines_clock);
    tcase_add_loop_test(tests, padded_slots_come_out_with_default_strides, 0, 3);
    tcase_add_test(tests, caps_follow_the_sink_to_smaller_and_larger_frames);
    tcase_add_test(tests, a_frame_that_a_worker_cannot_give_counts_as_lost);
    tcase_add_test(tests, a_waiting_source_gets_the_first_frames);
    tcase_add_test(tests, keep_waiting_carries_on_with_the_next_producer);
    tcase_add_loop_test(tests, a_stuck_lossy_or_latest_reader_slows_nobody, 0, 2);
    tcase_add_test(tests, newest_starts_with_a_frame_published_earlier);
    tcase_add_loop_test(tests, frames_that_gstreamer_cannot_describe_are_named, 0, 2);
    tcase_add_loop_test(tests, a_source_that_stops_early_leaves_the_ring, 0, 4);
    tcase_add_test(tests, a_change_of_rate_leaves_no_gap_in_counted_times);
    tcase_add_loop_test(tests, mixed_interlacing_keeps_its_caps_and_flags_each_buffer, 0, 2);
    tcase_add_test(tests, a_filter_still_gets_interleaved_caps);
    tcase_add_test(tests, the_buffer_after_a_flush_is_marked);
    tcase_add_test(tests, queues_hold_no_slots_by_default);
    tcase_add_test(tests, bad_settings_are_named);
    return tests;
}
