/* One UCX worker with one endpoint, and transfers on it. Each connection has its own, so that
 * closing it ends every transfer, whatever state the other end is in. */
#ifndef BRIDGE_UCX_H
#define BRIDGE_UCX_H

#include "carry/bytes.h"
#include "media/context.h"

/* Zero it first. */
struct ucx {
    struct ucp_context *context;
    struct ucp_worker *worker;
    struct ucp_ep *endpoint;
    struct slice address; /* for the other end */
    int fd;               /* see ucx_arm() */
    bool reaches_slots_on_gpu;
    const char *failure; /* the first, of the endpoint or any transfer */
};

enum direction { SEND, RECEIVE };

struct transfer {
    void *request; /* NULL once it has ended */
    enum direction direction;
    size_t size; /* that was received */
};

/* Sets UCX up for the whole process. Call it before there are threads. Its errors go to report. */
typedef void ucx_report(const char *format, ...);
void ucx_prepare(int address_family, ucx_report *report);

/* devices is as UCX_NET_DEVICES. Close it whatever the result. */
enum media_result ucx_open(struct media_context *context, struct ucx *ucx, const char *devices);

/* These leave any failure in the struct. Transfers with one tag are matched in order. */
void ucx_connect(struct ucx *ucx, struct slice address);
struct transfer ucx_start(struct ucx *ucx, enum direction direction, uint64_t tag, void *data,
                          size_t size, bool on_device);
bool ucx_has_ended(struct ucx *ucx, struct transfer *transfer);

/* Does some of the work that is due, and gives whether there was any. */
bool ucx_progress(struct ucx *ucx);

/* Gives whether the caller may sleep until the descriptor is readable. */
bool ucx_arm(struct ucx *ucx);

/* To finish: disconnect, abandon every transfer, and close. Memory is in use until the last. */
void ucx_disconnect(struct ucx *ucx);
void ucx_abandon(struct ucx *ucx, struct transfer *transfer);
void ucx_close(struct ucx *ucx);

#endif
