/* Readers that follow a name from one ring to the next, and account for every frame. */
#include "harness/harness.h"

#include <pthread.h>

#define FOLLOW GPURING_FOLLOW

/* The old producer leaves last, as a program's does, so its readers see no ending. */
static ACTION(grow)
{
    struct gpuring *old_ring = me.ring;
    struct gpuring_producer *old = me.producer;

    create(.slot_size = ring_memory().slot_size + FRAME_SIZE, .slots = n,
           .flags = GPURING_REPLACE | GPURING_INHERIT);
    ck_assert_uint_eq(ring_status().origin, GPURING_REPLACED_ANOTHER);
    OK(try_producer());
    leave(old);
    leave(old_ring);
}

static uint64_t slot_size_of(struct gpuring_consumer *consumer)
{
    struct gpuring_memory memory = SIZED(gpuring_memory);
    struct gpuring *ring;

    OK(gpuring_consumer_ring(consumer, &ring));
    OK(gpuring_get_memory(ring, &memory));
    gpuring_close(ring);
    return memory.slot_size;
}

TEST_EACH(a_busy_follower_gets_every_frame_of_rings_that_came_and_went, ANYWHERE, 3)
{
    uint32_t role = (uint32_t[]){GPURING_LOSSLESS, GPURING_LOSSY, GPURING_WORKER}[_i];
    struct peer *camera = in(in(hire(), create_slots, 8), join_as_producer, 0);

    attach();
    OK(try_consumer(.role = role, .flags = FOLLOW, .group = role == GPURING_WORKER ? "g" : NULL));
    leave(me.ring);
    in(in(in(camera, send_n, 3), grow, 0), send_n, 4);
    in(in(in(camera, grow, 0), send_n, 5), leave_ring, 0);

    expect(me.consumer, 0, 3);
    ck_assert_uint_eq(slot_size_of(me.consumer), FRAME_SIZE);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE, "moved");
    ck_assert_uint_eq(slot_size_of(me.consumer), 2 * FRAME_SIZE);
    expect(me.consumer, 0, 4);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    expect(me.consumer, 0, 5);
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 12);
    ck_assert_uint_eq(consumer_info(me.consumer).skipped, 0);
}

static ACTION(account_for)
{
    uint64_t received = 0, skipped = 0;
    int result;

    while ((result = try_acquire(me.consumer, PATIENCE)) != -EPIPE) {
        if (result == -ESTALE)
            continue;
        OK(result);
        received++;
        skipped += me.frame->skipped;
        release(me.frame);
    }
    settle();
    ck_assert_uint_gt(skipped, 0);
    ck_assert_uint_eq(received + skipped, n);
    ck_assert_uint_eq(consumer_info(me.consumer).received, received);
    ck_assert_uint_eq(consumer_info(me.consumer).skipped, skipped);
}

TEST_EACH(a_stopped_follower_counts_what_it_missed_even_of_a_ring_that_it_never_saw, ANYWHERE, 2)
{
    struct peer *reader;

    create(.slots = 6);
    OK(try_producer());
    reader = consumer_peer(.role = _i ? GPURING_LOSSY : GPURING_LOSSLESS, .flags = FOLLOW);
    send_frames(me.producer, 2);
    stop_peer(reader);
    grow(0);
    send_frames(me.producer, 20);
    grow(0);
    send_frames(me.producer, 100);
    leave(me.producer);
    continue_peer(reader);
    in(reader, account_for, 122);
}

TEST_EACH(a_frame_that_is_published_to_an_old_ring_after_the_move_counts_as_skipped, ANYWHERE, 2)
{
    struct gpuring_frame *late;
    struct gpuring_producer *slow;

    create();
    OK(try_consumer(.flags = FOLLOW));
    late = reserve(slow = producer());
    for (int moves = 0; moves <= _i; moves++) {
        create(.slots = 3 + moves, .flags = GPURING_REPLACE);
        FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    }
    publish(late);
    leave(slow);
    send_frames(producer(), 1);
    ck_assert_uint_eq(acquire(me.consumer)->skipped, 1);
    release(me.frame);
}

