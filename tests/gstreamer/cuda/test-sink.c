/* What gpuringsink does with CUDA buffers. */
#include <errno.h>

#include "../pipeline.h"
#include "tests.h"
#include "upstream.h"

struct reading {
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct upstream upstream;
};

static void expect_frame(struct reading *reading, uint8_t value)
{
    struct gpuring_frame *frame = acquire(reading->consumer);
    uint8_t *pixels = g_malloc(frame->used);
    int wrong = 0;

    ck_assert_int_eq(frame->used, frame->desc.image.width * frame->desc.image.height * 3 / 2);
    OK(gpuring_copy_out(frame, pixels, frame->used, NULL, GPURING_NO_STREAM));
    for (uint64_t i = 0; i < frame->used; i++)
        wrong += pixels[i] != value;
    ck_assert_msg(!wrong, "%d bytes are not %u", wrong, value);
    OK(gpuring_release(frame, GPURING_NO_STREAM));
    g_free(pixels);
}

static void pass_frame(struct reading *reading, uint8_t value)
{
    upstream_push(&reading->upstream, upstream_buffer(&reading->upstream, value));
    expect_frame(reading, value);
}

/* The sink joins the ring at its first frame, which is therefore no slot. */
static struct reading start_reading(const char *sink)
{
    struct reading reading = {.upstream = upstream_start(sink)};

    reading.ring = create_ring(0, 10);
    reading.consumer = new_consumer(reading.ring);
    upstream_negotiate(&reading.upstream, NV12_WIDTH, NV12_HEIGHT);
    pass_frame(&reading, 255);
    return reading;
}

static void stop_reading(struct reading *reading)
{
    upstream_stop(&reading->upstream);
    gpuring_consumer_free(reading->consumer);
    gpuring_close(reading->ring);
}

static int writing_slot(struct gpuring *ring)
{
    struct gpuring_slot_info info = {.struct_size = sizeof info};

    for (int slot = 0; gpuring_get_slot(ring, slot, &info) == 0; slot++)
        if (info.state == GPURING_SLOT_WRITING)
            return slot;
    return -1;
}

static GstCudaStream *stream_of(GstBuffer *buffer)
{
    return gst_cuda_memory_get_stream(GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0)));
}

#define CUDA_SINK "gpuringsink ring=" RING

START_TEST(the_pools_buffers_are_published_where_they_lie)
{
    struct reading reading = start_reading(CUDA_SINK);
    struct gpuring_slot_info info = {.struct_size = sizeof info};

    for (int n = 1; n < 25; n++) {
        GstBuffer *buffer = upstream_buffer(&reading.upstream, n);
        int slot = writing_slot(reading.ring);

        /* A decoder keeps a reference while it pushes. */
        upstream_push(&reading.upstream, n % 2 ? gst_buffer_ref(buffer) : buffer);
        if (n % 2)
            gst_buffer_unref(buffer);
        OK(gpuring_get_slot(reading.ring, slot, &info));
        ck_assert_int_eq(info.sequence, n);
        expect_frame(&reading, n);
    }
    stop_reading(&reading);
}
END_TEST

/* Once for a slot, and once for a buffer that must be copied. */
START_TEST(publishing_follows_the_stream_and_does_not_wait_for_it)
{
    struct reading reading = start_reading(CUDA_SINK);
    GstBuffer *slot = upstream_buffer(&reading.upstream, 0);
    GstBuffer *other = upstream_buffer(&reading.upstream, 0);
    GstBuffer *buffer = _i ? other : slot;
    struct gpuring_frame *frame;

    close_gate(stream_of(buffer));
    fill_buffer(buffer, 1);
    upstream_push(&reading.upstream, buffer);
    ck_assert_int_eq(status_of(reading.ring).published, 2);
    ck_assert_int_eq(gpuring_acquire(reading.consumer, NULL, 20 * GST_MSECOND, &frame), -ETIMEDOUT);
    open_gate();
    expect_frame(&reading, 1);
    gst_buffer_unref(_i ? slot : other);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_stream_that_is_behind_causes_no_copies)
{
    struct reading reading = start_reading(CUDA_SINK);

    for (int n = 0; n < 8; n++) {
        GstBuffer *buffer = upstream_buffer(&reading.upstream, n);

        ck_assert_int_ge(writing_slot(reading.ring), 0);
        if (n == 0)
            close_gate(stream_of(buffer));
        upstream_push(&reading.upstream, buffer);
    }
    open_gate();
    for (int n = 0; n < 8; n++)
        expect_frame(&reading, n);
    stop_reading(&reading);
}
END_TEST

START_TEST(upstream_may_take_more_buffers_than_there_are_slots)
{
    struct reading reading = start_reading(CUDA_SINK);
    GstBuffer *buffers[30];

    for (size_t n = 0; n < G_N_ELEMENTS(buffers); n++)
        buffers[n] = upstream_buffer(&reading.upstream, n);
    for (size_t n = G_N_ELEMENTS(buffers); n-- > 0;) {
        upstream_push(&reading.upstream, buffers[n]);
        expect_frame(&reading, n);
    }
    stop_reading(&reading);
}
END_TEST

