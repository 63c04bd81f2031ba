/* What gpuringsink puts on a ring. */
#include <errno.h>

#include "pipeline.h"

#define APPSRC "appsrc name=in format=time ! "
#define GRAY "video/x-raw,format=GRAY8,width=8,height=8"

static GstBuffer *counting_buffer(size_t size)
{
    uint8_t *bytes = g_malloc(size);

    for (size_t i = 0; i < size; i++)
        bytes[i] = i;
    return gst_buffer_new_wrapped(bytes, size);
}

struct reading {
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    GstElement *pipeline;
};

static struct reading start_reading(uint32_t slots, const char *description)
{
    struct reading reading = {.ring = create_ring(4096, slots)};

    reading.consumer = new_consumer(reading.ring);
    reading.pipeline = play(description);
    return reading;
}

static void stop_reading(struct reading *reading)
{
    finish(reading->pipeline);
    gpuring_consumer_free(reading->consumer);
    gpuring_close(reading->ring);
}

START_TEST(caps_times_and_end_arrive)
{
    struct reading reading = start_reading(
        10,
        "videotestsrc num-buffers=3 timestamp-offset=7000000000 ! video/x-raw,format=NV12,width=33,"
        "height=17,framerate=25/1,pixel-aspect-ratio=16/15,interlace-mode=interleaved,"
        "field-order=bottom-field-first,colorimetry=bt2100-pq,chroma-site=mpeg2 ! " SINK);
    struct gpuring_frame *frame;

    for (int n = 0; n < 3; n++) {
        frame = acquire(reading.consumer);
        const struct gpuring_image *image = &frame->desc.image;
        char *text = g_strdup_printf(
            "%s %ux%u %u/%u %u:%u H.273 %u,%u,%u", gpuring_format_name(image->format), image->width,
            image->height, image->rate_num, image->rate_den, image->aspect_num, image->aspect_den,
            image->matrix, image->primaries, image->transfer);
        ck_assert_str_eq(text, "nv12 33x17 25/1 16:15 H.273 9,9,16");
        ck_assert_int_eq(image->interlace, GPURING_BOTTOM_FIELD_FIRST);
        ck_assert_int_eq(image->range, GPURING_RANGE_LIMITED);
        ck_assert_int_eq(image->siting, GPURING_SITING_LEFT);
        ck_assert_int_eq(frame->source_number, n);
        ck_assert_int_eq(frame->source_time_ns, 7 * GST_SECOND + n * 40 * GST_MSECOND);
        OK(gpuring_release(frame, NULL));
        g_free(text);
    }
    /* The stream ends at EOS, while the pipeline is still playing. */
    ck_assert_int_eq(gpuring_acquire(reading.consumer, NULL, PATIENCE, &frame), -EPIPE);
    stop_reading(&reading);
}
END_TEST

START_TEST(video_meta_gives_the_strides)
{
    static const uint8_t expected[] = {100, 101, 102, 116, 117, 118, 40, 41, 42, 43};
    struct reading reading = start_reading(10, APPSRC SINK);
    GstBuffer *buffer = counting_buffer(160);

    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_NV12, 3, 2, 2,
                                   (gsize[GST_VIDEO_MAX_PLANES]){100, 40},
                                   (gint[GST_VIDEO_MAX_PLANES]){16, 32});
    push(reading.pipeline, "video/x-raw,format=NV12,width=3,height=2,framerate=0/1", buffer);
    struct gpuring_frame *frame = acquire(reading.consumer);
    ck_assert_int_eq(frame->used, sizeof expected);
    ck_assert_mem_eq(frame->data, expected, sizeof expected);
    OK(gpuring_release(frame, NULL));
    stop_reading(&reading);
}
END_TEST

START_TEST(buffer_flags_give_the_field_order)
{
    static const guint flags[] = {
        [GPURING_PROGRESSIVE] = GST_VIDEO_BUFFER_FLAG_TFF,
        [GPURING_TOP_FIELD_FIRST] = GST_VIDEO_BUFFER_FLAG_INTERLACED | GST_VIDEO_BUFFER_FLAG_TFF,
        [GPURING_BOTTOM_FIELD_FIRST] = GST_VIDEO_BUFFER_FLAG_INTERLACED,
    };
    struct reading reading = start_reading(10, APPSRC SINK);
    GstBuffer *buffer = counting_buffer(64);

    GST_BUFFER_FLAG_SET(buffer, flags[_i]);
    push(reading.pipeline, GRAY ",framerate=25/1,interlace-mode=mixed", buffer);
    struct gpuring_frame *frame = acquire(reading.consumer);
    ck_assert_int_eq(frame->desc.image.interlace, _i);
    OK(gpuring_release(frame, NULL));
    stop_reading(&reading);
}
END_TEST

