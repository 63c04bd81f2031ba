/* Rings that grow in place. */
#include "sets.h"

#define GROW GPURING_GROW
#define KIB UINT64_C(1024)

static void expect_size(struct gpuring_consumer *consumer, uint64_t size)
{
    ck_assert_uint_eq(acquire(consumer)->used, size);
    ck_assert_uint_eq(me.frame->skipped + me.frame->lost, 0);
    release(me.frame);
    ck_assert_uint_eq(wrong_bytes(), 0);
}

TEST(every_kind_of_reader_gets_each_frame_from_where_it_was_written, ANYWHERE)
{
    struct gpuring_consumer *readers[3];

    create(.flags = GROW, .slots = 16, .stages = 1);
    struct gpuring_consumer *stage = consumer(.role = GPURING_STAGE);
    struct gpuring_consumer *latest = consumer(.role = GPURING_LATEST);
    readers[0] = consumer();
    readers[1] = consumer(.role = GPURING_LOSSY);
    leave(consumer(.role = GPURING_WORKER, .group = "g", .flags = GPURING_DURABLE));
    watch(RING, .flags = GPURING_SET_LOSSLESS);
    await_state(0, GPURING_SET_WAITING);
    EVENTUALLY(ring_status().consumers == 5);
    OK(try_producer());
    for (uint64_t size = KIB; size <= 1024 * KIB; size *= 4) {
        send_size(me.producer, size);
        pass_on(acquire(stage));
        expect_size(latest, size);
    }
    readers[2] = consumer(.role = GPURING_WORKER, .group = "g");
    for (uint64_t size = KIB; size <= 1024 * KIB; size *= 4) {
        for (int i = 0; i < COUNT(readers); i++)
            expect_size(readers[i], size);
        OK(try_take(PATIENCE, ROOM));
        ck_assert_uint_eq(batch.frames[0]->used, size);
        give_back();
    }
    unwatch();
}

TEST(sizes_at_least_double_up_to_the_limit_and_the_ring_runs_on_beyond_it, ANYWHERE)
{
    FAILS(try_create(.slot_size = 100, .max_slot_size = 200), -EINVAL, "GPURING_GROW");
    FAILS(try_create(.flags = GROW, .slot_size = 300, .max_slot_size = 200), -EINVAL, "limit");
    create(.flags = GROW, .slot_size = 8 * KIB, .max_slot_size = 100 * KIB);
    OK(try_consumer());
    OK(try_producer());
    const uint64_t sizes[][2] = {{0, 8}, {8, 8}, {9, 16}, {60, 60}, {61, 100}};
    for (int i = 0; i < COUNT(sizes); i++) {
        send_size(me.producer, sizes[i][0] * KIB);
        ck_assert_uint_eq(newest_memory().slot_size, sizes[i][1] * KIB);
        expect_size(me.consumer, sizes[i][0] * KIB);
    }
    FAILS(gpuring_reserve_size(me.producer, 100 * KIB + 1, 0, &me.frame), -ENOSPC, "max_slot_size");
    FAILS(gpuring_reserve_size(me.producer, UINT64_MAX, 0, &me.frame), -ENOSPC);
    send_frames(me.producer, 1);
    expect_size(me.consumer, 100 * KIB);
    ck_assert_uint_eq(newest_memory().generation, 3);
}

TEST(a_ring_with_a_slot_size_stays_fixed, ANYWHERE)
{
    create();
    create(.flags = GROW);
    ck_assert(!newest_memory().grows);
    FAILS(gpuring_reserve_size(producer(), FRAME_SIZE + 1, 0, &me.frame), -ENOSPC, "fixed");
    FAILS(try_create(.flags = GROW, .slot_size = FRAME_SIZE + 1), -EEXIST);
}

TEST(a_creator_that_needs_larger_slots_joins_and_grows_the_ring, ANYWHERE)
{
    create(.flags = GROW, .max_slot_size = 100 * KIB);
    create(.slot_size = 50 * KIB, .flags = GPURING_REPLACE);
    ck_assert_uint_eq(ring_status().origin, GPURING_JOINED);
    ck_assert_uint_eq(ring_memory().slot_size, 50 * KIB);
    ck_assert_uint_eq(reserve(producer())->capacity, 50 * KIB);
    publish(me.frame);
    FAILS(try_create(.slot_size = 101 * KIB), -EEXIST, "only to slots of 102400");
}

