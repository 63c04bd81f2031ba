/* What moves a connection's messages and content once the two ends have met: tls_transport.c by
 * default, or ucx.c. Each connection has its own, so that closing it ends every transfer, whatever
 * state the other end is in. One thread uses it. */
#ifndef BRIDGE_TRANSPORT_H
#define BRIDGE_TRANSPORT_H

#include "carry/bytes.h"
#include "media/context.h"

#define TRANSPORT_SMALLEST_PIECE ((size_t)1 << 20)

/* Messages in one direction are matched in order. Content's tag is its number, from 0. */
#define MESSAGE_TAG UINT64_MAX

enum direction { SEND, RECEIVE };

/* It stays in place until it has ended. A zeroed one has ended. */
struct transfer {
    enum direction direction;
    uint64_t tag;
    uint8_t *data;
    size_t size; /* to send, or the room to receive */
    bool on_device;
    size_t received; /* once it has ended */

    /* The transport's own. */
    _Atomic(void *) pending;
    struct transfer *next;
};

struct transport {
    const struct transport_calls *calls;
    struct slice address; /* for the other end, or empty if it needs none */
    int fd;               /* see arm() */
    bool reaches_slots_on_gpu;
    const char *failure; /* the first, after which no transfer can be trusted */
};

struct transport_calls {
    size_t piece_size;   /* the most content in one transfer */
    bool needs_polling;  /* it works only inside progress() */
    const char *silence; /* what to say if the first message does not come */
    const char *staging; /* and if it cannot reach the slots of a device ring */

    /* Takes the other end's address, which need not outlast the call. */
    enum media_result (*connect)(struct transport *transport, struct slice address);

    void (*start)(struct transport *transport, struct transfer *transfer);
    bool (*has_ended)(struct transport *transport, struct transfer *transfer);

    /* Does some of the work that is due, and gives whether there was any. */
    bool (*progress)(struct transport *transport);

    /* Gives whether the caller may sleep until the descriptor is readable. */
    bool (*arm)(struct transport *transport);

    /* Abandons these transfers, whose memory is in use until then, and frees the transport. */
    void (*close)(struct transport *transport, struct transfer *transfers, size_t count);
};

#endif