START_TEST(a_short_buffer_is_an_error_and_is_not_published)
{
    struct gpuring *ring = create_ring(4096, 10);
    GstElement *pipeline = play(APPSRC SINK);

    push(pipeline, GRAY ",framerate=25/1", counting_buffer(63));
    expect_error(pipeline, "63");
    ck_assert_int_eq(status_of(ring).published, 0);
    gpuring_close(ring);
}
END_TEST

START_TEST(drop_counts_what_a_full_ring_cannot_take)
{
    struct reading reading =
        start_reading(4, "videotestsrc num-buffers=20 ! " GRAY " ! " SINK "drop=true");

    expect_eos(reading.pipeline);
    ck_assert_int_eq(status_of(reading.ring).published, 4);
    ck_assert_int_eq(status_of(reading.ring).dropped, 16);
    stop_reading(&reading);
}
END_TEST

START_TEST(pausing_a_blocked_sink_loses_no_frame)
{
    struct reading reading = start_reading(2, "videotestsrc ! " GRAY " ! " SINK);

    for (uint64_t n = 0; n < 50; n++) {
        WAIT_UNTIL(status_of(reading.ring).published == n + 2);
        set_state(reading.pipeline, GST_STATE_PAUSED);
        ck_assert_int_eq(gst_element_get_state(reading.pipeline, NULL, NULL, PATIENCE),
                         GST_STATE_CHANGE_SUCCESS);
        set_state(reading.pipeline, GST_STATE_PLAYING);
        struct gpuring_frame *frame = acquire(reading.consumer);
        ck_assert_int_eq(frame->source_number, n);
        OK(gpuring_release(frame, NULL));
    }
    stop_reading(&reading);
}
END_TEST

START_TEST(an_incompatible_ring_is_replaced_only_on_request)
{
    struct gpuring *ring = create_ring(16, 10);

    expect_error(play("videotestsrc num-buffers=1 ! " SINK), RING);
    ck_assert(!status_of(ring).replaced);

    GstElement *pipeline = play("videotestsrc num-buffers=1 ! " SINK "replace=true");
    expect_eos(pipeline);
    WAIT_UNTIL(status_of(ring).replaced);
    finish(pipeline);
    gpuring_close(ring);
}
END_TEST

START_TEST(properties_shape_the_ring)
{
    GstElement *pipeline =
        play("videotestsrc num-buffers=1 ! " GRAY " ! " SINK "slots=3 slot-size=65536 stages=2");
    struct gpuring *ring;

    OK(gpuring_open(RING, NULL, PATIENCE, &ring));
    ck_assert_int_eq(memory_of(ring).slots, 3);
    ck_assert_int_eq(memory_of(ring).slot_size, 65536);
    ck_assert_int_eq(status_of(ring).stages, 2);
    finish(pipeline);
    gpuring_close(ring);
}
END_TEST

START_TEST(a_segment_of_bytes_keeps_the_buffers_time)
{
    struct reading reading = start_reading(10, "appsrc name=in ! " SINK);
    GstBuffer *buffer = counting_buffer(64);

    GST_BUFFER_PTS(buffer) = GST_SECOND;
    push(reading.pipeline, GRAY ",framerate=25/1", buffer);
    struct gpuring_frame *frame = acquire(reading.consumer);
    ck_assert_int_eq(frame->source_time_ns, GST_SECOND);
    OK(gpuring_release(frame, NULL));
    stop_reading(&reading);
}
END_TEST

static void push_gray(GstElement *pipeline, int side)
{
    g_autofree char *caps =
        g_strdup_printf("video/x-raw,format=GRAY8,width=%d,height=%d,framerate=25/1", side, side);

    push(pipeline, caps, counting_buffer((size_t)side * side));
}

