/* Descriptors and GPU memory: running out of them, and giving them back. */
#include "harness/harness.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;

    SYS(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = count ? count : limit.rlim_max;
    SYS(setrlimit(RLIMIT_NOFILE, &limit));
}

static ACTION(attach_with_few_descriptors)
{
    int before = open_descriptors(), result = -1, limit = 1;

    for (; result < 0; limit++) {
        limit_descriptors(limit);
        result = n ? try_create(.memory = GPURING_MEMORY_HOST) : try_open(PATIENCE);
        result = result ? result : try_consumer();
        result = result ? result : gpuring_consumer_fd(me.consumer);
        limit_descriptors(0);
        if (result < 0)
            FAILS(result, -EMFILE, "RLIMIT_NOFILE");
        leave_all();
        ck_assert_int_eq(open_descriptors(), before);
    }
    ck_assert_int_gt(limit, 5);
}

TEST(running_out_of_descriptors_names_the_limit, ANYWHERE)
{
    struct peer *poor = in(spawn(), attach_with_few_descriptors, true);

    ck_assert_int_eq(files_left(), 0);
    create_host_ring(0);
    in(poor, attach_with_few_descriptors, false);
}

static ACTION(set_descriptor_limit)
{
    limit_descriptors(n);
}

TEST(a_member_with_no_descriptors_left_answers_once_it_has_some, ANYWHERE)
{
    struct peer *poor = in(in(spawn(), create_host_ring, 0), set_descriptor_limit, 3);

    ck_assert_int_lt(try_create(.memory = GPURING_MEMORY_HOST, .timeout_ns = MOMENT), 0);
    in(poor, set_descriptor_limit, 0);
    attach();
}

/* On waking, it sees members whose greetings it has yet to read, and greets them too. */
TEST(a_peer_that_answers_late_keeps_one_link_to_each_newcomer, ANYWHERE)
{
    const int newcomers = 12;
    char descriptors[64];

    create_host_ring(0);
    struct peer *late = in(spawn(), attach_only, 0);
    (void)snprintf(descriptors, sizeof descriptors, "/proc/%d/fd", late->pid);
    nap(MOMENT);
    int before = count_entries(descriptors);
    stop_peer(late);
    for (int i = 0; i < newcomers; i++) {
        attach();
        OK(try_consumer());
    }
    continue_peer(late);
    EVENTUALLY(count_entries(descriptors) >= before + newcomers);
    nap(5 * MOMENT);
    EVENTUALLY(count_entries(descriptors) <= before + newcomers + LATE_DESCRIPTORS);
}

static ACTION(attach_without_standard_streams)
{
    int output = SYS(dup(STDOUT_FILENO)), errors = SYS(dup(STDERR_FILENO)), taken = 0, failure;

    kit();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    failure = try_create(.memory = GPURING_MEMORY_HOST) || try_open(0) || try_consumer() ||
              gpuring_consumer_fd(me.consumer) < 0;
    nap(MOMENT);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        taken += fcntl(fd, F_GETFD) >= 0;
    SYS(dup2(output, STDOUT_FILENO));
    SYS(dup2(errors, STDERR_FILENO));
    ck_assert_msg(!failure, "%s", gpuring_error());
    ck_assert_int_eq(taken, 0);
}

TEST(closed_standard_streams_are_left_closed, ANYWHERE)
{
    in(spawn(), attach_without_standard_streams, 0);
}

/* Those whose line has a text in it. */
static int count_mappings(const char *part)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX];
    int count = 0;

    ck_assert_ptr_nonnull(maps);
    while (fgets(line, sizeof(line), maps))
        count += strstr(line, part) != NULL;
    fclose(maps);
    return count;
}

static void attach_and_leave(int times)
{
    int threads = count_entries("/proc/self/task");

    while (times-- > 0) {
        attach();
        OK(try_consumer());
        OK(try_producer());
        leave_all();
        /* Its streams' threads end by themselves. If they piled up, the C library would keep a
         * stack and an arena for each. */
        if (backend == ON_TEST_DRIVER && !SANITIZED)
            EVENTUALLY(count_entries("/proc/self/task") <= threads);
    }
}

TEST(ten_thousand_attaches_leave_every_count_flat, ANYWHERE)
{
    struct peer *keeper = in(hire(), create_slots, 2);
    char theirs[32];
    int ours, keepers, mappings, shm, memfds, files = files_left();

    snprintf(theirs, sizeof(theirs), "/proc/%d/fd", keeper->pid);
    keepers = count_entries(theirs);
    kit();
    attach_and_leave(10);
    ours = open_descriptors(), mappings = count_mappings("");
    shm = count_mappings("/dev/shm/"), memfds = count_mappings("/memfd:");
    attach_and_leave(backend == ON_HOST && !SANITIZED ? 10000 : SCALED(1000, 100));
    ck_assert_int_eq(open_descriptors(), ours);
    ck_assert_int_eq(count_mappings("/dev/shm/"), shm);
    ck_assert_int_eq(count_mappings("/memfd:"), memfds);
    ck_assert(SANITIZED || count_mappings("") <= mappings + 8); /* the C library keeps a few */
    ck_assert_int_eq(files_left(), files);
    EVENTUALLY(count_entries(theirs) <= keepers + LATE_DESCRIPTORS);
}