START_TEST(a_published_buffer_keeps_its_picture_and_can_come_again)
{
    struct reading reading = start_reading(CUDA_SINK);
    GstBuffer *kept = upstream_buffer(&reading.upstream, 100);
    struct gpuring_frame *frame;

    upstream_push(&reading.upstream, gst_buffer_ref(kept));
    expect_frame(&reading, 100);
    for (int n = 0; n < 25; n++)
        pass_frame(&reading, n);
    upstream_push(&reading.upstream, gst_buffer_ref(kept));
    expect_frame(&reading, 100);
    expect_nv12(kept, 100);

    gst_pad_push_event(reading.upstream.pad, gst_event_new_eos());
    ck_assert_int_eq(gpuring_acquire(reading.consumer, NULL, PATIENCE, &frame), -EPIPE);
    gst_buffer_unref(kept);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_dropped_buffer_gives_its_slot_back)
{
    struct reading reading = start_reading(CUDA_SINK);

    for (int n = 0; n < 25; n++) {
        GstBuffer *buffer = upstream_buffer(&reading.upstream, n);

        ck_assert_int_ge(writing_slot(reading.ring), 0);
        gst_buffer_unref(buffer);
        WAIT_UNTIL(writing_slot(reading.ring) < 0);
    }
    pass_frame(&reading, 200);
    stop_reading(&reading);
}
END_TEST

START_TEST(what_the_cpu_writes_to_a_slot_is_uploaded)
{
    struct reading reading = start_reading(CUDA_SINK);

    for (int n = 0; n < 25; n++) {
        GstBuffer *buffer = upstream_buffer(&reading.upstream, 255);

        gst_buffer_memset(buffer, 0, n, gst_buffer_get_size(buffer));
        upstream_push(&reading.upstream, buffer);
        expect_frame(&reading, n);
    }
    stop_reading(&reading);
}
END_TEST

START_TEST(larger_frames_grow_the_ring_under_a_lent_slot)
{
    struct reading reading = start_reading(CUDA_SINK);
    GstBuffer *old = upstream_buffer(&reading.upstream, 1);

    upstream_negotiate(&reading.upstream, 322, 182);
    for (int n = 2; n < 25; n++)
        pass_frame(&reading, n);
    expect_nv12(old, 1);
    gst_buffer_unref(old);
    stop_reading(&reading);
}
END_TEST

/* First the memory changes under the same caps, and then a buffer of the pool grows the ring. */
START_TEST(the_pools_buffers_are_slots_across_growth)
{
    struct reading reading = start_reading(CUDA_SINK);

    for (int n = 0; n < 36; n++) {
        if (n == 12)
            grow_ring(8192);
        if (n == 24)
            upstream_negotiate(&reading.upstream, 320, 180);
        GstBuffer *buffer = upstream_buffer(&reading.upstream, n);
        ck_assert_int_ge(writing_slot(reading.ring), 0);
        upstream_push(&reading.upstream, buffer);
        expect_frame(&reading, n);
    }
    ck_assert_int_eq(memory_of(reading.ring).generation, 2);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_published_buffer_keeps_its_picture_across_growth)
{
    struct reading reading = start_reading(CUDA_SINK);
    GstBuffer *kept = upstream_buffer(&reading.upstream, 100);

    upstream_push(&reading.upstream, gst_buffer_ref(kept));
    expect_frame(&reading, 100);
    grow_ring(8192);
    int descriptors = count_entries("/proc/self/fd");
    for (int n = 0; n < 25; n++)
        pass_frame(&reading, n);
    /* The test's handle frees the old memory, and the sink's does when the buffer has gone. */
    WAIT_UNTIL(count_entries("/proc/self/fd") < descriptors);
    g_usleep(50000);
    expect_nv12(kept, 100);
    descriptors = count_entries("/proc/self/fd");
    gst_buffer_unref(kept);
    WAIT_UNTIL(count_entries("/proc/self/fd") < descriptors);
    stop_reading(&reading);
}
END_TEST

START_TEST(a_full_ring_drops_frames_if_asked)
{
    struct reading reading = start_reading(CUDA_SINK " drop=true");

    for (int n = 0; n < 15; n++)
        upstream_push(&reading.upstream, upstream_buffer(&reading.upstream, n));
    ck_assert_int_eq(status_of(reading.ring).dropped, 5);
    for (int n = 0; n < 10; n++)
        expect_frame(&reading, n);
    stop_reading(&reading);
}
END_TEST

/* The sink cannot bind such a ring, as it cannot one on another GPU. */
START_TEST(cuda_buffers_reach_an_existing_host_ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = 4096, .memory = GPURING_MEMORY_HOST};
    struct reading reading = {.upstream = upstream_start(CUDA_SINK)};

    OK(gpuring_create(RING, &options, &reading.ring));
    reading.consumer = new_consumer(reading.ring);
    upstream_negotiate(&reading.upstream, NV12_WIDTH, NV12_HEIGHT);
    for (int n = 0; n < 3; n++)
        pass_frame(&reading, n);
    stop_reading(&reading);
}
END_TEST

TCase *cuda_sink_tests(void)
{
    TCase *tests = tcase_create("sink");

    tcase_add_test(tests, the_pools_buffers_are_published_where_they_lie);
    tcase_add_loop_test(tests, publishing_follows_the_stream_and_does_not_wait_for_it, 0, 2);
    tcase_add_test(tests, a_stream_that_is_behind_causes_no_copies);
    tcase_add_test(tests, upstream_may_take_more_buffers_than_there_are_slots);
    tcase_add_test(tests, a_published_buffer_keeps_its_picture_and_can_come_again);
    tcase_add_test(tests, a_dropped_buffer_gives_its_slot_back);
    tcase_add_test(tests, what_the_cpu_writes_to_a_slot_is_uploaded);
    tcase_add_test(tests, larger_frames_grow_the_ring_under_a_lent_slot);
    tcase_add_test(tests, the_pools_buffers_are_slots_across_growth);
    tcase_add_test(tests, a_published_buffer_keeps_its_picture_across_growth);
    tcase_add_test(tests, a_full_ring_drops_frames_if_asked);
    tcase_add_test(tests, cuda_buffers_reach_an_existing_host_ring);
    return tests;
}
