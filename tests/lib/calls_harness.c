#include "calls.h"

struct gpuring_client *new_client(const char *name, struct gpuring_options options)
{
    struct gpuring_client *client;

    kit();
    options.memory = memory_kind();
    OK(gpuring_client_new(name, &SIZED(gpuring_client_options, .ring = &options), &client));
    return client;
}

struct gpuring_server *new_server(const char *name)
{
    struct gpuring_server *server;

    kit();
    OK(gpuring_server_new(name, NULL, &server));
    return server;
}

struct sent send_request(struct gpuring_client *client, uint64_t size)
{
    struct gpuring_frame *request;
    struct sent call = {.size = size};

    OK(gpuring_client_reserve(client, size, PATIENCE, &request));
    fill(request, WRITING);
    call.seed = request->source_time_ns;
    OK(gpuring_client_send(client, request, stream(WRITING), &call.number));
    return call;
}

int try_receive(struct gpuring_client *client, struct sent call, int64_t timeout_ns)
{
    return gpuring_client_receive(client, &call.number, timeout_ns, &me.frame);
}

void check_reply(struct sent call)
{
    ck_assert_uint_eq(me.frame->used, 2 * call.size);
    ck_assert_int_eq(me.frame->source_time_ns, call.seed + 1);
    release(me.frame);
    ck_assert_uint_eq(wrong_bytes(), 0);
}

void expect_reply(struct gpuring_client *client, struct sent call)
{
    OK(try_receive(client, call, PATIENCE));
    check_reply(call);
}

int try_take(struct gpuring_server *server, int64_t timeout_ns)
{
    return gpuring_server_take(server, 0, timeout_ns, &me.frame, 1);
}

struct gpuring_frame *take(struct gpuring_server *server)
{
    OK(try_take(server, PATIENCE));
    return me.frame;
}

void write_reply(struct gpuring_frame *request)
{
    struct gpuring_part part = SIZED(gpuring_part, .index = 0);

    OK(gpuring_reply_add(request, NULL, NULL, 2 * request->used, &part));
    check(request);
    ck_assert_uint_eq(wrong_bytes(), 0);
    KIT(kit_fill(kit(), stream(WRITING), part.data, part.used, ++request->source_time_ns));
}

void answer(struct gpuring_frame *request)
{
    write_reply(request);
    OK(gpuring_release(request, stream(WRITING)));
}

ACTION(take_one)
{
    take(server());
}

ACTION(serve_forever)
{
    for (struct gpuring_server *ours = server();; answer(me.frame))
        OK(try_take(ours, GPURING_FOREVER));
}

ACTION(send_requests)
{
    for (struct gpuring_client *ours = client(); n > 0; n--)
        send_request(ours, 100);
    settle();
}