TEST(a_late_frame_hides_none_of_a_ring_that_was_never_seen, ANYWHERE)
{
    struct gpuring_frame *late;
    struct peer *reader;

    create(.slots = 6);
    late = reserve(producer());
    reader = consumer_peer(.flags = FOLLOW);
    stop_peer(reader);
    grow(0);
    publish(late);
    send_frames(me.producer, 3);
    grow(0);
    send_frames(me.producer, 1);
    leave(me.producer);
    continue_peer(reader);
    in(reader, account_for, 5);
}

TEST(a_following_worker_counts_the_frames_from_before_a_fresh_fellow, ANYWHERE)
{
    struct peer *worker;

    create();
    OK(try_producer());
    worker = consumer_peer(.role = GPURING_WORKER, .group = "g", .flags = FOLLOW);
    stop_peer(worker);
    grow(0);
    send_frames(me.producer, 3);
    OK(try_consumer(.role = GPURING_WORKER, .group = "g"));
    send_frames(me.producer, 2);
    leave(me.producer);
    continue_peer(worker);
    in(worker, account_for, 5);
}

TEST(the_count_of_producers_goes_on_across_the_move, ANYWHERE)
{
    create();
    FAILS(try_consumer(.flags = FOLLOW | GPURING_EARLY), -EINVAL, "verified");
    OK(try_consumer(.flags = FOLLOW, .producers = 3));
    leave(producer());
    OK(try_producer());
    grow(0); /* the second producer moves, and counts once */
    leave(me.producer);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    expect_nothing(me.consumer);
    leave(producer());
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(the_descriptor_a_held_frame_and_an_interrupt_outlast_the_move, ANYWHERE)
{
    struct gpuring_frame *held;
    int fd;

    create();
    fd = OK(gpuring_consumer_fd(consumer(.flags = FOLLOW)));
    send_frames(producer(), 1);
    held = acquire(me.consumer);
    ck_assert(!readable(fd, MOMENT));
    grow(0);
    ck_assert(readable(fd, PATIENCE));
    FAILS(try_acquire(me.consumer, 0), -ESTALE);
    ck_assert_int_eq(gpuring_consumer_fd(me.consumer), fd);
    ck_assert(!readable(fd, MOMENT));
    release(held);

    send_frames(me.producer, 1);
    ck_assert(readable(fd, PATIENCE));
    gpuring_consumer_interrupt(me.consumer, 1);
    FAILS(try_acquire(me.consumer, PATIENCE), -ECANCELED);
    gpuring_consumer_interrupt(me.consumer, 0);
    expect(me.consumer, 0, 1);
}

TEST(a_follower_moves_between_kinds_of_memory, NEEDS_CUDA)
{
    create(.memory = GPURING_MEMORY_HOST);
    OK(try_consumer(.flags = FOLLOW));
    create(.flags = GPURING_REPLACE);
    OK(gpuring_producer_wait_consumers(producer(), 1, PATIENCE));
    send_frames(me.producer, 2);
    FAILS(gpuring_acquire(me.consumer, GPURING_NO_STREAM, PATIENCE, &me.frame), -ESTALE);
    expect(me.consumer, 0, 2);
}

TEST(a_follower_that_cannot_join_is_told_why_once_and_follows_the_next_ring, ANYWHERE)
{
    create();
    int fd = OK(gpuring_consumer_fd(consumer(.role = GPURING_LOSSY, .flags = FOLLOW)));

    create(.slots = 2, .flags = GPURING_REPLACE);
    FAILS(try_acquire(me.consumer, PATIENCE), -ENOSPC, "cannot follow", "too few slots");
    send_frames(producer(), 3);
    ck_assert(!readable(fd, MOMENT));
    FAILS(try_acquire(me.consumer, MOMENT), -ETIMEDOUT);
    grow(8);
    send_frames(me.producer, 1);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    ck_assert_uint_eq(acquire(me.consumer)->skipped, 3);
    release(me.frame);
}

static ACTION(expect_stale)
{
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
}

TEST_EACH(a_replacement_that_came_and_went_unseen_is_a_failure, ANYWHERE, 3)
{
    create();
    OK(try_producer());
    struct peer *reader = consumer_peer(.flags = FOLLOW);

    stop_peer(reader);
    grow(0);
    send_frames(me.producer, 2);
    if (_i == 2) { /* it can be counted, but its producer failed */
        gpuring_producer_fail(me.producer);
        leave(me.producer);
        create(.slots = 3, .flags = GPURING_REPLACE);
    } else {
        leave_all();
    }
    if (_i == 1)
        create();
    continue_peer(reader);
    in(reader, expect_ending, -EOWNERDEAD);
    if (!_i)
        create();
    in(reader, expect_stale, 0);
    send_frames(producer(), 1);
    in(reader, expect_n, 1);
}

TEST_EACH(moving_does_not_wait_for_work_on_the_old_ring, NEEDS_TEST_DRIVER, 2)
{
    struct peer *camera = in(in(hire(), create_slots, 8), join_as_producer, 0);

    attach();
    OK(try_consumer(.flags = FOLLOW));
    leave(me.ring);
    in(camera, send_n, 1);
    struct gpuring_frame *frame = acquire(me.consumer);
    stall(READING);
    if (!_i)
        release(frame);
    in(camera, grow, 0);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
    if (_i)
        release(frame);
    unstall(READING);
}

static void *see_counts_only_rise(void *consumer)
{
    for (uint64_t before = 0; !board->word[0];) {
        uint64_t received = consumer_info(consumer).received;
        if (received < before)
            board->word[1]++;
        before = received;
    }
    return NULL;
}

TEST(counts_never_step_back_during_a_move, ANYWHERE)
{
    pthread_t thread;

    create();
    OK(try_producer());
    SYS(-pthread_create(&thread, NULL, see_counts_only_rise, consumer(.flags = FOLLOW)));
    for (int move = 0; move < SCALED(20, 5); move++) {
        send_frames(me.producer, 1);
        release(acquire(me.consumer));
        settle();
        grow(0);
        FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    }
    board->word[0] = 1;
    pthread_join(thread, NULL);
    ck_assert_int_eq(board->word[1], 0);
}

TEST(freeing_a_follower_leaves_the_rings_that_it_had_yet_to_reach, ANYWHERE)
{
    create();
    OK(try_consumer(.flags = FOLLOW));
    OK(try_producer());
    grow(0);
    grow(0);
    EVENTUALLY(ring_status().consumers == 1);
    leave(me.consumer);
    ck_assert_int_eq(members(), 1);
}

static ACTION(follow_with_no_context_of_its_own)
{
    char bytes[FRAME_SIZE];

    attach();
    OK(try_consumer(.flags = FOLLOW));
    leave(me.ring);
    board->word[0] = 1;
    FAILS(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame), -ESTALE);
    OK(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame));
    OK(gpuring_copy_out(me.frame, bytes, sizeof bytes, NULL, GPURING_NO_STREAM));
    OK(gpuring_release(me.frame, NULL));
}

TEST(the_context_outlives_the_ring_that_first_retained_it, NEEDS_CUDA)
{
    struct peer *reader;

    create();
    OK(try_producer());
    reader = start(spawn(), follow_with_no_context_of_its_own, 0);
    EVENTUALLY(board->word[0]);
    grow(0);
    OK(gpuring_reserve(me.producer, 0, &me.frame));
    me.frame->used = FRAME_SIZE;
    publish(me.frame);
    finish(reader);
}
