/* Members that share only a directory and the GPU, and a /dev/shm that is small. */
#include "harness/harness.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/syscall.h>

static ACTION(confirm_containment)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct capabilities[2] = {0};

    ck_assert_int_eq(getpid(), 1);
    SYS(syscall(SYS_capget, &header, capabilities));
    ck_assert_uint_eq(capabilities[0].permitted | capabilities[1].permitted, 0);
}

static struct peer *container(void)
{
    return in(spawn_contained(false), confirm_containment, 0);
}

static ACTION(expect_members)
{
    EVENTUALLY(members() == n);
}

TEST(members_that_are_each_pid_1_stream_and_die_alone, NEEDS_NAMESPACES)
{
    struct peer *camera = in(in(container(), create_slots, 3), join_as_producer, 0);
    struct peer *survivor = make_consumer(container(), SIZED(gpuring_consumer_options));
    struct peer *victim = make_consumer(container(), SIZED(gpuring_consumer_options));

    start(camera, send_n, 100);
    start(survivor, expect_n, 100);
    kill_peer(in(in(victim, expect_n, 50), hold_n, 2));
    finish(survivor);
    in(finish(camera), expect_members, 2);

    kill_peer(in(camera, reserve_one, 0));
    in(survivor, expect_ending, -EOWNERDEAD);
    in(in(container(), join_as_producer, 0), send_n, 3);
    in(survivor, expect_n, 3);
}

static ACTION(mount_own_shm)
{
    SYS(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m"));
    SYS(unsetenv("GPURING_DIR"));
    kit();
}

static ACTION(stream_4k)
{
    create(.slot_size = 3840 * 2160 * 3 / 2);
    ck_assert_int_gt(count_entries("/dev/shm"), 0);
    OK(try_consumer());
    send_frames(producer(), 10);
    expect(me.consumer, 0, 10);
    leave_all();
    ck_assert_int_eq(count_entries("/dev/shm"), 0);
}

TEST(a_4k_ring_needs_no_more_than_64_mib_of_shm, NEEDS_NAMESPACES)
{
    in(in(spawn_contained(true), mount_own_shm, 0), stream_4k, 0);
}

static void fill_shm(void)
{
    int ballast = SYS(open("/dev/shm", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));

    for (off_t size = 0, step = 1 << 26; step >= 4096; step /= 2)
        size += posix_fallocate(ballast, size, step) ? 0 : step;
}

static ACTION(run_out_of_shm)
{
    create(.slots = 1000, .slot_size = 64, .metadata_size = 4096);
    fill_shm();
    OK(try_consumer());
    OK(try_producer());
    for (int i = 0; i < 1000; i++) {
        memset(reserve(me.producer)->metadata, 1, 4096);
        publish(me.frame);
    }
    expect(me.consumer, 0, 1000);
    FAILS(create_ring("another", SIZED(gpuring_options, .slots = 1000, .metadata_size = 4096)),
          -ENOSPC, "/dev/shm", text("%ju bytes", (uintmax_t)ring_status().control_size));
    leave_all();
    ck_assert_int_eq(count_entries("/dev/shm"), 0);
}

TEST(a_full_shm_fails_creation_and_harms_no_ring, NEEDS_NAMESPACES)
{
    in(in(spawn_contained(true), mount_own_shm, 0), run_out_of_shm, 0);
}
