/* Gaps, endings and parts, on their way from one ring to another. These run on system memory, and
 * again on CUDA's. */
#include <errno.h>
#include <string.h>

#include "pipeline.h"

struct relay {
    struct writing near;
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
};

/* between follows the source's name. The far ring grows if slot_size is 0. */
static struct relay start_relay(const char *between, uint64_t slot_size)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = slot_size, .slots = 20, .memory = ring_memory};
    g_autofree char *description = g_strconcat(SRC, between, " ! gpuringsink ring=far", NULL);
    struct relay relay;

    OK(gpuring_create("far", &options, &relay.ring));
    relay.consumer = new_consumer(relay.ring);
    relay.near = start_writing(description);
    return relay;
}

static void end_near_stream(struct relay *relay)
{
    gpuring_producer_free(g_steal_pointer(&relay->near.producer));
}

static void stop_relay(struct relay *relay)
{
    stop_writing(&relay->near);
    gpuring_consumer_free(relay->consumer);
    gpuring_close(relay->ring);
}

/* Gives the frames that were dropped before it. */
static uint64_t receive(struct relay *relay, uint8_t *value)
{
    struct gpuring_frame *frame = acquire(relay->consumer);
    uint64_t dropped = frame->dropped;

    OK(gpuring_buffer_copy(relay->ring, value, frame->data, 1, GPURING_NO_STREAM));
    OK(gpuring_release(frame, GPURING_NO_STREAM));
    return dropped;
}

static uint64_t all_dropped(struct relay *relay)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};

    OK(gpuring_consumer_info(relay->consumer, &info));
    return info.source_dropped;
}

START_TEST(a_crash_is_passed_on_after_its_frames)
{
    static const char *const between[] = {"", "! queue", "keep-waiting=true ! queue"};
    struct relay relay = start_relay(between[_i], 0);
    uint8_t value;

    publish_nv12(relay.near.producer, 1);
    gpuring_producer_fail(relay.near.producer);
    end_near_stream(&relay);
    receive(&relay, &value);
    expect_end(relay.consumer, -EOWNERDEAD);
    if (strstr(between[_i], "keep-waiting")) {
        relay.near.producer = new_producer(relay.near.ring, 1);
        publish_nv12(relay.near.producer, 2);
        ck_assert_int_eq(receive(&relay, &value), 0);
        ck_assert_int_eq(value, 2);
        finish(g_steal_pointer(&relay.near.pipeline));
        expect_end(relay.consumer, -EPIPE);
    }
    stop_relay(&relay);
}
END_TEST

START_TEST(gaps_are_passed_on_up_to_the_end)
{
    static const uint64_t gaps[] = {2, 0, 3, 3, 1000000, 0};
    struct relay relay = start_relay(_i ? "! queue" : "", 0);
    uint8_t value;

    for (size_t n = 0; n < G_N_ELEMENTS(gaps); n++) {
        OK(gpuring_producer_drop_many(relay.near.producer, gaps[n]));
        publish_nv12(relay.near.producer, n);
        ck_assert_uint_eq(receive(&relay, &value), gaps[n]);
    }
    OK(gpuring_producer_drop_many(relay.near.producer, 5));
    end_near_stream(&relay);
    expect_end(relay.consumer, -EPIPE);
    ck_assert_uint_eq(all_dropped(&relay), 1000013);
    stop_relay(&relay);
}
END_TEST

/* Discards the odd buffers, and sends each of the others twice. */
static GstPadProbeReturn change_rate(GstPad *pad, GstPadProbeInfo *info, void *count)
{
    if (++*(int *)count % 2 == 0)
        return GST_PAD_PROBE_DROP;
    g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
    gst_pad_chain(peer, gst_buffer_ref(info->data));
    return GST_PAD_PROBE_OK;
}

START_TEST(what_the_pipeline_discards_is_counted_once)
{
    struct relay relay = start_relay("", 0);
    g_autoptr(GstElement) src = gst_bin_get_by_name(GST_BIN(relay.near.pipeline), "src");
    uint8_t value;
    int count = 0;

    gst_pad_add_probe(src->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, change_rate, &count, NULL);
    for (int n = 0; n < 6; n++) {
        OK(gpuring_producer_drop_many(relay.near.producer, 10));
        publish_nv12(relay.near.producer, n);
    }
    end_near_stream(&relay);
    for (int n = 0; n < 6; n++) {
        ck_assert_uint_eq(receive(&relay, &value), n % 2 ? 0 : n ? 21 : 10);
        ck_assert_int_eq(value, n / 2 * 2);
    }
    expect_end(relay.consumer, -EPIPE);
    ck_assert_uint_eq(all_dropped(&relay), 63);
    stop_relay(&relay);
}
END_TEST

