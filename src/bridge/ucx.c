#include "bridge/ucx.h"

#include "media/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#define CLOSE_TIMEOUT (500 * MILLISECOND)
#define IDLE_ROUNDS 100

static ucx_report *report_error;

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

void ucx_prepare(int address_family, ucx_report *report)
{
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
    setenv("UCX_TCP_AF_PRIO", address_family == AF_INET6 ? "inet6" : "inet", 1);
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
    ucx->reaches_slots_on_gpu =
        sees_device_mappings() && attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

enum media_result ucx_open(struct media_context *context, struct ucx *ucx, const char *devices)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucp_address_t *address = NULL;
    ucs_status_t status = open_context(ucx, devices);

    if (!status)
        status = ucp_worker_create(ucx->context, &params, &ucx->worker);
    if (!status)
        status = ucp_worker_get_efd(ucx->worker, &ucx->fd);
    if (!status)
        status = ucp_worker_get_address(ucx->worker, &address, &ucx->address.size);
    ucx->address.data = (const uint8_t *)address;
    return status ? media_fail(context, "UCX %s cannot start on %s: %s", ucp_get_version_string(),
                               devices, ucs_status_string(status))
                  : MEDIA_OK;
}

static void note(struct ucx *ucx, ucs_status_t status)
{
    if (status && !ucx->failure)
        ucx->failure = ucs_status_string(status);
}

static void on_failure(void *ucx, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    note(ucx, status);
}

void ucx_connect(struct ucx *ucx, struct slice address)
{
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)address.data,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_failure, ucx},
    };

    note(ucx, ucp_ep_create(ucx->worker, &params, &ucx->endpoint));
}

static struct transfer begin(struct ucx *ucx, ucs_status_ptr_t request, enum direction direction)
{
    if (!UCS_PTR_IS_ERR(request))
        return (struct transfer){.request = request, .direction = direction};
    note(ucx, UCS_PTR_STATUS(request));
    return (struct transfer){0};
}

struct transfer ucx_start(struct ucx *ucx, enum direction direction, uint64_t tag, void *data,
                          size_t size, bool on_device)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                  .memory_type =
                                      on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};

    if (ucx->failure)
        return (struct transfer){0};
    if (direction == SEND)
        return begin(ucx, ucp_tag_send_nbx(ucx->endpoint, data, size, tag, &params), SEND);
    params.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the request has the length */
    return begin(ucx, ucp_tag_recv_nbx(ucx->worker, data, size, tag, UINT64_MAX, &params), RECEIVE);
}

bool ucx_has_ended(struct ucx *ucx, struct transfer *transfer)
{
    ucp_tag_recv_info_t info = {0};

    if (!transfer->request)
        return true;

    ucs_status_t status = transfer->direction == RECEIVE
                              ? ucp_tag_recv_request_test(transfer->request, &info)
                              : ucp_request_check_status(transfer->request);
    if (status == UCS_INPROGRESS)
        return false;
    note(ucx, status);
    ucp_request_free(transfer->request);
    transfer->request = NULL;
    transfer->size = info.length;
    return true;
}

bool ucx_progress(struct ucx *ucx)
{
    return ucp_worker_progress(ucx->worker);
}

bool ucx_arm(struct ucx *ucx)
{
    ucs_status_t status = ucp_worker_arm(ucx->worker);

    if (status != UCS_ERR_BUSY)
        note(ucx, status);
    return !status;
}

void ucx_disconnect(struct ucx *ucx)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    int64_t deadline_ns = now_ns() + CLOSE_TIMEOUT;

    if (!ucx->endpoint)
        return;

    struct transfer closing = begin(ucx, ucp_ep_close_nbx(ucx->endpoint, &params), SEND);
    ucx->endpoint = NULL;
    while (!ucx_has_ended(ucx, &closing) && now_ns() < deadline_ns)
        ucx_progress(ucx);
    ucx_abandon(ucx, &closing);
}

void ucx_abandon(struct ucx *ucx, struct transfer *transfer)
{
    if (!transfer->request)
        return;
    if (transfer->direction == RECEIVE)
        ucp_request_cancel(ucx->worker, transfer->request);
    ucp_request_free(transfer->request);
    transfer->request = NULL;
}

/* A failure is handled by a chain of callbacks, which do not all count as work. UCX 1.22 frees
 * them twice if any is left when the worker is destroyed. */
static void drain(struct ucx *ucx)
{
    int64_t deadline_ns = now_ns() + CLOSE_TIMEOUT;

    for (int idle = 0; idle < IDLE_ROUNDS && now_ns() < deadline_ns;)
        idle = ucx_progress(ucx) ? 0 : idle + 1;
}

void ucx_close(struct ucx *ucx)
{
    if (ucx->worker)
        drain(ucx);
    if (ucx->address.data)
        ucp_worker_release_address(ucx->worker, (ucp_address_t *)ucx->address.data);
    if (ucx->worker)
        ucp_worker_destroy(ucx->worker);
    if (ucx->context)
        ucp_cleanup(ucx->context);
    *ucx = (struct ucx){0};
}
