#include "bridge/ucx.h"

#include "bridge/interface.h"
#include "media/clock.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#define CLOSE_TIMEOUT (500 * MILLISECOND)
#define IDLE_ROUNDS 100

/* Between GPUs, UCX sends what fits one of its buffers whole, and anything larger 8 KiB at a time.
 * Its own way of splitting content has no handling of failures. */
#define PIECE_SIZE ((size_t)4 << 20)

struct ucx {
    struct transport transport; /* first, so that either pointer gives the other */
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    struct text failure;
};

static ucx_report *report_error;

static struct ucx *own(struct transport *transport)
{
    return (struct ucx *)transport;
}

/* By itself UCX prints to standard output, and warns of every transfer that was abandoned. */
__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
on_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
       const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    char text[1024];

    (void)file, (void)line, (void)function, (void)component;
    if (level <= UCS_LOG_LEVEL_ERROR) {
        vsnprintf(text, sizeof text, format, arguments);
        report_error("UCX: %s", text);
    }
    return UCS_LOG_FUNC_RC_STOP;
}

/* Before 1.18, UCX does not see a ring's device memory being mapped or unmapped. Its caches would
 * keep a ring's old memory, and use that for new memory at the same address. */
static bool sees_device_mappings(void)
{
    unsigned major, minor, release;

    ucp_get_version(&major, &minor, &release);
    return UCP_VERSION(major, minor) >= UCP_VERSION(1, 18);
}

void ucx_leave_signals(void)
{
    ucs_debug_disable_signal(SIGHUP);
}

enum media_result ucx_prepare(struct media_context *context, int address_family, ucx_report *report)
{
    (void)context;
    report_error = report;
    if (!getenv("UCX_LOG_LEVEL"))
        ucs_log_push_handler(on_log);
    /* A registration pins its memory, so it must go as soon as a ring's old memory is unmapped. */
    setenv("UCX_RCACHE_MAX_UNRELEASED", "0", 0);
    /* A blocking connect to a silent machine would take minutes. */
    setenv("UCX_TCP_CONN_NB", "y", 0);
    /* Without this, an endpoint that reports failures uses TCP even within one machine. */
    setenv("UCX_MM_ERROR_HANDLING", "y", 0);
    /* Each segment costs a system call, and from a GPU a copy. The default is 8 KiB. */
    setenv("UCX_TCP_TX_SEG_SIZE", "512K", 0);
    setenv("UCX_TCP_RX_SEG_SIZE", "512K", 0);
    /* Each connection has its own buffers of 4 MiB on the GPU. By default they come 128 at a time.
     */
    setenv("UCX_RNDV_FRAG_ALLOC_COUNT", "host:128,cuda:4", 0);
    /* From 1.22, one end may map the other's slots, and is not told when those are freed. */
    setenv("UCX_CUDA_IPC_CACHE_MAX_REGIONS", "8", 0);
    /* From 1.17, UCX passes over an interface such as br0, even one that it is told to use. */
    setenv("UCX_TCP_BRIDGE_ENABLE", "y", 0);
    setenv("UCX_TCP_AF_PRIO", address_family == AF_INET6 ? "inet6" : "inet", 1);
    return MEDIA_OK;
}

static ucs_status_t open_context(struct ucx *ucx, const char *devices)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);

    if (status)
        return status;
    status = ucp_config_modify(config, "NET_DEVICES", devices);
    if (!status)
        status = ucp_init(&params, config, &ucx->context);
    ucp_config_release(config);
    if (!status)
        status = ucp_context_query(ucx->context, &attributes);
    ucx->transport.reaches_slots_on_gpu =
        sees_device_mappings() && attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

static enum media_result open_worker(struct media_context *context, struct ucx *ucx,
                                     const char *devices)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucp_address_t *address = NULL;
    ucs_status_t status = open_context(ucx, devices);

    if (!status)
        status = ucp_worker_create(ucx->context, &params, &ucx->worker);
    if (!status)
        status = ucp_worker_get_efd(ucx->worker, &ucx->transport.fd);
    if (!status)
        status = ucp_worker_get_address(ucx->worker, &address, &ucx->transport.address.size);
    ucx->transport.address.data = (const uint8_t *)address;
    return status ? media_fail(context, "UCX %s cannot start on %s: %s", ucp_get_version_string(),
                               devices, ucs_status_string(status))
                  : MEDIA_OK;
}

static void note(struct ucx *ucx, ucs_status_t status)
{
    if (!status || ucx->transport.failure)
        return;
    ucx->failure = text_format("UCX says: %s", ucs_status_string(status));
    ucx->transport.failure = ucx->failure.chars;
}

static void on_failure(void *ucx, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    note(ucx, status);
}

static enum media_result open_endpoint(struct transport *transport, struct slice address)
{
    struct ucx *ucx = own(transport);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)address.data,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_failure, ucx},
    };

    note(ucx, ucp_ep_create(ucx->worker, &params, &ucx->endpoint));
    return MEDIA_OK; /* the first wait finds any failure */
}