/* Other programs share a real GPU, so it is asked only for more than a leak would leave. */
TEST(gpu_memory_returns_although_children_live, NEEDS_CUDA)
{
    struct gpuring_gpu_info gpu = SIZED(gpuring_gpu_info);
    pid_t children[100];
    const char *path;

    kit();
    OK(gpuring_probe(NULL, &gpu));
    for (int i = 0; i < COUNT(children); i++) {
        create(.slots = 1, .slot_size = gpu.memory_total / 64);
        OK(try_producer());
        ck_assert_int_eq(posix_spawnp(&children[i], "sleep", NULL, NULL,
                                      (char *[]){"sleep", "99", NULL}, environ),
                         0);
        leave_all();
    }
    for (int i = 0; i < COUNT(children); i++) {
        ck_assert_int_eq(find_descriptor(children[i], "gpuring-control", &path), -1);
        SYS(kill(children[i], SIGKILL));
        SYS(waitpid(children[i], NULL, 0));
    }
}

TEST(more_memory_than_the_gpu_has_is_refused_with_the_size, NEEDS_CUDA)
{
    FAILS(try_create(.slots = 1, .slot_size = UINT64_C(1) << 40), -ENOMEM, "1099511627776");
    ck_assert_int_eq(files_left(), 0);
}

static int first_error;

static bool works(int result)
{
    if (result < 0 && !first_error) {
        const char *call = HOOK(test_driver_failed_call)();

        ck_assert_msg(call, "%s", gpuring_error());
        first_error = result;
        FAILS(result, result, text("%.*s", (int)strcspn(call, "_"), call));
    }
    return result >= 0;
}

/* After -EINVAL the caller still holds the frame. */
static bool hand_in(int (*finish_frame)(struct gpuring_frame *, gpuring_stream))
{
    int result = finish_frame(me.frame, NULL);

    return works(result) || (result == -EINVAL && OK(finish_frame(me.frame, NULL)) == 0);
}

/* Goes as far as it can, and gives back whatever it got. */
static void use_the_driver(bool creating)
{
    static char host[FRAME_SIZE];
    void *buffers[2] = {0};
    struct gpuring *ring;

    if (!works(creating ? try_create() : try_open(PATIENCE)))
        return;
    ring = me.ring;
    if (works(try_consumer(.flags = GPURING_EARLY)) && works(try_producer()) &&
        works(gpuring_buffer_new(ring, GPURING_MEMORY_DEVICE, 8, &buffers[0])) &&
        works(gpuring_buffer_new(ring, GPURING_MEMORY_HOST, 8, &buffers[1])) &&
        works(try_reserve(me.producer, PATIENCE))) {
        works(gpuring_copy_in(me.frame, host, sizeof(host), NULL, NULL));
        if (hand_in(gpuring_publish) && works(gpuring_stream_sync(ring, NULL)) &&
            works(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame))) {
            works(gpuring_copy_out(me.frame, host, sizeof(host), NULL, GPURING_NO_STREAM));
            hand_in(gpuring_release);
        }
    }
    gpuring_buffer_free(ring, buffers[0]);
    gpuring_buffer_free(ring, buffers[1]);
    leave_all();
}

static ACTION(fail_one_driver_call)
{
    int descriptors = open_descriptors(), files = files_left();
    const char *call;

    HOOK(test_driver_fail)(text("%ld", n));
    use_the_driver(files == 0);
    call = HOOK(test_driver_failed_call)();
    board->word[0] = call != NULL;
    board->word[1] += first_error != 0;
    for (int resource = 0; resource < TEST_DRIVER_RESOURCES; resource++)
        ck_assert_msg(HOOK(test_driver_count)(resource, 0) == 0,
                      "resource %d leaks when call %ld (%s) fails", resource, n, call);
    ck_assert_int_eq(open_descriptors(), descriptors);
    ck_assert_int_eq(files_left(), files);
}

TEST_EACH(each_driver_call_fails_in_turn_by_name_and_leaks_nothing, NEEDS_TEST_DRIVER, 2)
{
    long call = 0;

    if (_i)
        create();
    do
        dismiss(in(spawn(), fail_one_driver_call, ++call));
    while (board->word[0]);
    ck_assert_int_gt(board->word[1], 15);
    if (_i)
        ck_assert_int_eq(members(), 0);
}

static ACTION(use_every_descriptor)
{
    limit_descriptors(open_descriptors() + 8);
    while (dup(STDOUT_FILENO) >= 0) {
    }
}

TEST(a_ring_that_was_short_of_descriptors_still_finds_its_rival, ANYWHERE)
{
    struct peer *old = in(spawn(), create_host_ring, 0);

    nap(10 * MOMENT); /* until it watches its directory */
    stop_peer(in(old, use_every_descriptor, 0));
    remove_contents(ring_directory());
    create_host_ring(0);
    continue_peer(old);
    nap(10 * MOMENT);
    in(old, set_descriptor_limit, 0);
    EVENTUALLY(ring_status().replaced);
}

static ACTION(list_with_few_descriptors)
{
    int result = -1;

    for (int limit = 1; result < 0; limit++) {
        limit_descriptors(limit);
        result = try_count_rings();
        limit_descriptors(0);
        if (result < 0)
            FAILS(result, -EMFILE, "RLIMIT_NOFILE");
    }
    ck_assert_int_eq(result, 1);
}

TEST(a_listing_that_is_short_of_descriptors_hides_no_ring, ANYWHERE)
{
    create_host_ring(0);
    in(spawn(), list_with_few_descriptors, 0);
}
