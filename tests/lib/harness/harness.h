/* The vocabulary of the library's tests.
 *
 * A test is a story told by one process, which may direct others: its peers. Every process has
 * its own `me`, and the same words work in all of them. A word fails the test if its call fails,
 * unless its name starts with try_. Whatever a test leaves open is closed for it. */
#ifndef HARNESS_H
#define HARNESS_H

#include <check.h>
#include <dlfcn.h>
#include <errno.h>
#include <gpuring.h>
#include <kit.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <test-driver.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MS INT64_C(1000000)
#define PATIENCE (30000 * MS) /* for what must happen, even on a loaded machine */
#define MOMENT (30 * MS)      /* for what must not */
#define RING "ring"
#define FRAME_SIZE 20000

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

/* == Declaring tests: runner.c == */

enum backend { ON_HOST, ON_TEST_DRIVER, ON_GPU };
extern enum backend backend;

/* A test whose needs are not met is reported as skipped. */
enum need {
    ANYWHERE = 0,
    NEEDS_CUDA = 1 << 0,
    NEEDS_TEST_DRIVER = 1 << 1,
    NEEDS_ROOT = 1 << 2,
    NEEDS_NAMESPACES = 1 << 3,
    NEEDS_NO_SANITIZER = 1 << 4,
    NEEDS_QUICK_STARTS = 1 << 5,
};

void register_test(const TTest *test, unsigned needs, int runs);
/* Prints the failures, and gives true if there were none. */
bool run_in_check(const TTest *test, int runs, enum fork_status forking, SFun before, SFun after);

/* The body runs once for each _i below runs. A test's topic is the name of its file. */
#define TEST_EACH(name, needs, runs)                                                               \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void name##_register(void)                                 \
    {                                                                                              \
        register_test(name, needs, runs);                                                          \
    }                                                                                              \
    START_TEST(name)
#define TEST(name, needs) TEST_EACH(name, needs, 1)

/* Processes take turns on a real GPU, and each needs about half a second to start. */
#define SCALED(usually, on_gpu) (backend == ON_GPU ? (on_gpu) : (usually))

/* == Assertions: member.c == */

