/* One process whose threads share handles. These are the tests for ThreadSanitizer. */
#include "harness/harness.h"

#include <fcntl.h>
#include <pthread.h>

#define FRAMES SCALED(2000, 200)

static pthread_t begin(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, run, argument), 0);
    return thread;
}

static void end(pthread_t thread)
{
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
}

/* A pipe carries frames from the thread that gets them to those that finish them. */
struct relay {
    int pipe[2];
    bool producing;
    pthread_t finishers[2];
};

static void *finish_frames(void *argument)
{
    struct relay *relay = argument;
    struct gpuring_frame *frame;

    while (read(relay->pipe[0], &frame, sizeof(void *)) > 0) {
        if (relay->producing) {
            frame->source_time_ns = (int64_t)kit_now_ns();
            KIT(kit_fill(kit(), stream(WRITING), frame->data, frame->used, frame->source_time_ns));
            OK(gpuring_publish(frame, stream(WRITING)));
        } else {
            release(frame);
        }
    }
    return NULL;
}

static void open_relay(struct relay *relay, bool producing)
{
    relay->producing = producing;
    SYS(pipe2(relay->pipe, O_CLOEXEC));
    for (int i = 0; i < COUNT(relay->finishers); i++)
        relay->finishers[i] = begin(finish_frames, relay);
}

static void close_relay(struct relay *relay)
{
    close(relay->pipe[1]);
    for (int i = 0; i < COUNT(relay->finishers); i++)
        end(relay->finishers[i]);
    close(relay->pipe[0]);
}

static bool use_descriptors;

/* At the hold limit, only a descriptor can wait for another thread to finish a frame. */
static bool try_again(int result, int fd)
{
    if (result != -ENOBUFS && !(result == -ETIMEDOUT && use_descriptors))
        return false;
    if (use_descriptors)
        ck_assert(readable(fd, PATIENCE));
    else
        nap(MS / 100);
    return true;
}

static void *produce(void *ring)
{
    struct gpuring_producer *writer;
    struct gpuring_frame *frame;
    struct relay relay;
    int fd, result;

    OK(gpuring_producer_new(ring, &SIZED(gpuring_producer_options, .max_holds = 3), &writer));
    fd = use_descriptors ? OK(gpuring_producer_fd(writer)) : -1;
    open_relay(&relay, true);
    for (int i = 0; i < FRAMES; i++) {
        while (try_again(result = gpuring_reserve(writer, fd < 0 ? PATIENCE : 0, &frame), fd))
            ;
        OK(result);
        SYS(write(relay.pipe[1], &frame, sizeof(void *)));
    }
    gpuring_producer_free(writer); /* while frames are still out */
    close_relay(&relay);
    return NULL;
}

static void *consume(void *reader)
{
    int fd = use_descriptors ? OK(gpuring_consumer_fd(reader)) : -1, result;
    struct gpuring_frame *frame;
    struct relay relay;
    uint64_t next = 0;

    open_relay(&relay, false);
    while (next < (uint64_t)FRAMES) {
        result = gpuring_acquire(reader, stream(READING), fd < 0 ? PATIENCE : 0, &frame);
        if (try_again(result, fd))
            continue;
        OK(result);
        ck_assert_uint_eq(frame->sequence, next + frame->skipped);
        next = frame->sequence + 1;
        SYS(write(relay.pipe[1], &frame, sizeof(void *)));
    }
    gpuring_consumer_free(reader);
    close_relay(&relay);
    return NULL;
}

TEST_EACH(frames_are_finished_by_other_threads, ANYWHERE, 2)
{
    pthread_t threads[4];

    use_descriptors = _i;
    kit();
    create(.slots = 12, .slot_size = 256);
    for (uint32_t role = 0; role <= GPURING_LATEST; role++) {
        struct gpuring_consumer *reader;

        OK(gpuring_consumer_new(
            me.ring, &SIZED(gpuring_consumer_options, .role = role, .max_holds = 3), &reader));
        threads[role] = begin(consume, reader);
    }
    threads[3] = begin(produce, me.ring);
    for (int i = 0; i < COUNT(threads); i++)
        end(threads[i]);
    ck_assert_int_eq(members(), 0);
}

static void *interrupt_soon(void *reader)
{
    static uint64_t seed = 8;

    nap(random_below(&seed, 100000));
    gpuring_consumer_interrupt(reader, 1);
    return NULL;
}

TEST(another_thread_interrupts_a_wait_at_any_moment, ANYWHERE)
{
    create();
    OK(gpuring_consumer_fd(consumer()));
    for (int i = 0; i < 1000; i++) {
        pthread_t thread = begin(interrupt_soon, me.consumer);

        FAILS(try_acquire(me.consumer, GPURING_FOREVER), -ECANCELED);
        end(thread);
        gpuring_consumer_interrupt(me.consumer, 0);
    }
}

static void *come_and_go(void *shared)
{
    for (int i = 0; i < SCALED(100, 10); i++) {
        struct gpuring_producer *writer;
        struct gpuring_frame *frame;
        struct gpuring *own;
        void *buffer;

        OK(gpuring_open(RING, NULL, PATIENCE, &own));
        OK(gpuring_producer_new(i % 2 ? own : shared, NULL, &writer));
        OK(gpuring_buffer_new(shared, GPURING_MEMORY_HOST, 100, &buffer));
        gpuring_close(own);
        OK(gpuring_reserve(writer, PATIENCE, &frame));
        OK(gpuring_publish(frame, NULL));
        OK(gpuring_get_memory(shared, &SIZED(gpuring_memory)));
        OK(gpuring_get_status(shared, &SIZED(gpuring_status)));
        gpuring_buffer_free(shared, buffer);
        gpuring_producer_free(writer);
    }
    return NULL;
}

TEST(threads_join_and_leave_through_one_handle, ANYWHERE)
{
    pthread_t threads[4];

    create();
    for (int i = 0; i < COUNT(threads); i++)
        threads[i] = begin(come_and_go, me.ring);
    for (int i = 0; i < COUNT(threads); i++)
        end(threads[i]);
    ck_assert_uint_eq(ring_status().published, COUNT(threads) * SCALED(100, 10));
    ck_assert_int_eq(members(), 0);
}

static void *fail_differently(void *unused)
{
    FAILS(gpuring_format_from_name("theirs"), -EINVAL, "theirs");
    return unused;
}

TEST(each_thread_has_its_own_message, ANYWHERE)
{
    int result = gpuring_format_from_name("ours");

    end(begin(fail_differently, NULL));
    FAILS(result, -EINVAL, "ours");
}
