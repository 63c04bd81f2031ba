/* What a frame carries from one process to another, and how long a held frame lasts. */
#include "harness/harness.h"

TEST(a_kernel_checks_what_a_kernel_in_another_process_wrote, ANYWHERE)
{
    long count = SCALED(1000, 200);
    struct gpuring_consumer *reader;
    struct gpuring_memory memory;

    create(.slot_size = SCALED(FRAME_SIZE, 3 << 20));
    reader = consumer();
    memory = ring_memory();
    start(producer_peer(), send_n, count);
    for (long i = 0; i < count; i++) {
        struct gpuring_frame *frame = acquire(reader);

        ck_assert_uint_eq(frame->sequence, i);
        ck_assert_uint_eq(frame->source_number, i);
        ck_assert_uint_eq(frame->offset, frame->slot * memory.slot_stride);
        ck_assert_ptr_eq(frame->data, (const char *)memory.base + frame->offset);
        release(frame);
    }
}

TEST(the_checks_see_a_frame_that_nobody_wrote, ANYWHERE)
{
    create();
    OK(try_consumer());
    OK(gpuring_publish(reserve(producer()), GPURING_NO_STREAM));
    release(acquire(me.consumer));
    ck_assert_uint_gt(wrong_bytes(), FRAME_SIZE / 2);
}

static ACTION(send_annotated)
{
    struct gpuring_frame *frame = reserve(me.producer);

    kit_cpu_fill(frame->metadata, n, 7);
    frame->metadata_used = n;
    frame->used = 123;
    frame->source_number = UINT64_MAX;
    frame->source_time_ns = -5;
    OK(gpuring_publish(frame, GPURING_NO_STREAM));
    board->word[0] = producer_info(me.producer).id;
}

TEST_EACH(fields_and_metadata_arrive, ANYWHERE, 2)
{
    uint32_t size = _i ? 65536 : 1;
    uint64_t before = kit_now_ns();
    struct gpuring_frame *frame;

    create(.metadata_size = size);
    OK(try_consumer());
    in(producer_peer(), send_annotated, size);
    frame = acquire(me.consumer);
    ck_assert_uint_eq(frame->desc.content, GPURING_BYTES);
    ck_assert_uint_eq(frame->used, 123);
    ck_assert_uint_eq(frame->source_number, UINT64_MAX);
    ck_assert_int_eq(frame->source_time_ns, -5);
    ck_assert_uint_eq(frame->producer, board->word[0]);
    ck_assert_uint_ge(frame->publish_time_ns, before);
    ck_assert_uint_le(frame->publish_time_ns, kit_now_ns());
    ck_assert_uint_eq((uintptr_t)frame->metadata % 64, 0);
    ck_assert_uint_eq(frame->metadata_used, size);
    ck_assert_uint_eq(kit_cpu_check(frame->metadata, size, 7), 0);
    OK(gpuring_release(frame, GPURING_NO_STREAM));
}

TEST(a_reserved_frame_keeps_nothing_of_the_last_one, ANYWHERE)
{
    struct gpuring_frame *frame;

    create(.slots = 1);
    frame = reserve(producer());
    OK(gpuring_desc_image(&frame->desc, GPURING_GRAY8, 4, 4, 0));
    frame->metadata_used = 9;
    publish(frame);

    frame = reserve(me.producer);
    ck_assert_mem_eq(&frame->desc, &(struct gpuring_desc){0}, sizeof(frame->desc));
    ck_assert_uint_eq(frame->capacity, FRAME_SIZE);
    ck_assert_uint_eq(frame->used, FRAME_SIZE);
    ck_assert_uint_eq(frame->metadata_capacity, 256);
    ck_assert_uint_eq(frame->metadata_used, 0);
    ck_assert_int_eq(frame->source_time_ns, GPURING_NO_TIME);
    publish(frame);
}

static struct gpuring_desc description(long i)
{
    struct gpuring_desc desc;

