/* Times calls from C.
 *
 *   round_trips device|host|clients [SECONDS]
 *
 * device   One kernel writes each request and another its reply, beside two processes that only
 *          take turns to run an empty kernel.
 * host     Requests and replies are written in place, so only their first word is touched.
 * clients  The server's CPU time for a call on host memory, with 4 to 256 client processes. */
#include <errno.h>
#include <gpuring_call.h>
#include <kit.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)
#define PATIENCE (20 * (int64_t)SECOND)

enum { WARM_UP = 20, MAX_SAMPLES = 1 << 22, BATCH = 16, PACED_RATE = 2000 };

/* Each trial has new processes, which inherit this. */
static struct trial {
    char name[64];
    uint32_t memory;
    uint64_t size, duration_ns, period_ns;
    int64_t spin_ns;
    int clients;
    bool is_bare;
} trial;

static struct shared {
    volatile uint64_t turns[2]; /* which the bare kernels stamp */
    atomic_int ready, finished;
    atomic_bool stopping;
} * shared;

static struct kit *kit;
static gpuring_stream stream;
static uint64_t *gpu_turns;

static int must(int result, const char *(*error)(void))
{
    if (result < 0) {
        fprintf(stderr, "round_trips: %s\n", error());
        _exit(1);
    }
    return result;
}

static bool on_device(void)
{
    return trial.memory == GPURING_MEMORY_DEVICE;
}

static void start_work(void)
{
    must(kit_open(trial.memory, 0, &kit), kit_error);
    must(kit_stream_new(kit, &stream), kit_error);
    if (trial.is_bare)
        must(kit_register(kit, shared, (size_t)getpagesize(), (void **)&gpu_turns), kit_error);
}

static void write_payload(void *data, uint64_t seed)
{
    must(kit_fill(kit, stream, data, on_device() ? trial.size : sizeof seed, seed), kit_error);
}

static void pass_turn(int side)
{
    must(kit_stamp(kit, stream, &gpu_turns[side]), kit_error);
}

static void await_turn(int side)
{
    while (!shared->turns[side] && !shared->stopping) {
    }
    shared->turns[side] = 0;
}

static double cpu_us(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3;
}

/* Gives how many it answered. */
static int answer_batch(struct gpuring_server *server)
{
    struct gpuring_part reply = {.struct_size = sizeof reply};
    struct gpuring_frame *requests[BATCH];
    int count = gpuring_server_take(server, 0, SECOND / 20, requests, BATCH);

    for (int i = 0; count != -ETIMEDOUT && i < must(count, gpuring_error); i++) {
        must(gpuring_reply_add(requests[i], NULL, NULL, trial.size, &reply), gpuring_error);
        write_payload(reply.data, ++requests[i]->source_number);
        must(gpuring_release(requests[i], stream), gpuring_error);
    }
    return count < 0 ? 0 : count;
}

static void serve(void)
{
    struct gpuring_server_options options = {sizeof options, .spin_ns = trial.spin_ns};
    struct gpuring_server *server;
    uint64_t calls = 0;

    must(gpuring_server_new(trial.name, &options, &server), gpuring_error);
    while (shared->ready < trial.clients)
        answer_batch(server);
    uint64_t began = kit_now_ns();
    double before = cpu_us();
    /* A lone client keeps the time itself. */
    while (!shared->stopping && (trial.clients == 1 || kit_now_ns() - began < trial.duration_ns))
        calls += (uint64_t)answer_batch(server);
    if (trial.clients > 1)
        printf("%4d clients, %-8s %8.0f calls/s %6.1f us of the server's CPU each\n", trial.clients,
               trial.period_ns ? "paced" : "flat out",
               (double)calls * SECOND / (double)(kit_now_ns() - began),
               (cpu_us() - before) / (double)calls);
    shared->stopping = true;
    while (shared->finished < trial.clients)
        answer_batch(server);
    gpuring_server_free(server);
}

static void serve_bare(void)
{
    for (await_turn(0); !shared->stopping; await_turn(0))
        pass_turn(1);
    must(kit_stream_sync(kit, stream), kit_error);
}