START_TEST(larger_frames_grow_the_ring)
{
    static const int sides[] = {8, 128, 16, 1024, 8};
    struct reading reading = {.pipeline = play(_i ? APPSRC SINK "wait-consumers=1 slot-size=8192"
                                                  : APPSRC SINK "wait-consumers=1")};

    for (size_t n = 0; n < G_N_ELEMENTS(sides); n++)
        push_gray(reading.pipeline, sides[n]);
    OK(gpuring_open(RING, NULL, PATIENCE, &reading.ring));
    reading.consumer = new_consumer(reading.ring);
    for (size_t n = 0; n < G_N_ELEMENTS(sides); n++) {
        struct gpuring_frame *frame = acquire(reading.consumer);
        g_autoptr(GstBuffer) expected = counting_buffer((size_t)sides[n] * sides[n]);

        ck_assert_int_eq(frame->sequence, n);
        ck_assert_int_eq(frame->used, gst_buffer_get_size(expected));
        ck_assert_int_eq(gst_buffer_memcmp(expected, 0, frame->data, frame->used), 0);
        OK(gpuring_release(frame, NULL));
    }
    ck_assert(!status_of(reading.ring).replaced);
    stop_reading(&reading);
}
END_TEST

START_TEST(an_outgrown_fixed_ring_is_replaced_only_on_request)
{
    struct reading reading = start_reading(32, _i ? APPSRC SINK "replace=true" : APPSRC SINK);
    struct gpuring *now;

    push_gray(reading.pipeline, 8);
    push_gray(reading.pipeline, 128);
    OK(gpuring_release(acquire(reading.consumer), NULL));
    expect_end(reading.consumer, _i ? -ESTALE : -EOWNERDEAD);
    OK(gpuring_open(RING, NULL, PATIENCE, &now));
    ck_assert_int_eq(memory_of(now).slot_size, _i ? 16384 : 4096);
    ck_assert_int_eq(memory_of(now).slots, 32);
    gpuring_close(now);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_failed_pipeline_is_a_failed_stream)
{
    static const char *const sinks[] = {SINK, "queue ! " SINK, "( identity ! " SINK ")"};
    /* Live, since an error while it prerolls would keep the pipeline from playing at all. */
    g_autofree char *description = g_strconcat(
        "videotestsrc is-live=true ! " GRAY " ! identity error-after=4 ! ", sinks[_i], NULL);
    struct reading reading = start_reading(10, description);

    for (int n = 0; n < 3; n++)
        OK(gpuring_release(acquire(reading.consumer), NULL));
    expect_end(reading.consumer, -EOWNERDEAD);
    stop_reading(&reading);
}
END_TEST

START_TEST(stopping_after_an_error_fails_that_stream_alone)
{
    struct reading reading = start_reading(10, APPSRC SINK);
    g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(reading.pipeline), "in");

    for (int run = 0; run < 2; run++) {
        set_state(reading.pipeline, GST_STATE_PLAYING);
        push_gray(reading.pipeline, 8);
        OK(gpuring_release(acquire(reading.consumer), NULL));
        if (run == 0)
            GST_ELEMENT_ERROR(in, RESOURCE, READ, ("The camera is gone."), (NULL));
        set_state(reading.pipeline, GST_STATE_NULL);
        expect_end(reading.consumer, run == 0 ? -EOWNERDEAD : -EPIPE);
    }
    stop_reading(&reading);
}
END_TEST

START_TEST(a_slow_reader_holds_up_only_a_source_that_can_wait)
{
    static const struct {
        const char *source, *sink;
        uint64_t published;
    } cases[] = {
        {"is-live=true", "", 20},
        {"", "live=true", 20},
        {"", "", 4},
        {"is-live=true", "live=false", 4},
        {"is-live=true", "drop=true", 4},
    };
    g_autofree char *description =
        g_strdup_printf("videotestsrc num-buffers=20 %s ! " GRAY ",framerate=1000/1 ! " SINK "%s",
                        cases[_i].source, cases[_i].sink);
    struct reading reading = start_reading(4, description);

    WAIT_UNTIL(status_of(reading.ring).published == cases[_i].published);
    g_usleep(50000);
    ck_assert_int_eq(status_of(reading.ring).published, cases[_i].published);
    struct gpuring_frame *frame = acquire(reading.consumer);
    ck_assert_int_eq(frame->skipped, cases[_i].published - 4);
    OK(gpuring_release(frame, NULL));
    stop_reading(&reading);
}
END_TEST

static void *open_ring(void *ring)
{
    OK(gpuring_open(RING, NULL, PATIENCE, ring));
    return NULL;
}

