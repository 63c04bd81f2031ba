/* gpuringsrc's buffers that are slots. These run on system memory, and again on CUDA's. */
#include "pipeline.h"

static const char *const roles[] = {"role=lossless", "role=lossy", "role=latest"};

static struct writing start_lending(const char *properties)
{
    g_autofree char *description =
        g_strconcat(SRC "zero-copy=true ", properties, " ! ", buffer_caps, FAKESINK, NULL);
    struct writing writing = start_writing(description);

    collect(writing.pipeline);
    return writing;
}

static GstBuffer *pass_frame(struct writing *writing, uint8_t value)
{
    publish_nv12(writing->producer, value);
    return next_buffer(writing->pipeline);
}

static gboolean is_slot(GstBuffer *buffer)
{
    return GST_MEMORY_IS_READONLY(gst_buffer_peek_memory(buffer, 0));
}

START_TEST(a_buffer_holds_its_slot_until_it_dies)
{
    struct writing writing = start_lending(roles[_i]);

    /* Each slot comes round again, with new content. */
    for (int n = 0; n < 25; n++) {
        GstBuffer *buffer = pass_frame(&writing, n);

        ck_assert(is_slot(buffer));
        expect_nv12(buffer, n);
        ck_assert_int_eq(slots_in_state(writing.ring, GPURING_SLOT_HELD), 1);
        gst_buffer_unref(buffer);
        WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_HELD) == 0);
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(writing_to_a_buffer_makes_a_copy)
{
    struct writing writing = start_lending("");
    g_autoptr(GstBuffer) slot = pass_frame(&writing, 7);
    g_autoptr(GstBuffer) copy = gst_buffer_copy(slot);
    GstMapInfo map;

    ck_assert(gst_buffer_map(copy, &map, GST_MAP_READWRITE));
    gst_buffer_unmap(copy, &map);
    ck_assert(!is_slot(copy));
    expect_nv12(copy, 7);
    gst_buffer_memset(copy, 0, 8, NV12_SIZE);
    expect_nv12(slot, 7);
    stop_writing(&writing);
}
END_TEST

START_TEST(keeping_every_buffer_neither_starves_the_ring_nor_tears)
{
    struct writing writing = start_lending(roles[_i]);
    GstBuffer *kept[30];
    int slots = 0;

    for (size_t n = 0; n < G_N_ELEMENTS(kept); n++) {
        kept[n] = pass_frame(&writing, n);
        slots += is_slot(kept[n]);
    }
    ck_assert_int_eq(slots, _i ? 1 : 4);
    for (size_t n = 0; n < G_N_ELEMENTS(kept); n++) {
        expect_nv12(kept[n], n);
        gst_buffer_unref(kept[n]);
    }
    WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_HELD) == 0);
    g_autoptr(GstBuffer) next = pass_frame(&writing, 0);
    ck_assert(is_slot(next));
    stop_writing(&writing);
}
END_TEST

/* They start on different frames, so that they would keep different slots. */
START_TEST(several_sources_together_leave_slots_free)
{
    struct writing writing = start_lending("");
    g_autofree char *description =
        g_strconcat(SRC "zero-copy=true ! ", buffer_caps, FAKESINK, NULL);
    GstElement *others[2];

    for (uint32_t n = 0; n <= G_N_ELEMENTS(others); n++) {
        for (int frame = 0; frame < 12; frame++)
            publish_nv12(writing.producer, frame);
        if (n == G_N_ELEMENTS(others))
            break;
        collect(others[n] = play(description));
        OK(gpuring_producer_wait_consumers(writing.producer, n + 2, PATIENCE));
    }
    WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_FREE) >= 4);
    finish(others[0]);
    finish(others[1]);
    stop_writing(&writing);
}
END_TEST

