/* Cancelled threads, core dumps, forked children and memory limits. */
#include "harness/harness.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void cancel_after(void *(*wait)(void *), int64_t ns)
{
    pthread_t thread;
    void *result;

    ck_assert_int_eq(pthread_create(&thread, NULL, wait, NULL), 0);
    nap(ns);
    ck_assert_int_eq(pthread_cancel(thread), 0);
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert_ptr_eq(result, PTHREAD_CANCELED);
}

static void *open_for_ever(void *unused)
{
    struct gpuring *ring;

    gpuring_open(RING, NULL, GPURING_FOREVER, &ring);
    return unused;
}

static int status_of_child(void (*run)(const void *), const void *argument)
{
    pid_t child = SYS(fork());
    int status;

    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        run(argument);
        _exit(EXIT_SUCCESS);
    }
    SYS(waitpid(child, &status, 0));
    return status;
}

static void do_nothing(const void *unused)
{
    (void)unused;
}

static ACTION(cancel_opening)
{
    uint64_t seed = 1;
    int descriptors;

    cancel_after(open_for_ever, 0); /* the C library loads its unwinder */
    descriptors = open_descriptors();
    for (int i = 0; i < 40; i++) {
        cancel_after(open_for_ever, random_below(&seed, 2 * MS));
        ck_assert_int_eq(status_of_child(do_nothing, NULL), 0);
        ck_assert_int_eq(open_descriptors(), descriptors);
    }
}

/* The ring is missing, or its only member is stopped. */
TEST_EACH(a_thread_that_is_cancelled_in_open_leaves_nothing_behind, NEEDS_NO_SANITIZER, 2)
{
    struct peer *member = _i ? in(spawn(), create_host_ring, 0) : NULL;

    if (member)
        stop_peer(member);
    in(spawn(), cancel_opening, 0);
    ck_assert_int_eq(files_left(), member ? 2 : 0);
    if (member)
        continue_peer(member);
}

static void *acquire_for_ever(void *unused)
{
    struct gpuring_frame *frame;

    gpuring_acquire(me.consumer, GPURING_NO_STREAM, GPURING_FOREVER, &frame);
    return unused;
}

static void *reserve_for_ever(void *unused)
{
    struct gpuring_frame *frame;

    gpuring_reserve(me.producer, GPURING_FOREVER, &frame);
    return unused;
}

TEST_EACH(a_cancelled_wait_leaves_the_handle_usable, NEEDS_NO_SANITIZER, 2)
{
    create(.slots = 2);
    OK(gpuring_consumer_fd(consumer(.flags = _i ? GPURING_FOLLOW : 0)));
    cancel_after(acquire_for_ever, MOMENT);
    send_frames(producer(), 2);
    cancel_after(reserve_for_ever, MOMENT);
    expect(me.consumer, 0, 2);
    send_frames(me.producer, 1);
}

static void *work_with_a_cancellation_pending(void *done)
{
    struct gpuring_options options =
        SIZED(gpuring_options, .slot_size = 1, .memory = memory_kind());
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    struct gpuring *ring;
    int error = gpuring_create(RING, &options, &ring);

    pthread_cancel(pthread_self());
    error = error || gpuring_consumer_new(ring, NULL, &consumer) ||
            gpuring_consumer_fd(consumer) < 0 || gpuring_producer_new(ring, NULL, &producer) ||
            gpuring_reserve(producer, 0, &frame) || gpuring_publish(frame, NULL);
    if (!error) {
        gpuring_producer_free(producer);
        gpuring_consumer_free(consumer);
        gpuring_close(ring);
        *(bool *)done = true;
    }
    pthread_testcancel();
    return NULL;
}

TEST(calls_that_do_not_wait_for_others_are_no_cancellation_points, NEEDS_NO_SANITIZER)
{
    pthread_t thread;
    void *result;
    bool done = false;

    ck_assert_int_eq(pthread_create(&thread, NULL, work_with_a_cancellation_pending, &done), 0);
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert(done && result == PTHREAD_CANCELED);
    ck_assert_int_eq(files_left(), 0);
}

static bool is_dumped(const void *address)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    const char *start = text("%08lx-", (unsigned long)address);
    char line[512];
    bool found = false;

    while (fgets(line, sizeof line, maps) && !(found && !strncmp(line, "VmFlags:", 8)))
        found |= !strncmp(line, start, strlen(start));
    fclose(maps);
    ck_assert(found);
    return !strstr(line, " dd");
}

TEST(a_core_dump_leaves_the_slots_out, ANYWHERE)
{
    create(.memory = GPURING_MEMORY_HOST);
    OK(try_producer());
    ck_assert(!is_dumped(ring_memory().base));
    ck_assert(!is_dumped(ring_memory().writable_base));
}

static void map_something_there_and_read(const void *address)
{
    void *page = (void *)((uintptr_t)address & -(uintptr_t)getpagesize());

    signal(SIGSEGV, SIG_DFL);
    if (mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        (void)*(const volatile char *)address;
}

TEST(a_forked_child_cannot_reuse_the_addresses_of_a_frame, NEEDS_NO_SANITIZER)
{
    create(.memory = GPURING_MEMORY_HOST);
    OK(gpuring_reserve(producer(), 0, &me.frame));
    ck_assert_int_eq(WTERMSIG(status_of_child(map_something_there_and_read, me.frame->data)),
                     SIGSEGV);
    ck_assert_int_eq(WTERMSIG(status_of_child(map_something_there_and_read, me.frame->metadata)),
                     SIGSEGV);
    OK(gpuring_cancel(me.frame, GPURING_NO_STREAM));
}

static void write_file(const char *path, const char *content)
{
    FILE *file = fopen(path, "we");

    ck_assert_ptr_nonnull(file);
    fputs(content, file);
    fclose(file);
}

/* In a mount namespace of its own, the peer makes up the files of a container's cgroup. */
static ACTION(meet_a_memory_limit)
{
    SYS(mount("tmpfs", "/sys/fs/cgroup", "tmpfs", 0, NULL));
    write_file("/sys/fs/cgroup/memory.max", "67108864\n");
    write_file("/sys/fs/cgroup/memory.swap.max", "0\n");
    write_file("/sys/fs/cgroup/memory.stat", "anon 8388608\nfile 60000000\nshmem 8388608\n");
    FAILS(try_create(.memory = GPURING_MEMORY_HOST, .slots = 5, .slot_size = 10 << 20), -ENOMEM,
          "cgroup", "67108864", "16777216");
    create(.memory = GPURING_MEMORY_HOST, .slots = 4, .slot_size = 10 << 20);
    write_file("/sys/fs/cgroup/memory.max", "max\n");
    create(.memory = GPURING_MEMORY_HOST, .slots = 5, .slot_size = 10 << 20,
           .flags = GPURING_REPLACE);
}

TEST(a_host_ring_beyond_the_cgroups_limit_is_refused, NEEDS_NAMESPACES)
{
    in(spawn_contained(true), meet_a_memory_limit, 0);
}
