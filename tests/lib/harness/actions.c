/* What most tests ask of their peers. */
#include "harness.h"

struct peer *make_consumer(struct peer *peer, struct gpuring_consumer_options options)
{
    board->options = options;
    snprintf(board->group, sizeof(board->group), "%s", options.group ? options.group : "");
    return in(peer, join_as_consumer, 0);
}

ACTION(create_slots)
{
    create(.slots = n);
}

ACTION(create_host_ring)
{
    create(.memory = GPURING_MEMORY_HOST, .unix_group = n ? text("%ld", n) : NULL);
}

ACTION(attach_only)
{
    attach(.flags = n);
}

/* A member is ready to launch kernels by the time that it joins. */
static void prepare(void)
{
    kit();
    if (!me.ring)
        attach();
}

ACTION(join_as_producer)
{
    prepare();
    OK(try_producer(.max_holds = n));
}

ACTION(join_as_consumer)
{
    struct gpuring_consumer_options options = board->options;

    options.struct_size = sizeof(options);
    options.group = options.group ? board->group : NULL;
    prepare();
    OK(new_consumer(options));
}

ACTION(send_n)
{
    send_frames(me.producer, n);
}

ACTION(send_and_end)
{
    send_frames(me.producer, n);
    leave(me.producer);
}

ACTION(send_forever)
{
    for (;;)
        send_frames(me.producer, 1);
}

ACTION(reserve_one)
{
    reserve(me.producer);
}

ACTION(publish_it)
{
    publish(me.frame);
}

ACTION(expect_n)
{
    expect(me.consumer, consumer_info(me.consumer).next, n);
}

ACTION(expect_ending)
{
    FAILS(try_acquire(me.consumer, PATIENCE), (int)n);
}

ACTION(hold_n)
{
    while (n-- > 0)
        acquire(me.consumer);
}

ACTION(release_it)
{
    release(me.frame);
    ck_assert_uint_eq(wrong_bytes(), 0);
}

ACTION(drain_all)
{
    struct tally tally = drain(me.consumer);

    if (n)
        ck_assert_uint_eq(tally.received, n);
}

ACTION(stall_stream)
{
    stall(n);
}

ACTION(unstall_stream)
{
    unstall(n);
}

ACTION(settle_work)
{
    settle();
}

ACTION(leave_the_ruins)
{
    leave_all();
    _exit(EXIT_SUCCESS);
}

ACTION(leave_ring)
{
    leave_all();
}

ACTION(fork_a_sleeper)
{
    if (SYS(fork()) == 0) {
        for (uint64_t since = kit_now_ns(); !board->word[0] && kit_now_ns() - since < 2 * PATIENCE;)
            nap(MS);
        board->word[1] = 1;
        _exit(EXIT_SUCCESS);
    }
}

ACTION(await_generations)
{
    EVENTUALLY(count_descriptors(backend == ON_HOST ? "gpuring-slots" : "test-gpu-memory") == n);
    /* Each is mapped to be read, and perhaps to be written. */
    if (backend == ON_TEST_DRIVER)
        EVENTUALLY(HOOK(test_driver_count)(TEST_DRIVER_ALLOCATIONS, 0) <= 2 * n);
}