#define HERE __FILE__, __LINE__
#define OK(call) succeeded(call, #call, gpuring_error, HERE)
#define KIT(call) succeeded(call, #call, kit_error, HERE)
#define SYS(call) succeeded(call, #call, system_error, HERE)
/* The call gives this code, with a printable message that has each of the texts that follow. */
#define FAILS(call, ...) failed(HERE, #call, call, __VA_ARGS__, NULL)
#define EVENTUALLY(condition)                                                                      \
    for (uint64_t since = kit_now_ns(); !(condition); nap(MS))                                     \
    ck_assert_msg(kit_now_ns() - since < PATIENCE, "never true: %s", #condition)

long succeeded(long result, const char *call, const char *(*error)(void), const char *file,
               int line);
void failed(const char *file, int line, const char *call, long result, int code, ...);
const char *system_error(void);

/* == Being a member: member.c == */

/* The handles are the ones that this process got last. */
extern struct self {
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    uint64_t sent; /* the next frame's source number */
} me;

/* Options are given as designated initialisers: create(.slots = 4), consumer(). */
#define SIZED(type, ...) ((struct type){.struct_size = sizeof(struct type), __VA_ARGS__})
#define try_create(...) create_ring(RING, SIZED(gpuring_options, __VA_ARGS__))
#define try_open(timeout, ...) open_ring(RING, SIZED(gpuring_options, __VA_ARGS__), timeout)
#define try_producer(...) new_producer(SIZED(gpuring_producer_options, __VA_ARGS__))
#define try_consumer(...) new_consumer(SIZED(gpuring_consumer_options, __VA_ARGS__))
#define create(...) OK(try_create(__VA_ARGS__))
#define attach(...) OK(try_open(PATIENCE, __VA_ARGS__))
#define producer(...) (OK(try_producer(__VA_ARGS__)), me.producer)
#define consumer(...) (OK(try_consumer(__VA_ARGS__)), me.consumer)

uint32_t memory_kind(void);
/* The memory defaults to the backend's, and the slot size to FRAME_SIZE unless the ring grows. */
int create_ring(const char *name, struct gpuring_options options);
int open_ring(const char *name, struct gpuring_options options, int64_t timeout_ns);
int new_producer(struct gpuring_producer_options options);
int new_consumer(struct gpuring_consumer_options options);
void leave(void *handle); /* a ring, a producer or a consumer */
void leave_all(void);

struct gpuring_memory ring_memory(void);
struct gpuring_memory newest_memory(void); /* with no addresses, so growth needs no telling */
struct gpuring_status ring_status(void);
struct gpuring_slot_info slot_info(uint32_t slot);
struct gpuring_member_info producer_info(struct gpuring_producer *producer);
struct gpuring_member_info consumer_info(struct gpuring_consumer *consumer);
int members(void); /* those that are leaving too */
int try_count_rings(void);

/* == Frames and GPU work: frames.c ==
 *
 * A frame's bytes are the pattern of its source time, which no other frame shares. Kernels write
 * them on one stream and check them on another, and only settle() waits for either. */

enum stream { WRITING, READING, SPARE, STREAMS };

struct kit *kit(void);
gpuring_stream stream(enum stream which);
void stall(enum stream which); /* later work on it waits for unstall() */
void unstall(enum stream which);
void unstall_all(void);
void queue_a_fault(void);   /* on WRITING, which it stalls */
void let_it_fault(void);    /* and waits until it has */
uint64_t wrong_bytes(void); /* waits for the checks, and counts since the last call */
void settle(void);          /* waits for all work, and insists that every byte was right */
void end_work(void);

/* Looks up a driver function: DRIVER(cuCtxSetCurrent, void *)(context). */
#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))driver_symbol(#name))
kit_symbol driver_symbol(const char *name);
/* Looks up one of the test driver's own functions, without starting CUDA. */
#define HOOK(name) ((__typeof__(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

int try_reserve(struct gpuring_producer *producer, int64_t timeout_ns);
int try_acquire(struct gpuring_consumer *consumer, int64_t timeout_ns);
struct gpuring_frame *reserve(struct gpuring_producer *producer);
struct gpuring_frame *acquire(struct gpuring_consumer *consumer);
void fill(struct gpuring_frame *frame, enum stream on);
void check(const struct gpuring_frame *frame);
void publish(struct gpuring_frame *frame); /* fills it first */
void release(struct gpuring_frame *frame); /* checks it first */
void pass_on(struct gpuring_frame *frame); /* a stage changes every byte, and counts itself */

void send_size(struct gpuring_producer *producer, uint64_t size); /* one frame */
void send_frames(struct gpuring_producer *producer, long count);
/* The next frames are exactly these. */
void expect(struct gpuring_consumer *consumer, uint64_t first, long count);
void expect_nothing(struct gpuring_consumer *consumer);

struct tally {
    uint64_t received, skipped, lost, dropped;
    int ending; /* what ended the reading */
};

/* Reads to an ending, and compares its own counts with the library's. */
struct tally drain(struct gpuring_consumer *consumer);

/* == Other processes: peer.c and actions.c == */

#define MAX_FRAMES 20000

/* Memory that a test shares with its peers. */
extern struct board {
    struct gpuring_consumer_options options; /* for join_as_consumer */
    char group[64];
    char directory[256];               /* for a hired peer */
    _Atomic long word[4];              /* for the test's own use */
    _Atomic uint8_t taken[MAX_FRAMES]; /* times that drain() gave each frame to a worker */
} * board;

struct peer {
    pid_t pid;
    int channel;
    const char *doing; /* NULL between actions */
    bool hired, resting;
};

typedef void action(long n);
#define ACTION(name) void name(long n __attribute__((unused)))

/* A peer runs this program afresh, so it may start whatever this process has done with CUDA. */
struct peer *spawn(void);
/* The same, but on a real GPU it serves test after test, so leave its process as it was. */
struct peer *hire(void);
/* It is PID 1 in its own PID, network, IPC and mount namespaces. */
struct peer *spawn_contained(bool keep_capabilities);
bool can_contain(void);

#define start(peer, what, n) start_action(peer, what, #what, n)
#define in(peer, what, n) finish(start(peer, what, n))
struct peer *start_action(struct peer *peer, action *what, const char *name, long n);
struct peer *finish(struct peer *peer);
bool finished(const struct peer *peer, int64_t timeout_ns);

void dismiss(struct peer *peer); /* it finishes, and leaves the ring */
int reap(struct peer *peer);     /* gives its wait status */
void kill_peer(struct peer *peer);
void stop_peer(struct peer *peer);
void continue_peer(struct peer *peer);

void open_board(void);
void dismiss_all(void);
void kill_all(void);
void be_peer(void);

#define producer_peer() in(hire(), join_as_producer, 0)
#define consumer_peer(...) make_consumer(hire(), SIZED(gpuring_consumer_options, __VA_ARGS__))
struct peer *make_consumer(struct peer *peer, struct gpuring_consumer_options options);

ACTION(create_slots);     /* n slots */
ACTION(create_host_ring); /* for Unix group n, unless n is 0 */
ACTION(attach_only);      /* with flags n */
ACTION(join_as_producer); /* with n holds */
ACTION(join_as_consumer);
ACTION(send_n);
ACTION(send_and_end); /* n frames */
ACTION(send_forever);
ACTION(reserve_one);
ACTION(publish_it);
ACTION(expect_n);      /* from its cursor */
ACTION(expect_ending); /* with code n */
ACTION(hold_n);
ACTION(release_it);
ACTION(drain_all); /* n frames, unless n is 0 */
ACTION(stall_stream);
ACTION(unstall_stream);
ACTION(settle_work);
ACTION(await_generations); /* until this process keeps only n of its ring's; not on a real GPU */
ACTION(leave_ring);
ACTION(leave_the_ruins); /* and exits, since the kit cannot outlive a failed context */
ACTION(fork_a_sleeper);  /* it wakes when word[0] is set, sets word[1] and exits */

/* == The system: system.c == */

void nap(int64_t ns);
void limit_new_mappings(int64_t bytes); /* or with -1, lifts the limit */
bool readable(int fd, int64_t timeout_ns);
int count_entries(const char *directory);
#define open_descriptors() count_entries("/proc/self/fd")
#define LATE_DESCRIPTORS 1        /* an attachment starts to watch its directory after a while */
const char *ring_directory(void); /* $GPURING_DIR, which is private to each test */
int count_descriptors(const char *part); /* whose targets have a text in their paths */
int files_left(void);                    /* anywhere below it */
void remove_contents(const char *directory);
/* A descriptor of a process whose target has a text in its path, or -1. The path stays in *found.
 */
int find_descriptor(pid_t pid, const char *part, const char **found);
const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint32_t random_below(uint64_t *state, uint32_t limit);

#endif
