/* What a frame says of itself, on its way from one ring through a pipeline to another. */
#include <string.h>

#include "pipeline.h"

#define FAR_SINK "! gpuringsink ring=far memory=host wait-consumers=1 "

static struct gpuring_consumer *read_far_ring(void)
{
    struct gpuring *ring;

    OK(gpuring_open("far", NULL, PATIENCE, &ring));
    struct gpuring_consumer *consumer = new_consumer(ring);
    gpuring_close(ring);
    return consumer;
}

/* Frame n has the orientation n, n bytes of metadata, and damage if n is odd. */
static void publish_annotated(struct gpuring_producer *producer, uint8_t n)
{
    struct gpuring_frame *frame = reserve_gray(producer, 8, n);

    memset(frame->metadata, n, n);
    frame->metadata_used = n;
    frame->source_number = 100 + 3 * n;
    frame->desc.image.orientation = n;
    frame->damaged = n % 2;
    frame->capture_clock = n ? GPURING_CLOCK_CAMERA : GPURING_CLOCK_NONE;
    frame->capture_time_ns = n * GST_SECOND;
    OK(gpuring_publish(frame, NULL));
}

START_TEST(annotations_reach_the_next_ring)
{
    static const char *const descriptions[] = {
        SRC FAR_SINK,
        SRC "zero-copy=true ! queue " FAR_SINK,
        SRC "! videoconvert ! videoscale ! video/x-raw,format=RGB,width=4,height=4 " FAR_SINK,
    };
    struct writing writing = start_writing(descriptions[_i]);

    for (int n = 0; n <= GPURING_ROTATE_270; n++)
        publish_annotated(writing.producer, n);
    struct gpuring_consumer *consumer = read_far_ring();
    for (int n = 0; n <= GPURING_ROTATE_270; n++) {
        struct gpuring_frame *frame = acquire(consumer);
        uint8_t metadata[GPURING_ROTATE_270];

        memset(metadata, n, sizeof metadata);
        ck_assert_int_eq(frame->metadata_used, n);
        ck_assert_mem_eq(frame->metadata, metadata, n);
        ck_assert_int_eq(frame->source_number, 100 + 3 * n);
        ck_assert_int_eq(frame->desc.image.orientation, n);
        ck_assert_int_eq(frame->damaged, n % 2);
        ck_assert_int_eq(frame->capture_clock, n ? GPURING_CLOCK_CAMERA : GPURING_CLOCK_NONE);
        ck_assert_int_eq(frame->capture_time_ns, n * GST_SECOND);
        OK(gpuring_release(frame, NULL));
    }
    gpuring_consumer_free(consumer);
    stop_writing(&writing);
}
END_TEST

START_TEST(metadata_that_does_not_fit_is_left_out_with_a_warning)
{
    struct writing writing = start_writing(SRC FAR_SINK "metadata-size=64");
    struct gpuring_frame *frame = reserve_gray(writing.producer, 8, 0);

    frame->metadata_used = 200;
    OK(gpuring_publish(frame, NULL));
    struct gpuring_consumer *consumer = read_far_ring();
    frame = acquire(consumer);
    ck_assert_int_eq(frame->metadata_used, 0);
    OK(gpuring_release(frame, NULL));

    expect_warning(writing.pipeline, "metadata-size");
    gpuring_consumer_free(consumer);
    stop_writing(&writing);
}
END_TEST

TCase *annotation_tests(void)
{
    TCase *tests = tcase_create("annotations");

    tcase_add_loop_test(tests, annotations_reach_the_next_ring, 0, 3);
    tcase_add_test(tests, metadata_that_does_not_fit_is_left_out_with_a_warning);
    return tests;
}
