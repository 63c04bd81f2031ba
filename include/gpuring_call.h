/* gpuring: calling a server in another process. The conventions are those of gpuring.h. */
#ifndef GPURING_CALL_H
#define GPURING_CALL_H

#include "gpuring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Calling ==
 *
 * A client sends frames as requests to the servers that have a name, and gets a frame in reply to
 * each. It has a ring of its own, named .call.NAME.ID, and the servers are that ring's stage. A
 * reply is written beside its request, in the same slot.
 *
 * Any number of threads may use a client at once. pthread_cancel() takes no effect in the calls of
 * a client or a server.
 */

/* Bytes of a server's name, and of the name of a reply's part. */
#define GPURING_MAX_SERVER_NAME 63
#define GPURING_MAX_REPLY_PART_NAME 57

#define GPURING_DEFAULT_CALLS 8

struct gpuring_client;
struct gpuring_server;

struct gpuring_client_options {
    uint32_t struct_size;
    uint32_t reserved;
    /* For its ring, as in gpuring_create(), with no stages and up to 63 KiB of metadata. Each call
     * takes a slot until its reply is released, and the default is 8 slots. May be NULL. */
    const struct gpuring_options *ring;
    int64_t spin_ns; /* how long a wait for a reply spins before it sleeps */
};

/* Makes a client, without waiting for a server. options may be NULL. It fails as gpuring_create()
 * does. */
int gpuring_client_new(const char *name, const struct gpuring_client_options *options,
                       struct gpuring_client **client);

/* Abandons the calls that are under way. Held frames stay valid. client may be NULL. */
void gpuring_client_free(struct gpuring_client *client);

/* Borrows a frame for a request, as gpuring_reserve_size() does. Send it, or give it to
 * gpuring_cancel(). It gives -ENOBUFS if half of the slots are reserved already, or if replies that
 * are yet to be received or released have them all. */
int gpuring_client_reserve(struct gpuring_client *client, uint64_t size, int64_t timeout_ns,
                           struct gpuring_frame **request);

/* Publishes a request as gpuring_publish() does, and gives the call's number, which counts from 1.
 * The call waits for a server, and is under way until it is received or abandoned. */
int gpuring_client_send(struct gpuring_client *client, struct gpuring_frame *request,
                        gpuring_stream stream, uint64_t *call);

/* Waits for a call to end, and borrows its reply. Release that as any frame. If *call is 0, it is
 * set to the oldest call. Calls end in the order of sending.
 *
 * A call may also end with -EREMOTEIO, when the server has failed or cancelled it, and with
 * -EOWNERDEAD, when the server that took it has died, or the last server has gone and no other has
 * come within 250 ms. The message for a failure is the server's own. -ENOENT says that there is no
 * such call. After any other result, such as -ETIMEDOUT, the call is still under way. */
int gpuring_client_receive(struct gpuring_client *client, uint64_t *call, int64_t timeout_ns,
                           struct gpuring_frame **reply);

/* Gives a call up. No server starts on it, no later call waits for it, and a late reply is thrown
 * away. Any number may be given. */
void gpuring_client_abandon(struct gpuring_client *client, uint64_t call);

/* Sends a request and receives its reply. After any failure but -EINVAL, which leaves the caller
 * with the request, the call is over. */
int gpuring_client_call(struct gpuring_client *client, struct gpuring_frame *request,
                        gpuring_stream stream, int64_t timeout_ns, struct gpuring_frame **reply);

/* Gives the client's ring, for calls such as gpuring_stream_order(). Close the handle when done. */
int gpuring_client_ring(struct gpuring_client *client, struct gpuring **ring);

/* As gpuring_producer_interrupt(), for a client. */
void gpuring_client_interrupt(struct gpuring_client *client, int on);

/* A descriptor for poll or epoll, readable while a call has ended and is yet to be received. It may
 * also be readable for nothing, until the next gpuring_client_receive(). The client owns it; never
 * read it. Asking must not overlap with another call on this client or its frames. */
int gpuring_client_fd(struct gpuring_client *client);

/* == Serving == */

struct gpuring_server_options {
    uint32_t struct_size;
    uint32_t ring_flags; /* enum gpuring_flag, for opening each client's ring */
    /* How long a wait spins before it sleeps. The default spins only while requests come close
     * together: up to 1 ms for those on the GPU, and 20 us for the others. */
    int64_t spin_ns;
};

/* Starts to serve up to 1,024 clients of a name, as they appear. Servers of one name share the
 * requests. Rings are opened as by gpuring_set_new(). options may be NULL. */
int gpuring_server_new(const char *name, const struct gpuring_server_options *options,
                       struct gpuring_server **server);

/* Held requests stay valid, and can still be answered. server may be NULL. */
void gpuring_server_free(struct gpuring_server *server);

/* Borrows up to max_requests finished requests, oldest first, and gives how many. It waits up to
 * timeout_ns for the first. It then waits for more until that one is fill_ns old.
 *
 * Each is a stage's frame. gpuring_release() or gpuring_pass_on() sends its reply, which has the
 * request's metadata and facts unless they were changed. gpuring_cancel() fails the call.
 *
 * -ENXIO comes once for each client that cannot be served: log the message, and carry on. The other
 * failures are those of gpuring_set_next(). Only one thread at a time may take. The memory of
 * clients that have gone is freed during this call. */
int gpuring_server_take(struct gpuring_server *server, int64_t fill_ns, int64_t timeout_ns,
                        struct gpuring_frame **requests, uint32_t max_requests);

/* Makes room for a reply beside its request, and says where to write it. The ring grows if it must.
 * With desc NULL the reply is size plain bytes, and otherwise size is not read.
 *
 * name is NULL for a reply that is one image or tensor. Otherwise each call adds a part with a new
 * name. The request and the reply may have GPURING_MAX_PARTS together, where one that has no parts
 * counts as one. In the request's frame, the names start with "reply.". */
int gpuring_reply_add(struct gpuring_frame *request, const char *name,
                      const struct gpuring_desc *desc, uint64_t size, struct gpuring_part *part);

/* Makes the reply a failure, with a message that is cut to fit gpuring_error(). Release the request
 * as usual. */
int gpuring_reply_fail(struct gpuring_frame *request, const char *message);

/* As gpuring_producer_interrupt(), for a server. */
void gpuring_server_interrupt(struct gpuring_server *server, int on);

/* As gpuring_set_fd(), for gpuring_server_take(). */
int gpuring_server_fd(struct gpuring_server *server);

#ifdef __cplusplus
}
#endif

#endif
