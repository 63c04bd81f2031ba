/* The messages that attachments exchange. Any change to them needs a new version.
 *
 *     joining:  ASK ->, <- WELCOME (control block, wake-up descriptor, slot memories, any mailbox)
 *     linking:  HELLO ->, <- PEER (pidfd), PEER_BACK (pidfd) ->
 *     growing:  GROWN (slot memory, mailbox) into the mailbox, and MEMORY_CHANGED -> to each link
 *
 * The opening message has no descriptor: a stopped member would leave it in flight, and the
 * kernel limits how many one user may have there. */
#ifndef GR_HANDSHAKE_H
#define GR_HANDSHAKE_H

#include "protocol/layout.h"

#define GR_HANDSHAKE_VERSION 2
#define GR_MESSAGE_FDS (3 + GR_MAX_GENERATIONS)

enum gr_message_kind {
    GR_ASK = 1,
    GR_WELCOME,
    GR_REFUSED,
    GR_HELLO,
    GR_PEER,
    GR_PEER_BACK,
    GR_MEMORY_CHANGED,
    GR_GROWN
};

/* The first two fields keep their place in every version. */
struct gr_message {
    uint64_t magic;
    uint32_t version;
    uint32_t kind;
    uint64_t sender;                 /* its attachment id */
    uint64_t process;                /* from gr_process_token() */
    uint64_t ring_id;                /* 0 while it has no ring */
    int64_t created_ns;              /* when that ring was made, on the machine's clock */
    uint64_t generations;            /* of a welcome: one bit for each slot memory */
    uint64_t slot_size, memory_size; /* of a growth */
};

_Static_assert(sizeof(struct gr_message) == 72, "handshake");

/* Fills in the magic and version, and sends without blocking. Gives 0 or a negative errno. */
int gr_handshake_send(int socket, struct gr_message message, const int *fds, int fd_count);

/* Receives without blocking. flags is 0 or MSG_PEEK. On success the caller owns fds, where unused
 * entries are -1. Gives -EAGAIN, -EPIPE for a hang-up, or an error with a message: -EPROTO for
 * another version. */
int gr_handshake_receive(int socket, int flags, struct gr_message *message,
                         int fds[GR_MESSAGE_FDS]);

void gr_handshake_close(int fds[GR_MESSAGE_FDS]);

#endif