START_TEST(a_buffer_outlives_its_pipeline_and_its_ring)
{
    struct writing writing = start_lending("");
    g_autoptr(GstBuffer) buffer = pass_frame(&writing, 9);

    finish(g_steal_pointer(&writing.pipeline));
    for (int n = 0; n < 25; n++)
        publish_nv12(writing.producer, 0);
    stop_writing(&writing);
    expect_nv12(buffer, 9);
}
END_TEST

/* The caps stay, so only the memory tells the slots of before from those of after. */
START_TEST(slots_are_lent_across_growth_and_old_memory_goes_with_its_last_buffer)
{
    struct writing writing = start_lending("");
    GstBuffer *old = pass_frame(&writing, 100);

    for (int n = 0; n < 40; n++) {
        if (n == 12)
            grow_ring(4 << 20);
        g_autoptr(GstBuffer) buffer = pass_frame(&writing, n);
        ck_assert(is_slot(buffer));
        expect_nv12(buffer, n);
    }
    expect_nv12(old, 100);
    int descriptors = count_entries("/proc/self/fd");
    gst_buffer_unref(old);
    for (int n = 0; n < 12; n++)
        gst_buffer_unref(pass_frame(&writing, n));
    /* The test's handle has one of the old memory, and so has the source's. */
    WAIT_UNTIL(count_entries("/proc/self/fd") <= descriptors - 2);
    stop_writing(&writing);
}
END_TEST

START_TEST(slots_of_a_replacement_are_lent_too)
{
    struct writing writing = start_lending("");
    g_autoptr(GstBuffer) old = pass_frame(&writing, 1);
    struct writing next = {.ring = create_ring(8192, _i ? 4 : 12), .pipeline = writing.pipeline};

    next.producer = new_producer(next.ring, 1);
    g_autoptr(GstBuffer) buffer = pass_frame(&next, 2);
    ck_assert(is_slot(buffer));
    expect_nv12(buffer, 2);
    expect_nv12(old, 1);
    writing.pipeline = NULL;
    stop_writing(&next);
    stop_writing(&writing);
}
END_TEST

/* The source cannot keep its hold limit, and is busy downstream while the first frames come. */
START_TEST(a_replacement_with_fewer_slots_loses_no_frame)
{
    struct writing writing = start_lending("");
    g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(writing.pipeline), "out");
    GstPad *pad = out->sinkpads->data;
    gulong block = gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER,
                                     NULL, NULL, NULL);

    publish_nv12(writing.producer, 1);
    WAIT_UNTIL(gst_pad_is_blocking(pad));
    struct writing next = {.ring = create_ring(8192, 2), .pipeline = writing.pipeline};
    next.producer = new_producer(next.ring, 0);
    publish_nv12(next.producer, 2);
    gst_pad_remove_probe(pad, block);
    for (int n = 1; n < 10; n++) {
        g_autoptr(GstBuffer) buffer = n <= 2 ? next_buffer(next.pipeline) : pass_frame(&next, n);

        ck_assert_int_eq(is_slot(buffer), n == 1);
        expect_nv12(buffer, n);
    }
    writing.pipeline = NULL;
    stop_writing(&next);
    stop_writing(&writing);
}
END_TEST

TCase *lending_tests(void)
{
    TCase *tests = tcase_create("lending");

    tcase_add_loop_test(tests, a_buffer_holds_its_slot_until_it_dies, 0, 2);
    tcase_add_test(tests, writing_to_a_buffer_makes_a_copy);
    tcase_add_loop_test(tests, keeping_every_buffer_neither_starves_the_ring_nor_tears, 0, 3);
    tcase_add_test(tests, several_sources_together_leave_slots_free);
    tcase_add_test(tests, a_buffer_outlives_its_pipeline_and_its_ring);
    tcase_add_test(tests, slots_are_lent_across_growth_and_old_memory_goes_with_its_last_buffer);
    tcase_add_loop_test(tests, slots_of_a_replacement_are_lent_too, 0, 2);
    tcase_add_test(tests, a_replacement_with_fewer_slots_loses_no_frame);
    return tests;
}
