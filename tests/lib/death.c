/* Members that exit, are killed, or are only stopped. */
#include "harness/harness.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static ACTION(exit_abruptly)
{
    _exit(EXIT_SUCCESS);
}

static ACTION(become_another_program)
{
    SYS(execlp("sleep", "sleep", "100", NULL));
}

enum { KILLED, EXITED, REPLACED_BY_EXEC, DEATHS };

TEST_EACH(published_frames_outlive_a_producer_that_crashes, ANYWHERE, DEATHS)
{
    struct peer *camera = in(spawn(), create_slots, 4);
    struct tally tally;

    attach();
    OK(try_consumer());
    in(in(in(camera, join_as_producer, 0), send_n, 3), settle_work, 0);
    in(camera, reserve_one, 0);
    if (_i == KILLED)
        SYS(kill(camera->pid, SIGKILL));
    else
        start(camera, _i == EXITED ? exit_abruptly : become_another_program, 0);

    tally = drain(me.consumer);
    ck_assert_int_eq(tally.ending, -EOWNERDEAD);
    ck_assert_uint_eq(tally.received, 3);
    FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
    send_frames(producer(), 4);
    expect(me.consumer, 3, 4);
    leave(me.producer);
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
    kill_all();
}

TEST(a_crash_ends_no_stream_that_has_another_producer, ANYWHERE)
{
    create();
    OK(try_consumer());
    OK(try_producer());
    kill_peer(producer_peer());
    EVENTUALLY(members() == 2);
    expect_nothing(me.consumer);
    send_and_end(1);
    ck_assert_int_eq(drain(me.consumer).ending, -EOWNERDEAD);
}

enum { RESERVED, PUBLISHED, CANCELLED, IN_A_STAGE, WAYS_TO_WRITE };

static ACTION(keep_writing)
{
    struct gpuring_frame *frame = n == IN_A_STAGE ? acquire(me.consumer) : reserve(me.producer);
    volatile uint64_t *passes;

    KIT(kit_words_new(kit(), 1, &passes));
    KIT(kit_keep_filling(kit(), stream(WRITING), frame->data, frame->used, 1, PATIENCE, passes));
    if (n == PUBLISHED)
        OK(gpuring_publish(frame, stream(WRITING)));
    else if (n == CANCELLED)
        OK(gpuring_cancel(frame, stream(WRITING)));
    EVENTUALLY(*passes > 0);
}

/* As on a real GPU, its kernels run on after its locks and sockets have gone. */
static ACTION(linger)
{
    SYS(setenv("TEST_DRIVER_LINGER_MS", "150", 1));
}

TEST_EACH(a_slot_is_not_reused_while_a_dead_kernel_writes_to_it, NEEDS_CUDA, WAYS_TO_WRITE)
{
    struct peer *victim = in(spawn(), linger, 0);
    struct gpuring_consumer *reader;

    create(.slots = 1, .stages = _i == IN_A_STAGE);
    reader = consumer();
    OK(try_producer());
    if (_i == IN_A_STAGE) {
        make_consumer(victim, SIZED(gpuring_consumer_options, .role = GPURING_STAGE));
        send_frames(me.producer, 1);
    } else {
        in(victim, join_as_producer, 0);
    }
    in(victim, keep_writing, _i);
    SYS(kill(victim->pid, SIGKILL));

    /* The reader must pass over the lost frame before its slot is free. */
    while (try_reserve(me.producer, MS / 10) != 0)
        FAILS(try_acquire(reader, 0), -ETIMEDOUT);
    publish(me.frame);
    if (_i == IN_A_STAGE)
        pass_on(acquire(consumer(.role = GPURING_STAGE)));
    acquire(reader);
    kill_peer(victim);
    ck_assert_uint_eq(me.frame->lost, _i == PUBLISHED || _i == IN_A_STAGE);
    release(me.frame);
}

/* As before Linux 5.3, or in a sandbox. */
static ACTION(do_without_pidfds)
{
    enum { PEER_PIDFD_OPTION = 77 };
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsockopt, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PEER_PIDFD_OPTION, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}));
}

static ACTION(take_over_the_slot)
{
    const char *path;

    ck_assert_int_lt(find_descriptor(getpid(), "pidfd", &path), 0);
    OK(try_consumer());
    OK(try_producer());
    SYS(kill(n, SIGKILL));
    send_frames(me.producer, 1);
    acquire(me.consumer);
    nap(MOMENT);
    release_it(0);
}

TEST(without_pidfds_a_grace_outlasts_a_dead_kernel, NEEDS_CUDA)
{
    struct peer *survivor = in(in(spawn(), do_without_pidfds, 0), create_slots, 1);
    struct peer *victim = in(in(spawn(), do_without_pidfds, 0), linger, 0);

    in(in(victim, join_as_producer, 0), keep_writing, RESERVED);
    in(survivor, take_over_the_slot, victim->pid);
    kill_peer(victim);
}

static ACTION(start_cuda)
{
    stream(WRITING);
}

