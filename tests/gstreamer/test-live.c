/* The latency of a live gpuringsrc. */
#include "pipeline.h"

#define STAGE_TIME (100 * GST_MSECOND)

static GstClockTime latency_of(GstElement *pipeline)
{
    g_autoptr(GstElement) src = gst_bin_get_by_name(GST_BIN(pipeline), "src");
    g_autoptr(GstQuery) query = gst_query_new_latency();
    GstClockTime latency;

    ck_assert(gst_pad_query(src->srcpads->data, query));
    gst_query_parse_latency(query, NULL, &latency, NULL);
    return latency;
}

START_TEST(latency_covers_the_time_that_frames_spend_in_a_stage)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = 64, .stages = 1, .memory = ring_memory};
    struct gpuring_consumer_options role = {.struct_size = sizeof role, .role = GPURING_STAGE};
    struct writing writing = {.pipeline = play(SRC "is-live=true " APPSINK)};
    struct gpuring_consumer *stage;

    OK(gpuring_create(RING, &options, &writing.ring));
    OK(gpuring_consumer_new(writing.ring, &role, &stage));
    writing.producer = new_producer(writing.ring, 2);
    for (int n = 0; latency_of(writing.pipeline) < STAGE_TIME; n++) {
        ck_assert_int_lt(n, 50);
        publish_gray(writing.producer, n, GPURING_NO_TIME);
        g_usleep(STAGE_TIME / GST_USECOND);
        OK(gpuring_release(acquire(stage), NULL));
        gst_sample_unref(pull(writing.pipeline));
    }
    gpuring_consumer_free(stage);
    stop_writing(&writing);
}
END_TEST

/* Frames that wait for the pipeline would otherwise raise its latency without end. */
START_TEST(a_backlog_does_not_raise_the_latency)
{
    struct writing writing = start_writing(SRC "is-live=true ! identity sleep-time=30000 " APPSINK);

    for (int n = 0; n < 9; n++)
        publish_gray(writing.producer, n, GPURING_NO_TIME);
    for (int n = 0; n < 9; n++)
        gst_sample_unref(pull(writing.pipeline));
    ck_assert_int_eq(latency_of(writing.pipeline), 40 * GST_MSECOND);
    stop_writing(&writing);
}
END_TEST

TCase *live_tests(void)
{
    TCase *tests = tcase_create("live");

    tcase_add_test(tests, latency_covers_the_time_that_frames_spend_in_a_stage);
    tcase_add_test(tests, a_backlog_does_not_raise_the_latency);
    return tests;
}