START_TEST(a_waiting_reader_gets_the_first_frames)
{
    struct reading reading;
    GThread *opener = g_thread_new(NULL, open_ring, &reading.ring);

    wait_for_waiter();
    reading.pipeline = play("videotestsrc num-buffers=30 ! " GRAY " ! " SINK);
    g_thread_join(opener);
    reading.consumer = new_consumer(reading.ring);
    for (int n = 0; n < 30; n++) {
        struct gpuring_frame *frame = acquire(reading.consumer);

        ck_assert_int_eq(frame->source_number, n);
        OK(gpuring_release(frame, NULL));
    }
    expect_end(reading.consumer, -EPIPE);
    stop_reading(&reading);
}
END_TEST

START_TEST(going_to_ready_ends_the_stream_and_lets_the_ring_change)
{
    struct reading reading = start_reading(10, APPSRC SINK);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(reading.pipeline), "sink");
    struct gpuring_frame *frame;
    struct gpuring *other;

    push(reading.pipeline, GRAY ",framerate=25/1", counting_buffer(64));
    OK(gpuring_release(acquire(reading.consumer), NULL));
    set_state(reading.pipeline, GST_STATE_READY);
    ck_assert_int_eq(gpuring_acquire(reading.consumer, NULL, PATIENCE, &frame), -EPIPE);

    g_object_set(sink, "ring", "other", NULL);
    set_state(reading.pipeline, GST_STATE_PLAYING);
    push(reading.pipeline, GRAY ",framerate=25/1", counting_buffer(64));
    OK(gpuring_open("other", NULL, PATIENCE, &other));
    WAIT_UNTIL(status_of(other).published == 1);
    ck_assert_int_eq(status_of(reading.ring).published, 1);
    gpuring_close(other);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_reused_sink_leaves_a_strangers_ring_alone)
{
    struct reading reading = start_reading(
        4, "videotestsrc num-buffers=1 ! video/x-raw,format=GRAY8,width=128,height=128"
           " ! gpuringsink name=sink ring=first memory=host");
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(reading.pipeline), "sink");

    expect_eos(reading.pipeline);
    set_state(reading.pipeline, GST_STATE_READY);
    g_object_set(sink, "ring", RING, NULL);
    gst_element_set_state(reading.pipeline, GST_STATE_PLAYING);
    expect_error(gst_object_ref(reading.pipeline), "slot");
    ck_assert(!status_of(reading.ring).replaced);
    stop_reading(&reading);
}
END_TEST

START_TEST(bad_settings_are_named)
{
    expect_error(play("videotestsrc ! gpuringsink"), "\"ring\"");
    expect_error(play("videotestsrc ! gpuringsink memory=host ring=a/b"), "slash");
    expect_error(play("fakesrc sizetype=fixed ! " SINK), "caps");
}
END_TEST

TCase *sink_tests(void)
{
    TCase *tests = tcase_create("sink");

    tcase_add_test(tests, caps_times_and_end_arrive);
    tcase_add_test(tests, video_meta_gives_the_strides);
    tcase_add_loop_test(tests, buffer_flags_give_the_field_order, GPURING_PROGRESSIVE,
                        GPURING_BOTTOM_FIELD_FIRST + 1);
    tcase_add_test(tests, a_short_buffer_is_an_error_and_is_not_published);
    tcase_add_test(tests, drop_counts_what_a_full_ring_cannot_take);
    tcase_add_test(tests, pausing_a_blocked_sink_loses_no_frame);
    tcase_add_test(tests, an_incompatible_ring_is_replaced_only_on_request);
    tcase_add_test(tests, properties_shape_the_ring);
    tcase_add_test(tests, a_segment_of_bytes_keeps_the_buffers_time);
    tcase_add_loop_test(tests, larger_frames_grow_the_ring, 0, 2);
    tcase_add_loop_test(tests, an_outgrown_fixed_ring_is_replaced_only_on_request, 0, 2);
    tcase_add_loop_test(tests, a_failed_pipeline_is_a_failed_stream, 0, 3);
    tcase_add_test(tests, stopping_after_an_error_fails_that_stream_alone);
    tcase_add_loop_test(tests, a_slow_reader_holds_up_only_a_source_that_can_wait, 0, 5);
    tcase_add_test(tests, a_waiting_reader_gets_the_first_frames);
    tcase_add_test(tests, going_to_ready_ends_the_stream_and_lets_the_ring_change);
    tcase_add_test(tests, a_reused_sink_leaves_a_strangers_ring_alone);
    tcase_add_test(tests, bad_settings_are_named);
    return tests;
}
