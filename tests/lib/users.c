/* Who is let in. */
#include "harness/harness.h"

#include <grp.h>
#include <sys/stat.h>

#define OWNER 61001
#define GUEST 61002 /* in the group, as a supplementary one */
#define STRANGER 61003
#define GROUP 61010

static const mode_t umasks[] = {022, 077};

static ACTION(become)
{
    SYS(setgroups(n != STRANGER, &(gid_t){GROUP}));
    SYS(setresgid(n, n, n));
    SYS(setresuid(n, n, n));
}

static ACTION(set_umask)
{
    umask(n);
}

/* It starts CUDA first, because the test driver may lie where only root can read it. */
static struct peer *user(uid_t id, mode_t mask, bool with_cuda)
{
    SYS(chmod(ring_directory(), 01777));
    return in(in(in(spawn(), with_cuda ? settle_work : leave_ring, 0), become, id), set_umask,
              mask);
}

static ACTION(be_refused_by)
{
    const char *owner = text("%ld", n);

    FAILS(try_open(PATIENCE), -EACCES, ring_directory(), owner);
    FAILS(try_create(.memory = GPURING_MEMORY_HOST, .flags = GPURING_REPLACE), -EACCES,
          ring_directory(), owner);
}

static ACTION(list_rings)
{
    ck_assert_int_eq(OK(try_count_rings()), n);
}

TEST_EACH(a_ring_is_private_even_from_root, NEEDS_ROOT, COUNT(umasks))
{
    in(user(OWNER, umasks[_i], false), create_host_ring, 0);
    in(in(user(STRANGER, umasks[_i], false), be_refused_by, OWNER), list_rings, 0);
    in(user(GUEST, umasks[_i], false), be_refused_by, OWNER);
    be_refused_by(OWNER);
    in(in(user(OWNER, umasks[_i], false), attach_only, 0), list_rings, 1);
}

static ACTION(create_for_the_group)
{
    create(.unix_group = text("%d", GROUP));
    OK(try_producer());
}

TEST_EACH(a_permitted_group_streams_and_keeps_the_ring, NEEDS_ROOT, COUNT(umasks))
{
    struct peer *owner = in(user(OWNER, umasks[_i], true), create_for_the_group, 0);
    struct peer *guest = in(user(GUEST, umasks[_i], true), join_as_consumer, 0);

    in(user(STRANGER, umasks[_i], false), be_refused_by, OWNER);
    in(guest, list_rings, 1);
    start(owner, send_n, 30);
    in(guest, expect_n, 30);
    in(finish(owner), leave_ring, 0);

    in(in(owner, create_for_the_group, 0), send_n, 1); /* the guest hands the ring over */
    in(guest, expect_ending, -EPIPE);
    in(guest, expect_n, 1);
}

TEST(what_a_group_left_behind_lets_nobody_into_a_private_ring, NEEDS_ROOT)
{
    kill_peer(in(user(OWNER, 022, false), create_host_ring, GROUP));
    in(user(OWNER, 022, false), create_host_ring, 0);
    in(user(GUEST, 022, false), be_refused_by, OWNER);
}

TEST(a_guest_can_restart_a_ring_whose_owner_crashed, NEEDS_ROOT)
{
    kill_peer(in(user(OWNER, 022, false), create_host_ring, GROUP));
    in(user(GUEST, 022, false), create_host_ring, GROUP);
    in(user(OWNER, 022, false), attach_only, 0);
}

static const char *path_of_ring(void)
{
    return text("%s/gpuring." RING, ring_directory());
}

static ACTION(plant_a_directory)
{
    SYS(mkdir(path_of_ring(), n));
}

static ACTION(plant_a_link)
{
    SYS(symlink(ring_directory(), path_of_ring()));
}

TEST_EACH(what_a_stranger_planted_is_never_used, NEEDS_ROOT, 4)
{
    static const mode_t modes[] = {0700, 0770, 0777, 0};

    in(user(STRANGER, 0, false), modes[_i] ? plant_a_directory : plant_a_link, modes[_i]);
    in(user(OWNER, 022, false), be_refused_by, STRANGER);
    be_refused_by(STRANGER);
    ck_assert_int_eq(files_left(), 1);
}