enum { MASK_SIZE = 3 << 20 };

static void add_part(struct writing *writing, struct gpuring_frame *frame, const char *name,
                     const struct gpuring_desc *desc)
{
    struct gpuring_part part = {.struct_size = sizeof part};

    OK(gpuring_add_part(frame, name, desc, &part));
    g_autofree char *bytes = g_strnfill(part.used, *name);
    OK(gpuring_buffer_copy(writing->ring, part.data, bytes, part.used, GPURING_NO_STREAM));
}

/* Each part is filled with the first letter of its name. */
static void publish_parts(struct writing *writing, gboolean names_first)
{
    struct gpuring_frame *frame;
    struct gpuring_desc desc;

    OK(gpuring_reserve_size(writing->producer, 2ULL * MASK_SIZE, PATIENCE, &frame));
    OK(gpuring_desc_image(&desc, GPURING_NV12, NV12_WIDTH, NV12_HEIGHT, 0));
    if (names_first)
        add_part(writing, frame, "image", &desc);
    else
        frame->desc = desc;
    OK(gpuring_desc_tensor(&desc, GPURING_FLOAT, 32, 2, (int64_t[]){0, 4}));
    add_part(writing, frame, "boxes", &desc);
    OK(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, (int64_t[]){MASK_SIZE}));
    add_part(writing, frame, "mask", &desc);
    OK(gpuring_publish(frame, GPURING_NO_STREAM));
}

static void expect_part(struct relay *relay, const struct gpuring_frame *frame, const char *name,
                        uint32_t index, uint64_t used)
{
    struct gpuring_part part = {.struct_size = sizeof part};
    g_autofree char *expected = g_strnfill(used, *name), *bytes = g_malloc(used + 1);

    OK(gpuring_find_part(frame, name, &part));
    ck_assert_int_eq(part.index, index);
    ck_assert_int_eq(part.used, used);
    ck_assert_int_eq(part.desc.content, index ? GPURING_TENSOR : GPURING_IMAGE);
    OK(gpuring_buffer_copy(relay->ring, bytes, part.data, used, GPURING_NO_STREAM));
    ck_assert(memcmp(bytes, expected, used) == 0);
}

START_TEST(parts_are_passed_on_and_grow_the_ring)
{
    struct relay relay = start_relay(_i ? "zero-copy=true ! queue" : "", 0);

    for (int n = 0; n < 4; n++) {
        if (n % 2)
            publish_parts(&relay.near, n == 1);
        else
            publish_nv12(relay.near.producer, n);
        struct gpuring_frame *frame = acquire(relay.consumer);
        ck_assert_int_eq(frame->parts, n % 2 ? 3 : 0);
        ck_assert_int_eq(frame->used, NV12_SIZE);
        if (n == 1)
            expect_part(&relay, frame, "image", 0, NV12_SIZE);
        if (n % 2) {
            expect_part(&relay, frame, "boxes", 1, 0);
            expect_part(&relay, frame, "mask", 2, MASK_SIZE);
        }
        OK(gpuring_release(frame, GPURING_NO_STREAM));
    }
    stop_relay(&relay);
}
END_TEST

START_TEST(parts_that_a_fixed_ring_cannot_hold_are_left_out_with_a_warning)
{
    struct relay relay = start_relay("", NV12_SIZE);

    publish_parts(&relay.near, TRUE);
    struct gpuring_frame *frame = acquire(relay.consumer);
    ck_assert_int_eq(frame->parts, 0);
    OK(gpuring_release(frame, GPURING_NO_STREAM));
    expect_warning(relay.near.pipeline, "parts");
    stop_relay(&relay);
}
END_TEST

TCase *relay_tests(void)
{
    TCase *tests = tcase_create("relay");

    tcase_add_loop_test(tests, a_crash_is_passed_on_after_its_frames, 0, 3);
    tcase_add_loop_test(tests, gaps_are_passed_on_up_to_the_end, 0, 2);
    tcase_add_test(tests, what_the_pipeline_discards_is_counted_once);
    tcase_add_loop_test(tests, parts_are_passed_on_and_grow_the_ring, 0, 2);
    tcase_add_test(tests, parts_that_a_fixed_ring_cannot_hold_are_left_out_with_a_warning);
    return tests;
}