static void begin(struct ucx *ucx, struct transfer *transfer, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_ERR(request))
        note(ucx, UCS_PTR_STATUS(request));
    else
        transfer->pending = request;
}

/* For RDMA, UCX registers even what it sends as writable, which fails on a reader's mapping of a
 * host ring. Other memory is writable already. */
static void allow_registration(const struct transfer *transfer)
{
    size_t before = (uintptr_t)transfer->data % (size_t)getpagesize();

    mprotect((uint8_t *)transfer->data - before, before + transfer->size, PROT_READ | PROT_WRITE);
}

static void start(struct transport *transport, struct transfer *transfer)
{
    struct ucx *ucx = own(transport);
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                  .memory_type = transfer->on_device ? UCS_MEMORY_TYPE_CUDA
                                                                     : UCS_MEMORY_TYPE_HOST};

    if (transport->failure)
        return;
    if (transfer->direction == SEND) {
        if (!transfer->on_device && transfer->tag != MESSAGE_TAG)
            allow_registration(transfer);
        begin(ucx, transfer,
              ucp_tag_send_nbx(ucx->endpoint, transfer->data, transfer->size, transfer->tag,
                               &params));
        return;
    }
    params.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the request has the length */
    begin(ucx, transfer,
          ucp_tag_recv_nbx(ucx->worker, transfer->data, transfer->size, transfer->tag, UINT64_MAX,
                           &params));
}

static bool has_ended(struct transport *transport, struct transfer *transfer)
{
    ucp_tag_recv_info_t info = {0};
    void *request = transfer->pending;

    if (!request)
        return true;

    ucs_status_t status = transfer->direction == RECEIVE ? ucp_tag_recv_request_test(request, &info)
                                                         : ucp_request_check_status(request);
    if (status == UCS_INPROGRESS)
        return false;
    note(own(transport), status);
    ucp_request_free(request);
    transfer->pending = NULL;
    transfer->received = info.length;
    return true;
}

static bool progress(struct transport *transport)
{
    return ucp_worker_progress(own(transport)->worker);
}

static bool arm(struct transport *transport)
{
    ucs_status_t status = ucp_worker_arm(own(transport)->worker);

    if (status != UCS_ERR_BUSY)
        note(own(transport), status);
    return !status;
}

static void abandon(struct ucx *ucx, struct transfer *transfer)
{
    if (!transfer->pending)
        return;
    if (transfer->direction == RECEIVE)
        ucp_request_cancel(ucx->worker, transfer->pending);
    ucp_request_free(transfer->pending);
}

static void disconnect(struct ucx *ucx)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    int64_t deadline_ns = now_ns() + CLOSE_TIMEOUT;
    struct transfer closing = {.direction = SEND};

    begin(ucx, &closing, ucp_ep_close_nbx(ucx->endpoint, &params));
    while (!has_ended(&ucx->transport, &closing) && now_ns() < deadline_ns)
        ucp_worker_progress(ucx->worker);
    abandon(ucx, &closing);
}

/* A failure is handled by a chain of callbacks, which do not all count as work. UCX 1.22 frees
 * them twice if any is left when the worker is destroyed. */
static void drain(struct ucx *ucx)
{
    int64_t deadline_ns = now_ns() + CLOSE_TIMEOUT;

    for (int idle = 0; idle < IDLE_ROUNDS && now_ns() < deadline_ns;)
        idle = ucp_worker_progress(ucx->worker) ? 0 : idle + 1;
}

static void close_worker(struct transport *transport, struct transfer *transfers, size_t count)
{
    struct ucx *ucx = own(transport);

    if (ucx->endpoint)
        disconnect(ucx);
    for (size_t i = 0; i < count; i++)
        abandon(ucx, &transfers[i]);
    if (ucx->worker)
        drain(ucx);
    if (ucx->transport.address.data)
        ucp_worker_release_address(ucx->worker, (ucp_address_t *)ucx->transport.address.data);
    if (ucx->worker)
        ucp_worker_destroy(ucx->worker);
    if (ucx->context)
        ucp_cleanup(ucx->context);
    free(ucx);
}

static const struct transport_calls calls = {
    .piece_size = PIECE_SIZE,
    .needs_polling = true,
    .silence = "the other end answers, but nothing comes through UCX, whose own ports must be open "
               "in both directions",
    .staging =
        "this UCX has no CUDA or is older than 1.18, so frames are copied through pinned memory",
    .connect = open_endpoint,
    .start = start,
    .has_ended = has_ended,
    .progress = progress,
    .arm = arm,
    .close = close_worker,
};

enum media_result ucx_open(struct media_context *context, int fd, struct transport **transport)
{
    struct text devices;
    enum media_result result = interface_devices(context, fd, &devices);

    if (result)
        return result;

    struct ucx *ucx = calloc(1, sizeof *ucx);
    if (!ucx)
        return media_fail(context, "out of memory");
    ucx->transport.calls = &calls;
    *transport = &ucx->transport;
    return open_worker(context, ucx, devices.chars);
}