TEST(running_out_of_memory_leaves_the_ring_running, ANYWHERE)
{
    create(.flags = GROW);
    OK(try_consumer());
    FAILS(gpuring_reserve_size(producer(), GPURING_MAX_SLOT_SIZE / 2, 0, &me.frame), -ENOMEM,
          "cannot grow");
    send_size(me.producer, 20 * KIB);
    expect_size(me.consumer, 20 * KIB);
}

TEST(no_driver_call_that_fails_loses_a_frame, NEEDS_TEST_DRIVER)
{
    create(.flags = GROW);
    OK(try_consumer());
    OK(try_producer());
    int result = -1;
    for (int call = 1; result; call++) {
        HOOK(test_driver_fail)(text("%d", call));
        result = gpuring_reserve_size(me.producer, 20 * KIB, 0, &me.frame);
        HOOK(test_driver_fail)(NULL);
    }
    publish(me.frame);
    settle();
    HOOK(test_driver_fail)("cuMemMap");
    ck_assert_int_lt(try_acquire(me.consumer, PATIENCE), 0);
    HOOK(test_driver_fail)(NULL);
    expect_size(me.consumer, 20 * KIB);
}

static ACTION(send_growing)
{
    for (uint64_t size = 5 * KIB; size < (uint64_t)n * KIB; size *= 3)
        send_size(me.producer, size);
}

TEST(a_stopped_reader_reads_on_after_the_grower_has_gone, ANYWHERE)
{
    struct peer *reader;

    create(.flags = GROW);
    reader = consumer_peer();
    stop_peer(reader);
    OK(try_producer());
    send_growing(500);
    leave_all();
    continue_peer(reader);
    in(reader, drain_all, 5);
}

TEST(a_newcomer_reads_frames_of_every_generation, ANYWHERE)
{
    create(.flags = GROW);
    OK(try_producer());
    send_growing(500);
    in(consumer_peer(.flags = GPURING_START_OLDEST), expect_n, 5);
}

TEST(old_memory_goes_everywhere_once_no_slot_uses_it, NEEDS_QUICK_STARTS)
{
    create(.flags = GROW, .slots = 3);
    struct peer *idle = in(spawn(), attach_only, 0);
    struct gpuring_frame *held;

    OK(try_consumer());
    send_size(producer(), KIB);
    held = acquire(me.consumer);
    for (int i = 0; i < 6; i++) {
        send_size(me.producer, (i < 1 ? 10 : 100) * KIB);
        expect(me.consumer, i + 1, 1);
    }
    in(idle, await_generations, 2);
    await_generations(2);
    release(held);
    settle();
    send_size(me.producer, KIB);
    in(idle, await_generations, 1);
    await_generations(1);
}

TEST(a_kept_mapping_outlasts_growth, NEEDS_QUICK_STARTS)
{
    create(.flags = GROW, .slots = 1);
    struct gpuring_frame kept = *reserve(producer());

    OK(gpuring_keep_mapping(me.frame));
    publish(me.frame);
    send_size(me.producer, 10 * KIB);
    nap(MOMENT);
    await_generations(2);
    fill(&kept, WRITING);
    settle();
    gpuring_release_mapping(me.ring, kept.generation);
    await_generations(1);
}

static ACTION(join_and_grow)
{
    join_as_producer(0);
    EVENTUALLY(board->word[0]);
    send_growing(n);
    leave_all();
}

TEST(several_producers_grow_the_ring_at_once, ANYWHERE)
{
    struct peer *growers[3];

    create(.flags = GROW, .slots = 4);
    OK(try_consumer(.producers = COUNT(growers)));
    for (int i = 0; i < COUNT(growers); i++)
        growers[i] = start(hire(), join_and_grow, 2000);
    EVENTUALLY(ring_status().producers == COUNT(growers));
    board->word[0] = 1;
    struct tally tally = drain(me.consumer);
    ck_assert_uint_eq(tally.received, 18);
    ck_assert_uint_eq(newest_memory().slot_size, 1215 * KIB);
    for (int i = 0; i < COUNT(growers); i++)
        finish(growers[i]);
}

