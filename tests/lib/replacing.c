/* Choosing a ring's memory, inheriting its settings, and taking its name safely. */
#include "harness/harness.h"

#include <sys/mman.h>

#define REPLACE GPURING_REPLACE

TEST(what_is_left_unsaid_is_inherited_only_on_request, ANYWHERE)
{
    create(.slots = 5, .stages = 2, .metadata_size = 4096, .unix_group = text("%u", getegid()));
    ck_assert_uint_eq(ring_status().origin, GPURING_CREATED);
    FAILS(try_create(), -EEXIST);
    create(.flags = GPURING_INHERIT);
    ck_assert_uint_eq(ring_status().origin, GPURING_JOINED);

    create(.slot_size = 2 * FRAME_SIZE, .flags = REPLACE | GPURING_INHERIT);
    ck_assert_uint_eq(ring_status().origin, GPURING_REPLACED_ANOTHER);
    ck_assert_uint_eq(ring_memory().slots, 5);
    ck_assert_uint_eq(ring_memory().metadata_size, 4096);
    ck_assert_ptr_null(ring_memory().writable_base);
    ck_assert_uint_eq(ring_status().stages, 2);
    ck_assert_uint_eq(ring_status().unix_group, getegid());

    create(.flags = REPLACE);
    ck_assert_uint_eq(ring_memory().slots, 10);
    ck_assert_uint_eq(ring_memory().metadata_size, 256);
    ck_assert_uint_eq(ring_status().unix_group, UINT32_MAX);
}

TEST(automatic_memory_is_an_existing_rings_kind, ANYWHERE)
{
    create(.memory = GPURING_MEMORY_HOST);
    create(.flags = GPURING_AUTO_MEMORY | GPURING_PAD_SLOTS);
    ck_assert_uint_eq(ring_status().origin, GPURING_JOINED);
    create(.slots = 3, .flags = GPURING_AUTO_MEMORY | GPURING_PAD_SLOTS | REPLACE);
    ck_assert_uint_eq(ring_memory().kind, GPURING_MEMORY_HOST);
    ck_assert_uint_eq(ring_memory().slot_size, FRAME_SIZE);
}

TEST(automatic_memory_takes_a_usable_gpu_and_never_hides_a_ring_that_is_too_large, NEEDS_CUDA)
{
    FAILS(try_create(.slot_size = 1ULL << 40, .flags = GPURING_AUTO_MEMORY), -ENOMEM, "GPU memory");
    create(.memory = GPURING_MEMORY_HOST, .flags = GPURING_AUTO_MEMORY | GPURING_PAD_SLOTS);
    ck_assert_uint_eq(ring_memory().kind, GPURING_MEMORY_DEVICE);
    ck_assert_uint_eq(ring_memory().slot_size, GPURING_SMALLEST_UPLOAD);
}

TEST(automatic_memory_says_why_it_fell_back, NEEDS_TEST_DRIVER)
{
    SYS(setenv("TEST_DRIVER_NO_STREAM_OPS", "1", 1));
    create(.flags = GPURING_AUTO_MEMORY);
    ck_assert_ptr_nonnull(strstr(gpuring_error(), "no stream memory operations"));
    ck_assert_uint_eq(ring_memory().kind, GPURING_MEMORY_HOST);
    leave_all();
    create(.flags = GPURING_AUTO_MEMORY | GPURING_SYNC_STREAMS);
    ck_assert_uint_eq(ring_memory().kind, GPURING_MEMORY_DEVICE);
}

static ACTION(fail_to_map_a_replacement)
{
    limit_new_mappings(n << 20);
    FAILS(try_create(.memory = GPURING_MEMORY_HOST, .slots = 1, .slot_size = 64 << 20,
                     .flags = REPLACE),
          -ENOMEM, "cannot map the slots");
}

/* There is room for no mapping of the slots, or for the readers' and not the producer's. */
TEST_EACH(a_replacement_that_cannot_be_mapped_leaves_the_old_ring, NEEDS_NO_SANITIZER, 2)
{
    create();
    in(spawn(), fail_to_map_a_replacement, _i ? 100 : 40);
    ck_assert_uint_eq(ring_status().replaced, 0);
    attach();
}

TEST(a_replacement_survives_any_driver_call_failing, NEEDS_TEST_DRIVER)
{
    struct gpuring *old;
    int result = -1;

    create();
    old = me.ring;
    for (int call = 1; result; call++) {
        HOOK(test_driver_fail)(text("%d", call));
        result = try_create(.slots = 3, .flags = REPLACE);
        HOOK(test_driver_fail)(NULL);
        me.ring = old;
        ck_assert_uint_eq(ring_status().replaced, result == 0);
    }
}

TEST(frames_behind_a_stage_arrive_before_the_replacement_is_told, ANYWHERE)
{
    struct gpuring_consumer *stage, *reader;

    create(.stages = 1);
    stage = consumer(.role = GPURING_STAGE);
    reader = consumer();
    send_frames(producer(), 8);
    settle();
    create(.slots = 3, .flags = REPLACE);
    FAILS(try_acquire(reader, MOMENT), -ETIMEDOUT, "stage member");
    for (int i = 0; i < 6; i++)
        pass_on(acquire(stage));
    expect(reader, 0, 6);

    /* No other stage can come, so the rest are counted and not waited for. */
    leave(stage);
    FAILS(try_acquire(reader, PATIENCE), -ESTALE);
    ck_assert_uint_eq(consumer_info(reader).received, 6);
    ck_assert_uint_eq(consumer_info(reader).skipped, 2);
}

static ACTION(attach_again_and_again)
{
    for (uint32_t i = 0; i < 300; i++) {
        if (n)
            create(.memory = GPURING_MEMORY_HOST, .slots = 2 + i % 7, .flags = REPLACE,
                   .timeout_ns = PATIENCE);
        else if (try_open(GPURING_FOREVER, .interrupt = (const int *)&board->word[0]) != -ECANCELED)
            ck_assert_msg(me.ring, "%s", gpuring_error());
        leave_all();
    }
}

TEST(opening_and_creating_ride_out_a_storm_of_replacements, NEEDS_QUICK_STARTS)
{
    struct peer *peers[6];

    for (int i = 0; i < COUNT(peers); i++)
        peers[i] = start(spawn(), attach_again_and_again, i < 3);
    for (int i = 0; i < COUNT(peers); i++) {
        board->word[0] = i >= 3;
        finish(peers[i]);
    }
}
