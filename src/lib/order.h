/* Ordering work on CUDA streams. The caller has entered the GPU's context. */
#ifndef GR_ORDER_H
#define GR_ORDER_H

#include "gpu.h"
#include "protocol/layout.h"

struct gr_order {
    struct gr_tickets *host; /* NULL until registered */
    cu_pointer device;
};

/* Lets the GPU reach a table of tickets, and proves with a real call that it can write there.
 * Gives -ENOTSUP if it cannot. */
int gr_order_open(struct gr_order *order, const struct gr_gpu *gpu, struct gr_tickets *tickets,
                  size_t size);
void gr_order_close(struct gr_order *order, const struct gr_gpu *gpu);

/* Refuses a capturing stream: a graph would replay one ticket for ever. */
int gr_order_check_stream(cu_stream stream);

/* Waits for a stream, or for GPURING_ALL_STREAMS. */
int gr_order_sync(cu_stream stream);

/* Makes then wait for what is queued on first. Either may be GPURING_ALL_STREAMS. */
int gr_order_chain(const struct gr_gpu *gpu, cu_stream first, cu_stream then);

/* Queues the payment of a ticket, or a wait for one. */
int gr_order_pay(const struct gr_order *order, cu_stream stream, uint32_t slot, uint32_t member,
                 uint64_t ticket);
int gr_order_await(const struct gr_order *order, cu_stream stream, uint32_t slot, uint32_t member,
                   uint64_t ticket);

#endif