static void call_once(struct gpuring_client *client)
{
    struct gpuring_frame *frame;
    uint64_t seed = kit_now_ns();

    if (trial.is_bare) {
        pass_turn(0);
        await_turn(1);
        return;
    }
    must(gpuring_client_reserve(client, trial.size, PATIENCE, &frame), gpuring_error);
    write_payload(frame->data, frame->source_number = seed);
    must(gpuring_client_call(client, frame, stream, PATIENCE, &frame), gpuring_error);
    if (frame->source_number != seed + 1 ||
        (!on_device() && kit_cpu_check(frame->data, sizeof seed, seed + 1))) {
        fprintf(stderr, "round_trips: a reply is wrong\n");
        _exit(1);
    }
    must(gpuring_release(frame, GPURING_NO_STREAM), gpuring_error);
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void time_calls(struct gpuring_client *client)
{
    static uint64_t samples[MAX_SAMPLES];
    size_t count = 0;

    for (uint64_t now = kit_now_ns(), end = now + trial.duration_ns;
         now < end && count < MAX_SAMPLES; now += samples[count++]) {
        call_once(client);
        samples[count] = kit_now_ns() - now;
    }
    qsort(samples, count, sizeof *samples, by_value);
    size_t median = count / 2, high = count * 99 / 100;
    if (trial.is_bare)
        printf("%-34s", "two bare context switches");
    else
        printf("calls of %7.0f bytes, %-9s ", (double)trial.size,
               trial.spin_ns ? "spinning" : "default");
    printf(" p50 %7.1f us  p99 %7.1f us\n", (double)samples[median] / 1e3,
           (double)samples[high] / 1e3);
    shared->stopping = true;
}

static void be_client(int index)
{
    struct gpuring_options ring = {.struct_size = sizeof ring, .memory = trial.memory};
    struct gpuring_client_options options = {sizeof options, .ring = &ring,
                                             .spin_ns = trial.spin_ns};
    struct gpuring_client *client;

    must(gpuring_client_new(trial.name, &options, &client), gpuring_error);
    for (int i = 0; i < WARM_UP; i++)
        call_once(client);
    shared->ready++;
    if (trial.clients == 1)
        time_calls(client);
    while (shared->ready < trial.clients)
        kit_sleep(SECOND / 20);
    while (!shared->stopping) {
        uint64_t period = trial.period_ns,
                 phase = period / (uint64_t)trial.clients * (uint64_t)index;
        if (period)
            kit_sleep(period - (kit_now_ns() + phase) % period);
        call_once(client);
    }
    shared->finished++;
    gpuring_client_free(client);
}

static void run_trial(void)
{
    int status;

    memset(shared, 0, sizeof *shared);
    for (int index = -1; index < trial.clients; index++) {
        pid_t pid = fork();
        if (pid < 0) {
            perror("round_trips: fork");
            exit(1);
        }
        if (pid > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm((unsigned)((trial.duration_ns + 3 * PATIENCE) / SECOND));
        start_work();
        if (index < 0)
            (trial.is_bare ? serve_bare : serve)();
        else
            be_client(index);
        _exit(0);
    }
    while (wait(&status) > 0)
        if (status != 0)
            exit(1);
}

static void by_clients(void)
{
    trial.spin_ns = GPURING_NO_SPIN; /* which would hide the work among the waiting */
    for (int paced = 0; paced < 2; paced++)
        for (trial.clients = 4; trial.clients <= 256; trial.clients *= 8) {
            trial.period_ns = (uint64_t)(paced * trial.clients) * SECOND / PACED_RATE;
            run_trial();
        }
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 1;

    if (argc > 3 || !(seconds >= 0.01 && seconds <= 3600) ||
        (strcmp(what, "device") != 0 && strcmp(what, "host") != 0 &&
         strcmp(what, "clients") != 0)) {
        fprintf(stderr, "usage: round_trips device|host|clients [SECONDS, 0.01 to 3600]\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return 1;
    trial = (struct trial){
        .memory = strcmp(what, "device") == 0 ? GPURING_MEMORY_DEVICE : GPURING_MEMORY_HOST,
        .size = 16 << 10,
        .duration_ns = (uint64_t)(seconds * SECOND),
        .clients = 1,
    };
    snprintf(trial.name, sizeof trial.name, "bench-%d", getpid());
    if (strcmp(what, "clients") == 0) {
        by_clients();
        return 0;
    }
    run_trial();
    trial.size = 4 << 20;
    run_trial();
    trial.is_bare = on_device();
    trial.spin_ns = GPURING_FOREVER;
    run_trial();
    return 0;
}