static ACTION(send_kib)
{
    send_size(me.producer, n * KIB);
}

TEST_EACH(whoever_took_the_addresses_is_told_before_they_go_wrong, ANYWHERE, 2)
{
    create(.flags = GROW, .slots = 8);
    OK(try_consumer(.flags = _i ? GPURING_FOLLOW : 0));
    struct gpuring_memory memory = ring_memory();
    struct peer *camera = producer_peer();

    in(in(in(in(camera, send_kib, 1), send_kib, 10), send_kib, 100), send_kib, 1);
    for (int i = 0; i < 4; i++) {
        if (i == 1 || i == 2) {
            FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE, "has grown");
            memory = ring_memory();
        }
        acquire(me.consumer);
        ck_assert_uint_eq(ring_memory().generation, memory.generation);
        ck_assert_ptr_eq((const char *)memory.base + me.frame->slot * memory.slot_stride,
                         me.frame->data);
        release(me.frame);
    }
    OK(try_producer());
    in(camera, send_kib, 1000);
    FAILS(try_reserve(me.producer, 0), -ESTALE, "has grown");
    memory = ring_memory();
    reserve(me.producer);
    ck_assert_ptr_eq((char *)memory.writable_base + me.frame->offset, me.frame->data);
    publish(me.frame);
}

TEST_EACH(so_is_a_member_that_joins_after_that_memory_is_finished, ANYWHERE, 2)
{
    create(.flags = GROW, .slots = 1);
    uint32_t taken = ring_memory().generation;
    struct peer *camera = in(producer_peer(), send_kib, 10);

    if (_i) {
        FAILS(gpuring_reserve_size(producer(), 1, PATIENCE, &me.frame), -ESTALE, "has grown");
    } else {
        OK(try_consumer());
        in(camera, send_kib, 10);
        FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE, "has grown");
    }
    ck_assert_uint_eq(ring_memory().generation, taken + 1);
}

TEST(making_room_and_adding_nothing_keeps_the_frame, ANYWHERE)
{
    create(.flags = GROW);
    OK(try_consumer());
    OK(gpuring_reserve_size(producer(), 3000, 0, &me.frame));
    fill(me.frame, WRITING);
    OK(gpuring_make_room(me.frame, 10 * KIB));
    OK(gpuring_make_room(me.frame, 100 * KIB));
    OK(gpuring_publish(me.frame, stream(WRITING)));
    expect_size(me.consumer, 3000);
}

/* Early acquire parks a stream of this process, which only this process can free. */
TEST(freeing_old_memory_holds_up_no_work_of_the_process, NEEDS_CUDA)
{
    create(.flags = GROW, .slots = 2);
    OK(try_consumer(.flags = GPURING_EARLY));
    OK(try_producer());
    send_size(me.producer, KIB);
    expect_size(me.consumer, KIB);
    settle();
    stall(WRITING);
    for (int i = 0; i < 2; i++) {
        send_size(me.producer, 10 * KIB);
        release(acquire(me.consumer));
        nap(MOMENT);
    }
    KIT(kit_stream_sync(kit(), stream(SPARE)));
    unstall(WRITING);
    settle();
}

TEST(a_frame_gives_its_own_memory_with_no_error, ANYWHERE)
{
    struct gpuring_memory memory = SIZED(gpuring_memory);

    create(.flags = GROW);
    OK(try_consumer());
    OK(try_producer());
    send_growing(50);
    for (uint32_t generation = 1; generation <= 3; generation++) {
        OK(gpuring_frame_memory(acquire(me.consumer), &memory));
        ck_assert_uint_eq(me.frame->generation, generation);
        ck_assert_uint_eq(memory.generation, generation);
        ck_assert_ptr_eq((const char *)memory.base + me.frame->offset, me.frame->data);
        ck_assert_int_ge(memory.fd, 0);
        release(me.frame);
    }
    ck_assert_ptr_null(newest_memory().base);
    ck_assert_int_eq(newest_memory().fd, -1);
}

static struct gpuring_part add_bytes(struct gpuring_frame *frame, const char *name, int64_t size)
{
    struct gpuring_part part = SIZED(gpuring_part);
    struct gpuring_desc desc;