    if (i % 2) {
        OK(gpuring_desc_tensor(&desc, GPURING_FLOAT, 32, 2, (int64_t[]){i, 3}));
        return desc;
    }
    OK(gpuring_desc_image(&desc, GPURING_NV12, 1 + i, 31, 64));
    desc.image.rate_num = 30000, desc.image.rate_den = 1001;
    desc.image.aspect_num = 16, desc.image.aspect_den = 15;
    desc.image.interlace = GPURING_TOP_FIELD_FIRST;
    desc.image.range = GPURING_RANGE_FULL;
    desc.image.siting = GPURING_SITING_TOP_LEFT;
    desc.image.matrix = 9, desc.image.primaries = 12, desc.image.transfer = 16;
    return desc;
}

static ACTION(send_described)
{
    for (long i = 0; i < n; i++) {
        reserve(me.producer)->desc = description(i);
        publish(me.frame);
    }
}

TEST(descriptions_change_from_frame_to_frame, ANYWHERE)
{
    create(.slots = 3);
    OK(try_consumer());
    start(producer_peer(), send_described, 40);
    for (long i = 0; i < 40; i++) {
        struct gpuring_desc desc = description(i);

        ck_assert_mem_eq(&acquire(me.consumer)->desc, &desc, sizeof(desc));
        ck_assert_uint_eq(me.frame->used, gpuring_desc_size(&desc));
        release(me.frame);
    }
}

TEST(a_frame_that_does_not_fit_stays_with_its_producer, ANYWHERE)
{
    struct gpuring_frame *frame, good;

    create();
    OK(try_consumer());
    good = *(frame = reserve(producer()));

    frame->used = FRAME_SIZE + 1;
    FAILS(gpuring_publish(frame, stream(WRITING)), -EINVAL, "20001", "20000");
    *frame = good, frame->metadata_used = 257;
    FAILS(gpuring_publish(frame, stream(WRITING)), -EINVAL, "257", "256");
    *frame = good, frame->desc.content = 99;
    FAILS(gpuring_publish(frame, stream(WRITING)), -EINVAL);
    *frame = good;
    OK(gpuring_desc_image(&frame->desc, GPURING_RGB24, 100, 100, 0));
    FAILS(gpuring_publish(frame, stream(WRITING)), -EINVAL, "30000", "20000");
    expect_nothing(me.consumer);

    *frame = good;
    publish(frame);
    expect(me.consumer, 0, 1);
}

TEST(a_frame_goes_back_only_the_way_that_it_came, ANYWHERE)
{
    create();
    OK(try_consumer());
    FAILS(gpuring_release(reserve(producer()), GPURING_NO_STREAM), -EINVAL);
    publish(me.frame);
    FAILS(gpuring_publish(acquire(me.consumer), GPURING_NO_STREAM), -EINVAL);
    release(me.frame);
    ck_assert_uint_eq(ring_status().published, 1);
}

TEST(a_cancelled_frame_takes_no_number, ANYWHERE)
{
    create(.slots = 2);
    OK(try_consumer());
    OK(try_producer());
    for (int i = 0; i < 10; i++) {
        fill(reserve(me.producer), WRITING);
        OK(gpuring_cancel(me.frame, stream(WRITING)));
    }
    expect_nothing(me.consumer);
    send_frames(me.producer, 2);
    expect(me.consumer, 0, 2);
}

TEST(readers_see_what_the_producer_dropped, ANYWHERE)
{
    static const uint64_t dropped[] = {0, 3, 0, 1};

    create();
    OK(gpuring_producer_drop(producer())); /* before the reader's time */
    OK(try_consumer());
    for (int i = 0; i < COUNT(dropped); i++) {
        for (uint64_t k = 0; k < dropped[i]; k++)
            OK(gpuring_producer_drop(me.producer));
        send_frames(me.producer, 1);
    }
    for (int i = 0; i < COUNT(dropped); i++) {
        ck_assert_uint_eq(acquire(me.consumer)->dropped, dropped[i]);
        release(me.frame);
    }
    ck_assert_uint_eq(ring_status().dropped, 5);
    ck_assert_uint_eq(producer_info(me.producer).dropped, 5);
}

TEST(held_frames_outlive_their_handles, ANYWHERE)
{
    struct gpuring_frame *written, *read;
    struct peer *other;

    create();
    OK(try_consumer());
    other = consumer_peer();
    send_frames(producer(), 1);
    read = acquire(me.consumer);
    written = reserve(me.producer);
    leave_all();

    publish(written);
    in(other, drain_all, 2);
    dismiss(other);
    release(read);
    settle();
    ck_assert_int_eq(files_left(), 0);
}
