/* Producers that fail, and readers that expect several. */
#include "harness/harness.h"

TEST(a_failed_ending_looks_like_a_crash_and_keeps_every_frame, ANYWHERE)
{
    struct gpuring_frame *last;

    create();
    OK(try_consumer());
    send_frames(producer(), 2);
    last = reserve(me.producer);
    gpuring_producer_fail(me.producer);
    gpuring_producer_fail(NULL);
    leave(me.producer);
    publish(last);
    expect(me.consumer, 0, 3);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);

    send_frames(producer(), 1);
    leave(me.producer);
    expect(me.consumer, 3, 1);
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(the_stream_ends_only_after_the_expected_producers_each_time, ANYWHERE)
{
    create();
    leave(producer()); /* this stream ended before the reader came */
    OK(try_producer());
    OK(try_consumer(.producers = 2));
    for (int round = 0; round < 2; round++) {
        send_frames(round ? producer() : me.producer, 2);
        leave(me.producer);
        expect(me.consumer, 3 * round, 2);
        expect_nothing(me.consumer);
        send_frames(producer(), 1);
        leave(me.producer);
        expect(me.consumer, 3 * round + 2, 1);
        FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    }
    FAILS(try_consumer(.producers = 63), -EINVAL, "62");
}

TEST(each_crash_is_told_once_while_others_go_on, ANYWHERE)
{
    struct gpuring_consumer *plain;
    struct peer *victim;

    create();
    plain = consumer();
    OK(try_consumer(.producers = 3));
    in(hire(), attach_only, GPURING_NO_CUDA); /* a second survivor */
    OK(try_producer());
    victim = in(in(producer_peer(), send_n, 2), settle_work, 0);
    kill_peer(victim);
    expect(me.consumer, 0, 2);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    send_frames(me.producer, 1);
    expect(me.consumer, 2, 1);
    expect_nothing(me.consumer);

    leave(me.producer);
    gpuring_producer_fail(producer());
    leave(me.producer);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    expect(plain, 0, 3);
    FAILS(try_acquire(plain, PATIENCE), -EOWNERDEAD);
}

TEST(others_can_read_what_a_producer_says_of_its_source, ANYWHERE)
{
    struct gpuring_source_info seen = SIZED(gpuring_source_info);
    struct gpuring_source_info said =
        SIZED(gpuring_source_info, .state = GPURING_SOURCE_RETRYING, .decoder = GPURING_DECODER_GPU,
              .width = 1920, .height = 1080, .reconnections = 3, .rate = 29.97);
    uint32_t id;

    create();
    id = producer_info(producer()).id;
    FAILS(gpuring_get_source(me.ring, id, &seen), -ENOENT);
    OK(gpuring_producer_set_source(me.producer, &said));
    attach(.flags = GPURING_NO_CUDA);
    OK(gpuring_get_source(me.ring, id, &seen));
    ck_assert_mem_eq(&seen, &said, sizeof seen);
    said.rate = -1;
    FAILS(gpuring_producer_set_source(me.producer, &said), -EINVAL, "rate");

    leave(me.producer);
    ck_assert_uint_eq(producer_info(producer()).id, id);
    FAILS(gpuring_get_source(me.ring, id, &seen), -ENOENT);
    FAILS(gpuring_get_source(me.ring, UINT32_MAX, &seen), -ENOENT);
}