    OK(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &size));
    if (gpuring_find_part(frame, name, &part))
        OK(gpuring_make_room(frame, size));
    OK(gpuring_add_part(frame, name, &desc, &part));
    return part;
}

/* Every part is written last, through the address that it was given. */
TEST_EACH(a_part_that_does_not_fit_takes_the_frame_to_new_memory, ANYWHERE, 4)
{
    int64_t sizes[] = {3000, 500, 6000, 100000};
    struct gpuring_part parts[COUNT(sizes)];
    bool in_stage = _i % 2;

    create(.flags = GROW, .stages = in_stage);
    struct gpuring_consumer *stage = in_stage ? consumer(.role = GPURING_STAGE) : NULL;
    struct gpuring_frame *frame = reserve(producer());
    OK(try_consumer());
    parts[0] = add_bytes(frame, "0", sizes[0]);
    if (in_stage) {
        OK(gpuring_publish(frame, GPURING_NO_STREAM));
        frame = acquire(stage);
        parts[0].data = frame->data;
    }
    for (int i = 1; i < COUNT(sizes); i++)
        parts[i] = add_bytes(frame, text("%d", i), sizes[i]);
    for (int i = 0; i < COUNT(sizes); i++)
        KIT(kit_fill(kit(), stream(WRITING), parts[i].data, sizes[i], i));
    sizes[3] = 100; /* as a detector does, once it knows how many boxes it found */
    ck_assert_ptr_eq(add_bytes(frame, "3", sizes[3]).data, parts[3].data);
    gpuring_stream on = _i < 2 ? stream(WRITING) : GPURING_ALL_STREAMS;
    OK(in_stage ? gpuring_release(frame, on) : gpuring_publish(frame, on));

    frame = acquire(me.consumer);
    ck_assert_uint_eq(frame->generation, 2);
    for (int i = 0; i < COUNT(sizes); i++) {
        OK(gpuring_get_part(frame, i, &parts[i]));
        ck_assert_ptr_eq(parts[i].data, (char *)frame->data + parts[i].offset);
        check(
            &(struct gpuring_frame){.data = parts[i].data, .used = sizes[i], .source_time_ns = i});
    }
    ck_assert_uint_eq(wrong_bytes(), 0);
    OK(gpuring_release(frame, stream(READING)));
}

TEST(a_blank_frame_moves_whole, ANYWHERE)
{
    create(.flags = GROW);
    struct gpuring_frame *frame = reserve(producer());
    struct gpuring_part part = add_bytes(frame, "first", 50000);

    ck_assert_ptr_eq(part.data, frame->data);
    ck_assert_uint_ge(frame->capacity, 50000);
    OK(try_consumer());
    publish(frame);
    expect_size(me.consumer, 50000);
}

TEST(a_host_ring_grows_beneath_a_gpu_reader, NEEDS_CUDA)
{
    kit();
    create(.flags = GROW | GPURING_FOR_GPU, .memory = GPURING_MEMORY_HOST, .slots = 2);
    OK(try_consumer());
    OK(try_producer());
    for (uint64_t size = KIB; size < 500 * KIB; size *= 3) {
        send_size(me.producer, size);
        expect_size(me.consumer, size);
    }
}

TEST(a_producer_with_no_context_makes_and_grows_a_ring_and_can_start_cuda_later, NEEDS_CUDA)
{
    struct gpuring_frame *frame;

    create(.flags = GPURING_NO_CONTEXT | GPURING_GROW);
    OK(gpuring_reserve_size(producer(), 1 << 20, 0, &frame));
    ck_assert(!frame->data && newest_memory().gpu_ordinal == -1 && newest_memory().generation == 1);
    FAILS(gpuring_producer_start_cuda(me.producer), -EBUSY);
    OK(gpuring_cancel(frame, GPURING_NO_STREAM));

    OK(gpuring_producer_start_cuda(me.producer));
    ck_assert_int_ge(newest_memory().gpu_ordinal, 0);
    OK(try_consumer());
    send_frames(me.producer, 3);
    expect(me.consumer, 0, 3);
    leave(me.producer);
}
