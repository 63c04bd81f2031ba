/* The vocabulary of the tests of calls. A reply is the pattern after its request's. */
#ifndef CALLS_H
#define CALLS_H

#include <gpuring_call.h>

#include "harness/harness.h"

#define SERVER "model"

#define client(...) new_client(SERVER, SIZED(gpuring_options, __VA_ARGS__))
#define server() new_server(SERVER)
struct gpuring_client *new_client(const char *name, struct gpuring_options options);
struct gpuring_server *new_server(const char *name);

struct sent {
    uint64_t number, size;
    int64_t seed;
};

struct sent send_request(struct gpuring_client *client, uint64_t size);
int try_receive(struct gpuring_client *client, struct sent call, int64_t timeout_ns);
void check_reply(struct sent call); /* in me.frame, which it releases */
void expect_reply(struct gpuring_client *client, struct sent call);

int try_take(struct gpuring_server *server, int64_t timeout_ns);
struct gpuring_frame *take(struct gpuring_server *server);
void write_reply(struct gpuring_frame *request); /* twice as large, on WRITING */
void answer(struct gpuring_frame *request);

ACTION(take_one); /* and keep it */
ACTION(serve_forever);
ACTION(send_requests); /* n, and keep them under way */

#endif
