#include "bridge/ucx.h"

static enum media_result refuse(struct media_context *context)
{
    return media_fail(context, "--ucx needs a gpuring-bridge that was built with UCX: install "
                               "libucx-dev, and build gpuring from source");
}

void ucx_leave_signals(void)
{
}

enum media_result ucx_prepare(struct media_context *context, int address_family, ucx_report *report)
{
    (void)address_family, (void)report;
    return refuse(context);
}

enum media_result ucx_open(struct media_context *context, int fd, struct transport **transport)
{
    (void)fd, (void)transport;
    return refuse(context);
}
