/* Descriptors for poll and epoll. */
#include "harness/harness.h"

#include <fcntl.h>
#include <sys/epoll.h>

TEST_EACH(a_consumers_descriptor_is_readable_while_there_is_a_frame, ANYWHERE, 5)
{
    int fd;

    create(.stages = _i == GPURING_STAGE);
    fd = OK(
        gpuring_consumer_fd(consumer(.role = _i, .group = _i == GPURING_WORKER ? "group" : NULL)));
    ck_assert_int_eq(gpuring_consumer_fd(me.consumer), fd);
    ck_assert(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    OK(try_producer());
    for (int i = 0; i < 3; i++) {
        ck_assert(!readable(fd, MOMENT));
        send_frames(me.producer, 1);
        ck_assert(readable(fd, PATIENCE));
        ck_assert(readable(fd, 0));
        OK(try_acquire(me.consumer, 0));
        release(me.frame);
    }
}

TEST(it_stays_readable_until_the_last_frame_is_taken, ANYWHERE)
{
    int fd;

    create();
    OK(try_consumer());
    send_frames(producer(), 3);
    settle();
    fd = OK(gpuring_consumer_fd(me.consumer));
    for (int i = 0; i < 3; i++) {
        ck_assert(readable(fd, PATIENCE));
        expect(me.consumer, i, 1);
    }
    ck_assert(!readable(fd, MOMENT));
}

TEST(it_is_quiet_at_the_hold_limit, ANYWHERE)
{
    int fd;

    create();
    fd = OK(gpuring_consumer_fd(consumer(.max_holds = 1)));
    send_frames(producer(), 2);
    settle();
    acquire(me.consumer);
    ck_assert(!readable(fd, MOMENT));
    release(me.frame);
    ck_assert(readable(fd, PATIENCE));
}

TEST(it_is_readable_for_each_error_that_is_waiting, ANYWHERE)
{
    int fd;

    create();
    fd = OK(gpuring_consumer_fd(consumer()));
    leave(producer());
    ck_assert(readable(fd, PATIENCE));
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
    ck_assert(!readable(fd, MOMENT));

    kill_peer(producer_peer());
    ck_assert(readable(fd, PATIENCE));
    FAILS(try_acquire(me.consumer, 0), -EOWNERDEAD);
    ck_assert(!readable(fd, MOMENT));

    gpuring_consumer_interrupt(me.consumer, 1);
    ck_assert(readable(fd, PATIENCE));
    FAILS(try_acquire(me.consumer, 0), -ECANCELED);
    gpuring_consumer_interrupt(me.consumer, 0);
    FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
    ck_assert(!readable(fd, MOMENT));

    create(.slots = 2, .flags = GPURING_REPLACE);
    ck_assert(readable(fd, PATIENCE));
    FAILS(try_acquire(me.consumer, 0), -ESTALE);
}

TEST(a_producers_descriptor_is_readable_while_there_is_a_slot, ANYWHERE)
{
    struct peer *reader;
    int fd;

    create(.slots = 2);
    reader = consumer_peer();
    fd = OK(gpuring_producer_fd(producer()));
    ck_assert(readable(fd, PATIENCE));
    reserve(me.producer);
    ck_assert(!readable(fd, MOMENT));
    publish(me.frame);
    ck_assert(readable(fd, PATIENCE));
    send_frames(me.producer, 1);
    ck_assert(!readable(fd, MOMENT));

    in(reader, expect_n, 1);
    ck_assert(readable(fd, PATIENCE));
    OK(try_reserve(me.producer, 0));
    publish(me.frame);
    ck_assert(!readable(fd, MOMENT));
    kill_peer(reader);
    ck_assert(readable(fd, PATIENCE));
}

TEST(the_end_of_gpu_work_makes_descriptors_readable, NEEDS_CUDA)
{
    int reading, writing;

    create(.slots = 1);
    reading = OK(gpuring_consumer_fd(consumer()));
    writing = OK(gpuring_producer_fd(producer()));
    stall(WRITING);
    send_frames(me.producer, 1);
    ck_assert(!readable(reading, MOMENT));
    unstall(WRITING);
    ck_assert(readable(reading, PATIENCE));

    stall(READING);
    OK(try_acquire(me.consumer, 0));
    release(me.frame);
    ck_assert(!readable(writing, MOMENT));
    unstall(READING);
    ck_assert(readable(writing, PATIENCE));
    OK(try_reserve(me.producer, 0));
    publish(me.frame);
}

TEST_EACH(an_event_loop_misses_no_frame, ANYWHERE, 2)
{
    struct epoll_event event = {.events = _i ? EPOLLIN | EPOLLET : EPOLLIN};
    int loop = SYS(epoll_create1(EPOLL_CLOEXEC)), result = 0;
    long count = SCALED(2000, 100), next = 0;

    create(.slots = 2);
    SYS(epoll_ctl(loop, EPOLL_CTL_ADD, OK(gpuring_consumer_fd(consumer())), &event));
    start(producer_peer(), send_and_end, count);
    while (result != -EPIPE) {
        ck_assert_int_eq(TEMP_FAILURE_RETRY(epoll_wait(loop, &event, 1, PATIENCE / MS)), 1);
        do {
            result = try_acquire(me.consumer, 0);
            if (result == 0) {
                ck_assert_uint_eq(me.frame->sequence, next++);
                release(me.frame);
            }
        } while (result == 0 && _i);
    }
    ck_assert_int_eq(next, count);
    close(loop);
}
