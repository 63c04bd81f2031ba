/* The two processes of one run of rate.py. The receiving one prints frames a second.
 *
 *   ends bridge host|device   publishes on the ring "near" and reads the ring "far"
 *   ends bare host|device     sends from slot to slot with UCX alone, polling, on loopback
 *
 * Frames are not written or read, so that only their transfer is timed. */
#include <dlfcn.h>
#include <errno.h>
#include <gpuring.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { FRAME_SIZE = 1920 * 1080 * 3 / 2, SLOTS = 12, IN_FLIGHT = 4, WARM_UP = 60, FRAMES = 360 };

static bool on_device;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "ends: %s\n", what);
        exit(1);
    }
}

static void must(int result)
{
    require(result == 0, gpuring_error());
}

static void must_ucx(ucs_status_t status)
{
    require(status == UCS_OK, ucs_status_string(status));
}

static void count_arrival(void)
{
    static double start;
    static int arrived;
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    if (++arrived == WARM_UP)
        start = seconds;
    if (arrived == FRAMES)
        printf("%.1f\n", (FRAMES - WARM_UP) / (seconds - start));
}

static struct gpuring_producer *produce(const char *name, struct gpuring_memory *memory)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .slot_size = FRAME_SIZE,
        .slots = SLOTS,
        .memory = on_device ? GPURING_MEMORY_DEVICE : GPURING_MEMORY_HOST,
    };
    struct gpuring_producer *producer;
    struct gpuring *ring;

    must(gpuring_create(name, &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    *memory = (struct gpuring_memory){.struct_size = sizeof *memory};
    must(gpuring_get_memory(ring, memory));
    /* Pages that were never written would all be one page of zeros. */
    if (!on_device)
        memset(memory->writable_base, 1, memory->size);
    gpuring_close(ring);
    return producer;
}

static void write_ring(void)
{
    struct gpuring_memory memory;
    struct gpuring_producer *producer = produce("near", &memory);
    struct gpuring_frame *frame;

    must(gpuring_producer_wait_consumers(producer, 1, GPURING_FOREVER));
    for (int n = 0; n < FRAMES; n++) {
        must(gpuring_reserve(producer, GPURING_FOREVER, &frame));
        frame->used = FRAME_SIZE;
        must(gpuring_publish(frame, GPURING_NO_STREAM));
    }
    gpuring_producer_free(producer);
}

static void read_ring(void)
{
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    struct gpuring *ring;
    int result;

    must(gpuring_open("far", &options, GPURING_FOREVER, &ring));
    must(gpuring_consumer_new(ring, NULL, &consumer));
    while ((result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &frame)) != -EPIPE) {
        must(result);
        count_arrival();
        must(gpuring_release(frame, GPURING_NO_STREAM));
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

/* UCX works in whichever CUDA context is current. */
static void enter_primary_context(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    int (*retain)(void **, int), (*set_current)(void *);

    require(driver, "there is no CUDA driver");
    *(void **)&retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    *(void **)&set_current = dlsym(driver, "cuCtxSetCurrent");
    require(!retain(&context, 0) && !set_current(context), "there is no CUDA context");
}

static ucp_ep_h meet(int peer, ucp_worker_h *worker)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    ucp_address_t *own;
    ucp_ep_h endpoint;
    static char other[65536];
    size_t size;

    setenv("UCX_NET_DEVICES", "lo", 1);
    must_ucx(ucp_init(&params, NULL, &context));
    must_ucx(ucp_worker_create(context, &(ucp_worker_params_t){0}, worker));
    must_ucx(ucp_worker_get_address(*worker, &own, &size));
    require(write(peer, own, size) > 0 && read(peer, other, sizeof other) > 0, "no address came");
    must_ucx(ucp_ep_create(*worker,
                           &(ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                              .address = (ucp_address_t *)other},
                           &endpoint));
    return endpoint;
}

static void finish(ucp_worker_h worker, void *request)
{
    must_ucx(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK);
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    must_ucx(ucp_request_check_status(request));
    ucp_request_free(request);
}

static void run_bare(int peer, bool sends)
{
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
        .memory_type = on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    struct gpuring_memory memory;
    struct gpuring_producer *producer = produce(sends ? "near" : "far", &memory);
    void *requests[IN_FLIGHT];
    ucp_worker_h worker;

    if (on_device)
        enter_primary_context();

    ucp_ep_h endpoint = meet(peer, &worker);
    for (int n = 0; n < FRAMES + IN_FLIGHT; n++) {
        char *slot = (char *)memory.writable_base + n % SLOTS * memory.slot_stride;
        void **request = &requests[n % IN_FLIGHT];

        if (n >= IN_FLIGHT)
            finish(worker, *request);
        if (n >= IN_FLIGHT && !sends)
            count_arrival();
        if (n < FRAMES)
            *request = sends ? ucp_tag_send_nbx(endpoint, slot, FRAME_SIZE, n, &params)
                             : ucp_tag_recv_nbx(worker, slot, FRAME_SIZE, n, UINT64_MAX, &params);
    }
    /* Either end may still owe the other an acknowledgement. */
    require(write(peer, "", 1) == 1, "the other end has gone");
    while (recv(peer, &(char){0}, 1, MSG_DONTWAIT) < 0)
        ucp_worker_progress(worker);
    gpuring_producer_free(producer);
}

int main(int argc, char **argv)
{
    int pair[2], status = 0;

    require(argc == 3, "usage: ends bridge|bare host|device");
    on_device = strcmp(argv[2], "device") == 0;
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0, "there is no socket");

    pid_t child = fork();
    bool sends = child == 0;
    require(child >= 0, "there is no second process");
    close(pair[!sends]);
    if (strcmp(argv[1], "bare") == 0)
        run_bare(pair[sends], sends);
    else if (sends)
        write_ring();
    else
        read_ring();
    if (child)
        waitpid(child, &status, 0);
    return status != 0;
}
