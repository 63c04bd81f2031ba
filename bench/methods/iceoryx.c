/* iceoryx, polled through its C binding, with a RouDi daemon of the benchmark's own. The binding is
 * loaded on demand, so that gpuring-bench also runs where it is not installed. */
#include "methods/method.h"

#ifdef HAVE_ICEORYX

#include <dlfcn.h>
#include <fcntl.h>
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUDI_READY "RouDi is ready"
#define ROUDI_ALLOWANCE_MS 10000

/* Calls a function of the binding, which each place looks up on its first use. */
#define IOX(name, ...)                                                                             \
    __extension__({                                                                                \
        static __typeof__(iox_##name) *function;                                                   \
        if (!function)                                                                             \
            function = (__typeof__(function))look_up("iox_" #name);                                \
        function(__VA_ARGS__);                                                                     \
    })

static void *binding;
static pid_t roudi;
static int roudi_output;

static iox_pub_t publisher;
static iox_sub_t subscriber;
static void *chunk;

static void *look_up(const char *name)
{
    void *function = dlsym(binding, name);

    if (!function)
        fail_trial("iceoryx has no %s", name);
    return function;
}

static noreturn void become_roudi(const struct workload *load, int output)
{
    int config = memfd_create("roudi.toml", 0);
    char path[32];

    /* Beyond the queue, the publisher and each subscriber hold a chunk, and the last is kept. */
    dprintf(config, "[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\n");
    dprintf(config, "size = %zu\ncount = %u\n", load->size, load->slots + load->consumers + 2);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", config);
    setpgid(0, 0); /* so that Ctrl-C leaves it to stop_roudi() */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execlp("iox-roudi", "iox-roudi", "-c", path, "-m", "off", "-l", "off", (char *)NULL);
    _exit(127);
}

static bool roudi_came_up(void)
{
    struct pollfd readable = {.fd = roudi_output, .events = POLLIN};
    char said[4096] = "";
    size_t length = 0;

    while (!strstr(said, ROUDI_READY)) {
        if (poll(&readable, 1, ROUDI_ALLOWANCE_MS) <= 0)
            return false;
        ssize_t got = read(roudi_output, said + length, sizeof(said) - 1 - length);

        if (got <= 0)
            return false;
        length += got;
    }
    return true;
}

static void stop_roudi(void)
{
    uint64_t deadline = kit_now_ns() + ROUDI_ALLOWANCE_MS * MILLISECOND;

    kill(roudi, SIGTERM);
    while (waitpid(roudi, NULL, WNOHANG) == 0) {
        if (kit_now_ns() > deadline)
            kill(roudi, SIGKILL);
        kit_sleep(5 * MILLISECOND);
    }
    close(roudi_output);
}

/* A machine has room for one RouDi. Beside another, ours exits, and no worker ever connects. */
static const char *start_roudi(const struct workload *load)
{
    int output[2];

    if (!binding && !(binding = dlopen("libiceoryx_binding_c.so.2", RTLD_NOW)))
        return "libiceoryx_binding_c.so.2 is not installed";
    if (pipe2(output, O_CLOEXEC) != 0)
        return "cannot make a pipe";
    roudi = fork();
    if (roudi == 0)
        become_roudi(load, output[1]);
    close(output[1]);
    roudi_output = output[0];
    if (roudi < 0) {
        close(roudi_output);
        return "cannot start a process";
    }
    if (roudi_came_up())
        return NULL;
    stop_roudi();
    return "iox-roudi is not on the PATH, is running already, or has no room in /dev/shm";
}

static void open_publisher(void)
{
    static iox_pub_storage_t storage;
    iox_pub_options_t options;

    IOX(pub_options_init, &options);
    options.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    publisher = IOX(pub_init, &storage, "gpuring", "bench", shared->trial.ring_name, &options);
}

static void open_subscriber(const struct workload *load)
{
    static iox_sub_storage_t storage;
    iox_sub_options_t options;

    IOX(sub_options_init, &options);
    options.queueCapacity = load->slots;
    options.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    subscriber = IOX(sub_init, &storage, "gpuring", "bench", shared->trial.ring_name, &options);
    while (IOX(sub_get_subscription_state, subscriber) != SubscribeState_SUBSCRIBED) {
        fail_if_stopping();
        kit_sleep(MILLISECOND);
    }
}

static void open_port(struct link *link)
{
    char name[32];

    snprintf(name, sizeof(name), "gpuring-bench-%d", (int)getpid());
    IOX(set_loglevel, Iceoryx_LogLevel_Error);
    IOX(runtime_init, name); /* which acts once in a process */
    if (link->producing)
        open_publisher();
    else
        open_subscriber(link->load);
}

static void close_port(struct link *link)
{
    if (link->producing)
        IOX(pub_deinit, publisher);
    else
        IOX(sub_deinit, subscriber);
}

static void *loan(struct link *link, uint64_t frame)
{
    (void)frame;
    if (IOX(pub_loan_chunk, publisher, &chunk, link->load->size) != AllocationResult_SUCCESS)
        fail_trial("iceoryx has no chunk to lend");
    return chunk;
}

static void publish(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
    IOX(pub_publish_chunk, publisher, chunk);
}

static void *take(struct link *link, uint64_t frame)
{
    const void *taken;
    unsigned turns = 0;

    (void)link, (void)frame;
    while (IOX(sub_take_chunk, subscriber, &taken) != ChunkReceiveResult_SUCCESS)
        spin_once(&turns);
    chunk = (void *)taken;
    return chunk;
}

static void release(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
    IOX(sub_release_chunk, subscriber, chunk);
}

const struct method host_iceoryx = {
    .name = "iceoryx",
    .start = start_roudi,
    .stop = stop_roudi,
    .open = open_port,
    .close = close_port,
    .reserve = loan,
    .publish = publish,
    .acquire = take,
    .release = release,
};

#else

static const char *not_built(const struct workload *load)
{
    (void)load;
    return "built without iceoryx's headers (Debian's libiceoryx-binding-c-dev)";
}

const struct method host_iceoryx = {.name = "iceoryx", .start = not_built};

#endif