/* The real driver stops a dead process's kernels only when no child has its descriptors. */
TEST_EACH(a_forked_child_does_not_keep_a_dead_kernel_writing, NEEDS_CUDA, 2)
{
    struct peer *victim = in(spawn(), start_cuda, 0);
    bool before_attaching = _i;

    create(.slots = 1);
    if (before_attaching)
        in(victim, fork_a_sleeper, 0);
    in(victim, join_as_producer, 0);
    if (!before_attaching)
        in(victim, fork_a_sleeper, 0);
    kill_peer(in(victim, keep_writing, PUBLISHED));

    publish(reserve(producer()));
    acquire(consumer(.flags = GPURING_START_NEWEST));
    nap(MOMENT);
    release(me.frame);
    settle();
    board->word[0] = 1;
    EVENTUALLY(board->word[1]);
}

TEST(every_kind_of_reader_passes_over_a_frame_that_a_crash_left_unfinished, NEEDS_CUDA)
{
    struct gpuring_consumer *readers[4];
    struct peer *camera;

    create();
    for (int i = 0; i < COUNT(readers); i++)
        readers[i] = consumer(.role = i, .group = i == GPURING_WORKER ? "group" : NULL);
    camera = in(in(producer_peer(), send_n, 1), settle_work, 0);
    kill_peer(in(camera, keep_writing, PUBLISHED));
    for (int i = 0; i < COUNT(readers); i++) {
        struct tally tally = drain(readers[i]);

        ck_assert_int_eq(tally.ending, -EOWNERDEAD);
        ck_assert_uint_eq(tally.received, 1);
        ck_assert_uint_eq(consumer_info(readers[i]).lost, 1);
    }
}

static ACTION(join_and_read_forever)
{
    attach(.flags = SCALED(0, GPURING_NO_CUDA));
    for (;;) {
        OK(try_consumer(.role = n, .group = n == GPURING_WORKER ? "group" : NULL));
        for (int i = 0; i < 3; i++) {
            OK(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame));
            OK(gpuring_release(me.frame, NULL));
        }
        leave(me.consumer);
    }
}

TEST(a_producer_goes_on_while_500_consumers_are_killed, ANYWHERE)
{
    int descriptors, slots = 8;
    uint64_t seed = 7;

    create(.slots = slots, .slot_size = 64);
    OK(try_producer());
    kit();
    descriptors = open_descriptors();
    for (int round = 0; round < SCALED(500, 100); round++) {
        struct peer *victim = in(spawn(), leave_ring, 0);
        uint64_t until = kit_now_ns() + random_below(&seed, 4 * MS);

        start(victim, join_and_read_forever, random_below(&seed, 4));
        do
            send_frames(me.producer, 1);
        while (kit_now_ns() < until);
        kill_peer(victim);
        EVENTUALLY(ring_status().consumers == 0);
    }
    EVENTUALLY(members() == 1);
    EVENTUALLY(open_descriptors() <= descriptors + LATE_DESCRIPTORS);
    OK(try_consumer());
    send_frames(me.producer, slots);
    leave_all();
    ck_assert_int_eq(files_left(), 0);
}

TEST(the_ring_rests_with_a_process_that_never_loaded_cuda, ANYWHERE)
{
    struct peer *creator = in(spawn(), create_slots, 1);

    in(spawn(), attach_only, GPURING_NO_CUDA);
    kill_peer(in(in(in(creator, join_as_producer, 0), send_n, 1), settle_work, 0));
    attach();
    expect(consumer(.flags = GPURING_START_NEWEST), 0, 1);
}

TEST(one_survivor_is_enough_to_clear_up, ANYWHERE)
{
    struct peer *victim = in(in(spawn(), create_slots, 1), join_as_producer, 0);
    struct peer *stopped = in(spawn(), attach_only, GPURING_NO_CUDA);

    stop_peer(stopped);
    attach();
    kill_peer(in(victim, reserve_one, 0));
    send_frames(producer(), 2);
    reserve(me.producer);
    continue_peer(stopped);
    in(stopped, attach_only, GPURING_NO_CUDA); /* by when it has seen the death */
    ck_assert_uint_eq(slot_info(0).state, GPURING_SLOT_WRITING);
    publish(me.frame);
}

TEST(a_stopped_member_is_never_taken_for_dead, ANYWHERE)
{
    struct peer *camera = in(in(spawn(), create_slots, 4), join_as_producer, 0);
    struct peer *reader = consumer_peer();

    attach();
    in(in(in(camera, send_n, 1), settle_work, 0), reserve_one, 0);
    stop_peer(in(reader, hold_n, 1));
    stop_peer(camera);
    remove_contents(ring_directory()); /* so that even their sockets are gone */
    nap(2500 * MS);                    /* longer than any grace */

    attach();
    ck_assert_int_eq(members(), 2);
    OK(try_consumer());
    send_frames(producer(), 2);
    expect(me.consumer, 1, 2);
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    continue_peer(camera);
    continue_peer(reader);
    in(camera, publish_it, 0);
    in(in(reader, release_it, 0), expect_n, 3);
    expect(me.consumer, 3, 1);
}
