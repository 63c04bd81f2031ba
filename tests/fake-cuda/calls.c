/* What every call goes through: settings, injected failures and the checks of state. */
#include "internal.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct driver driver = {.lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER};

static struct {
    char name[64]; /* empty for any call */
    long countdown;
    const char *failed;
} failure;

static int64_t setting(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);

    return text && *text ? strtoll(text, NULL, 0) : otherwise;
}

static int parse_gpu(const char *text, size_t length, int gpus)
{
    for (int gpu = 0; gpu < gpus && length; gpu++) {
        char uuid[] = "GPU-a.a.a.a.-a.a.-a.a.-a.a.-a.a.a.a.a.a.";

        for (char *digit = strchr(uuid, '.'); digit; digit = strchr(digit, '.'))
            *digit = (char)('0' + gpu);
        if (length == 1 ? *text == '0' + gpu : !strncmp(text, uuid, length))
            return gpu;
    }
    return -1;
}

/* As in the real driver, the list ends at its first bad entry. */
static void choose_gpus(const char *list, int gpus)
{
    driver.visible_count = 0;
    while (driver.visible_count < gpus) {
        size_t length = strcspn(list, ",");
        int gpu = parse_gpu(list, length, gpus);

        if (gpu < 0)
            break;
        driver.visible[driver.visible_count++] = gpu;
        list += length + (list[length] == ',');
    }
}

static void plan_failure(const char *what)
{
    size_t length = what && what[0] == 'c' ? strcspn(what, ":") : 0;

    memset(&failure, 0, sizeof(failure));
    if (!what)
        return;
    (void)snprintf(failure.name, sizeof(failure.name), "%.*s", (int)length, what);
    if (length && !what[length])
        failure.countdown = 1;
    else
        failure.countdown = strtol(what + length + (length > 0), NULL, 10);
}

static void lock_and_configure(void)
{
    const char *visible;
    int64_t gpus;

    pthread_mutex_lock(&driver.lock);
    if (driver.configured)
        return;
    driver.configured = true;
    visible = getenv("CUDA_VISIBLE_DEVICES");
    gpus = setting("TEST_DRIVER_GPUS", 1);
    choose_gpus(visible ? visible : "0,1,2,3,4,5,6,7", gpus < MAX_GPUS ? (int)gpus : MAX_GPUS);
    driver.memory = setting("TEST_DRIVER_MEMORY", INT64_C(4) << 30);
    driver.linger_ms = setting("TEST_DRIVER_LINGER_MS", 0);
    driver.stream_ops = !setting("TEST_DRIVER_NO_STREAM_OPS", 0);
    driver.can_export = !setting("TEST_DRIVER_NO_EXPORT", 0);
    driver.pins_read_only = !setting("TEST_DRIVER_NO_READ_ONLY", 0);
    driver.rdma = setting("TEST_DRIVER_RDMA", 0);
    driver.init_result = (CUresult)setting("TEST_DRIVER_INIT_RESULT", CUDA_SUCCESS);
    driver.tells_mps = !setting("TEST_DRIVER_NO_MPS_QUERY", 0);
    driver.strict_capture = setting("TEST_DRIVER_STRICT_CAPTURE", 0);
    driver.mps = setting("TEST_DRIVER_MPS", 0);
    plan_failure(getenv("TEST_DRIVER_FAIL"));
}

static void before_fork(void)
{
    pthread_mutex_lock(&driver.lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&driver.lock);
}

static void after_fork_in_child(void)
{
    driver.forked = driver.configured = driver.started;
    allocations_close_in_child();
    pthread_mutex_unlock(&driver.lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

CUresult call_begin(const char *name, unsigned needs)
{
    CUcontext context = context_current();
    bool counts;

    lock_and_configure();
    counts = failure.name[0] ? !strcmp(name, failure.name) : !(needs & GIVES_BACK);
    if (counts && failure.countdown > 0 && !--failure.countdown) {
        failure.failed = name;
        return CUDA_ERROR_UNKNOWN;
    }
    if ((needs & NEEDS_INIT) && (!driver.started || driver.forked))
        return CUDA_ERROR_NOT_INITIALIZED;
    if ((needs & NEEDS_CONTEXT) != NEEDS_CONTEXT)
        return CUDA_SUCCESS;
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->live)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return (needs & NEEDS_HEALTH) == NEEDS_HEALTH ? context->fault : CUDA_SUCCESS;
}

CUresult call_end(CUresult result)
{
    pthread_mutex_unlock(&driver.lock);
    return result;
}

bool start_thread(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    pthread_t thread;
    int error;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !error && !pthread_detach(thread);
}

void test_driver_fail(const char *what)
{
    lock_and_configure();
    plan_failure(what);
    pthread_mutex_unlock(&driver.lock);
}

const char *test_driver_failed_call(void)
{
    const char *name;

    lock_and_configure();
    name = failure.failed;
    pthread_mutex_unlock(&driver.lock);
    return name;
}

int64_t test_driver_count(enum test_driver_resource resource, int gpu)
{
    int64_t count;

    lock_and_configure();
    count = driver.counts[resource][gpu];
    pthread_mutex_unlock(&driver.lock);
    return count;
}

static CUresult start(unsigned flags)
{
    CUresult result = CUDA_SUCCESS;

    if (driver.init_result)
        return driver.init_result;
    if (driver.forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (!driver.visible_count)
        return CUDA_ERROR_NO_DEVICE;
    if (!driver.started && driver.linger_ms)
        result = linger_start();
    driver.started = !result;
    return result;
}

CUresult cuInit(unsigned flags)
{
    return CALL(NEEDS_NOTHING, start(flags));
}

CUresult cuDriverGetVersion(int *version)
{
    return CALL(NEEDS_NOTHING, ANSWER(version, 13000));
}

CUresult cuGetErrorName(CUresult result, const char **name)
{
    switch (result) {
#define NAME(constant, value)                                                                      \
    case value:                                                                                    \
        return ANSWER(name, #constant);
        TEST_DRIVER_RESULTS(NAME)
#undef NAME
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}
