/* Clients and servers, while all is well or a caller is at fault. */
#include "calls.h"

#include <pthread.h>

static void finish_with(struct gpuring_client *client, struct gpuring_server *server)
{
    gpuring_client_free(client);
    gpuring_server_free(server);
}

TEST_EACH(requests_of_any_size_get_their_replies_whoever_starts_first, ANYWHERE, 2)
{
    struct gpuring_server *ours = _i ? server() : NULL;
    struct gpuring_client *caller = client(.slots = 2);

    for (uint64_t size = 0; size < 3000000; size = size * 9 + 5) {
        struct sent call = send_request(caller, size);
        ours = ours ? ours : server();
        answer(take(ours));
        expect_reply(caller, call);
    }
    finish_with(caller, ours);
    ck_assert_int_eq(files_left(), 0);
}

TEST(a_reply_is_a_frame_of_its_own_parts, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct gpuring_server *ours = server();
    struct gpuring_part part = SIZED(gpuring_part, .index = 0);
    struct gpuring_frame *frame;
    struct gpuring *ring;
    struct gpuring_desc image, tensor;
    uint8_t pixels[64 * 64], copy[sizeof pixels];
    uint64_t call;

    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * 7);
    OK(gpuring_desc_image(&image, GPURING_GRAY8, 64, 64, 0));
    OK(gpuring_desc_tensor(&tensor, GPURING_UINT, 8, 1, (int64_t[]){100}));
    OK(gpuring_client_reserve(caller, 1000, PATIENCE, &frame));
    OK(gpuring_add_part(frame, "x", &tensor, NULL));
    OK(gpuring_add_part(frame, "reply.y", &tensor, NULL));
    FAILS(gpuring_client_send(caller, frame, GPURING_NO_STREAM, &call), -EINVAL, "reply.y");
    FAILS(gpuring_reply_fail(frame, "no"), -EINVAL);
    frame->parts = 1;
    OK(gpuring_add_part(frame, "y", &tensor, NULL));
    ck_assert_uint_eq(frame->metadata_capacity, GPURING_DEFAULT_METADATA);
    OK(gpuring_client_send(caller, frame, GPURING_NO_STREAM, &call));

    frame = take(ours);
    OK(gpuring_reply_add(frame, "y", &image, 0, &part));
    OK(gpuring_client_ring(caller, &ring));
    OK(gpuring_buffer_copy(ring, part.data, pixels, part.used, GPURING_NO_STREAM));
    gpuring_close(ring);
    OK(gpuring_reply_add(frame, "x", &tensor, 0, NULL));
    FAILS(gpuring_reply_add(frame, "y", &tensor, 0, NULL), -EINVAL, "already");
    FAILS(gpuring_reply_add(frame, NULL, &tensor, 0, NULL), -EINVAL, "first");
    memset(frame->metadata, 'm', frame->metadata_used = frame->metadata_capacity);
    OK(gpuring_release(frame, GPURING_NO_STREAM));

    OK(gpuring_client_receive(caller, &call, PATIENCE, &frame));
    ck_assert_uint_eq(frame->parts, 2);
    ck_assert_uint_eq(frame->desc.image.width, 64);
    ck_assert_uint_eq(frame->metadata_used, GPURING_DEFAULT_METADATA);
    OK(gpuring_copy_out(frame, copy, sizeof copy, NULL, GPURING_NO_STREAM));
    ck_assert_mem_eq(copy, pixels, sizeof pixels);
    OK(gpuring_get_part(frame, 0, &part));
    ck_assert_str_eq(part.name, "y");
    ck_assert_ptr_eq(part.data, frame->data);
    OK(gpuring_find_part(frame, "x", &part));
    ck_assert(part.index == 1 && part.offset == sizeof pixels && part.used == 100);
    FAILS(gpuring_find_part(frame, "reply.x", &part), -ENOENT);
    FAILS(gpuring_select_parts(frame, ""), -EINVAL, "once");
    OK(gpuring_release(frame, GPURING_NO_STREAM));
    finish_with(caller, ours);
}

TEST(calls_end_in_order_with_a_reply_a_failure_or_nothing, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct gpuring_server *ours = server();
    struct gpuring_frame *requests[5];
    struct sent calls[4], oldest = {0};

    for (int i = 0; i < 4; i++)
        calls[i] = send_request(caller, 100 + i);
    ck_assert_int_eq(gpuring_server_take(ours, PATIENCE, PATIENCE, requests, 4), 4);
    OK(gpuring_cancel(requests[3], GPURING_NO_STREAM));
    OK(gpuring_release(requests[2], GPURING_NO_STREAM));
    OK(gpuring_reply_fail(requests[1], "too dark\n%s"));
    OK(gpuring_release(requests[1], GPURING_NO_STREAM));
    FAILS(try_receive(caller, oldest, MOMENT), -ETIMEDOUT, SERVER, "stage");
    answer(requests[0]);

    FAILS(try_receive(caller, calls[3], PATIENCE), -EREMOTEIO, "no reply");
    OK(try_receive(caller, oldest, 0));
    check_reply(calls[0]);
    FAILS(try_receive(caller, oldest, 0), -EREMOTEIO, "too dark?%s");
    OK(try_receive(caller, oldest, 0));
    ck_assert(me.frame->used == 0 && me.frame->parts == 0);
    release(me.frame);
    FAILS(try_receive(caller, oldest, PATIENCE), -ENOENT);
    FAILS(try_receive(caller, calls[0], PATIENCE), -ENOENT);
    finish_with(caller, ours);
}

TEST(abandoned_calls_are_not_served_and_their_late_replies_go_to_nobody, ANYWHERE)
{
    struct gpuring_client *caller = client(.slots = 2);
    struct gpuring_frame *frame;
    struct sent call;

    for (int i = 0; i < 2; i++) {
        OK(gpuring_client_reserve(caller, 1, PATIENCE, &frame));
        FAILS(gpuring_client_call(caller, frame, GPURING_NO_STREAM, MS, &frame), -ETIMEDOUT,
              "no server 'model'");
    }
    FAILS(gpuring_client_reserve(caller, 1, MOMENT, &frame), -ETIMEDOUT, "no server 'model'");
    struct gpuring_server *ours = server();
    while (gpuring_client_reserve(caller, 1, 0, &frame))
        FAILS(try_take(ours, MS), -ETIMEDOUT);
    OK(gpuring_cancel(frame, GPURING_NO_STREAM));

    for (int i = 0; i < 5; i++) {
        call = send_request(caller, 100);
        frame = take(ours);
        gpuring_client_abandon(caller, call.number);
        call = send_request(caller, 200);
        answer(frame);
        FAILS(try_receive(caller, call, MS), -ETIMEDOUT);
        answer(take(ours));
        expect_reply(caller, call);
    }
    finish_with(caller, ours);
}

/* With the second, an earlier call is still wanted when the stuck one is given up. */
TEST_EACH(later_calls_do_not_wait_for_one_that_was_abandoned, ANYWHERE, 2)
{
    struct gpuring_client *caller = client(.slots = 4);
    struct gpuring_server *ours = server();
    int fd = (int)OK(gpuring_client_fd(caller));
    struct sent earlier = send_request(caller, 100), stuck = send_request(caller, 100),
                later = send_request(caller, 100);
    struct gpuring_frame *first = take(ours), *kept = take(ours);

    answer(take(ours));
    if (_i)
        gpuring_client_abandon(caller, stuck.number);
    answer(first);
    expect_reply(caller, earlier);
    if (!_i) {
        FAILS(try_receive(caller, later, MS), -ETIMEDOUT);
        gpuring_client_abandon(caller, stuck.number);
    }
    ck_assert(readable(fd, PATIENCE));
    expect_reply(caller, later);
    for (int i = 0; i < 100; i++) { /* round the log, and through growths */
        later = send_request(caller, (uint64_t)i * 500);
        if (i == 90)
            answer(kept);
        answer(take(ours));
        expect_reply(caller, later);
    }
    finish_with(caller, ours);
}

TEST(only_a_reader_with_a_cursor_of_its_own_in_one_ring_can_skip, ANYWHERE)
{
    struct gpuring_consumer_options kinds[] = {
        SIZED(gpuring_consumer_options, .role = GPURING_WORKER, .group = "jobs"),
        SIZED(gpuring_consumer_options, .role = GPURING_STAGE),
        SIZED(gpuring_consumer_options, .flags = GPURING_FOLLOW)};
    struct gpuring_client *caller = client();
    struct gpuring_consumer *reader;
    struct gpuring *ring;

    OK(gpuring_client_ring(caller, &ring));
    for (int i = 0; i < COUNT(kinds); i++) {
        OK(gpuring_consumer_new(ring, &kinds[i], &reader));
        FAILS(gpuring_consumer_skip_to(reader, 1), -EINVAL, "cannot skip");
        gpuring_consumer_free(reader);
    }
    FAILS(gpuring_consumer_skip_to(NULL, 1), -EINVAL);
    gpuring_close(ring);
    gpuring_client_free(caller);
}

TEST(a_request_that_is_published_and_not_sent_harms_no_call, ANYWHERE)
{
    struct gpuring_client *caller = client(.slots = 2);
    struct gpuring_server *ours = server();
    struct gpuring_frame *stray;

    for (int i = 0; i < 3; i++) {
        OK(gpuring_client_reserve(caller, 1, PATIENCE, &stray));
        OK(gpuring_publish(stray, GPURING_NO_STREAM));
        struct sent call = send_request(caller, 100);
        answer(take(ours));
        expect_reply(caller, call);
        call = send_request(caller, 200); /* so that the slots change roles */
        answer(take(ours));
        expect_reply(caller, call);
    }
    finish_with(caller, ours);
}

TEST(a_client_is_told_when_its_own_replies_have_every_slot, ANYWHERE)
{
    struct gpuring_client *caller = client(.slots = 1);
    struct gpuring_server *ours = server();
    struct sent call = send_request(caller, 100);

    answer(take(ours));
    FAILS(gpuring_client_reserve(caller, 1, PATIENCE, &me.frame), -ENOBUFS, "replies");
    expect_reply(caller, call);
    send_request(caller, 100);
    finish_with(caller, ours);
}

TEST(a_request_that_was_passed_on_keeps_its_slot_until_it_is_released, ANYWHERE)
{
    struct gpuring_client *caller = client(.slots = 1);
    struct gpuring_server *ours = server();
    struct sent call = send_request(caller, 100);
    struct gpuring_frame *request = take(ours);

    write_reply(request);
    OK(gpuring_pass_on(request, stream(WRITING)));
    FAILS(gpuring_pass_on(request, stream(WRITING)), -EINVAL, "once");
    FAILS(gpuring_reply_add(request, "more", NULL, 1, NULL), -EINVAL);
    FAILS(gpuring_copy_in(request, "x", 1, NULL, GPURING_NO_STREAM), -EINVAL);
    expect_reply(caller, call);
    FAILS(gpuring_client_reserve(caller, 1, MOMENT, &me.frame), -ETIMEDOUT, "stage");
    request->source_time_ns = call.seed;
    release(request);
    send_request(caller, 100);
    finish_with(caller, ours);
}

TEST(a_release_on_a_quicker_stream_does_not_send_a_reply_early, NEEDS_CUDA)
{
    struct gpuring_client *caller = client(.slot_size = FRAME_SIZE);
    struct gpuring_server *ours = server();
    struct sent call = send_request(caller, 100);
    struct gpuring_frame *request = take(ours);

    stall(WRITING);
    write_reply(request);
    OK(gpuring_pass_on(request, stream(WRITING)));
    OK(gpuring_release(request, stream(SPARE)));
    FAILS(try_receive(caller, call, MOMENT), -ETIMEDOUT, "GPU work");
    unstall(WRITING);
    expect_reply(caller, call);
    finish_with(caller, ours);
}

TEST(a_slow_kernel_delays_only_its_own_client, NEEDS_CUDA)
{
    struct gpuring_client *slow = client(.slot_size = FRAME_SIZE);
    struct gpuring_client *quick = client(.slot_size = FRAME_SIZE);
    struct gpuring_server *ours = server();
    struct sent late = send_request(slow, 100), call = send_request(quick, 100);
    struct gpuring_frame *request;

    /* Joining a ring may wait for the GPU, so that comes before the stall. */
    answer(take(ours));
    answer(take(ours));
    expect_reply(slow, late);
    expect_reply(quick, call);

    stall(SPARE);
    OK(gpuring_client_reserve(slow, 100, PATIENCE, &request));
    fill(request, SPARE);
    late.seed = request->source_time_ns;
    OK(gpuring_client_send(slow, request, stream(SPARE), &late.number));
    call = send_request(quick, 200);
    answer(take(ours));
    expect_reply(quick, call);
    FAILS(try_take(ours, MOMENT), -ETIMEDOUT);
    unstall(SPARE);
    answer(take(ours));
    expect_reply(slow, late);
    finish_with(slow, ours);
    gpuring_client_free(quick);
}

TEST(servers_share_requests_oldest_first, ANYWHERE)
{
    struct gpuring_client *callers[2] = {client(), client()};
    struct gpuring_server *servers[2] = {server(), server()};
    struct sent calls[6];

    for (int i = 0; i < 4; i++) { /* so that each server has joined each client */
        calls[0] = send_request(callers[i % 2], 1);
        answer(take(servers[i / 2]));
        expect_reply(callers[i % 2], calls[0]);
    }
    for (int i = 0; i < COUNT(calls); i++)
        calls[i] = send_request(callers[i % 3 == 2], 100);
    settle();
    for (int i = 0; i < COUNT(calls); i++) {
        ck_assert_int_eq(take(servers[i / 3])->source_time_ns, calls[i].seed);
        answer(me.frame);
        expect_reply(callers[i % 3 == 2], calls[i]);
    }
    for (int i = 0; i < 2; i++)
        finish_with(callers[i], servers[i]);
}

TEST(a_server_takes_only_its_own_name, ANYWHERE)
{
    const char *names[] = {"a*", "a", "a.b", "[a]", "a\\", "ab"};
    struct gpuring_client *callers[COUNT(names)];

    for (int i = 0; i < COUNT(names); i++)
        send_request(callers[i] = new_client(names[i], SIZED(gpuring_options, .slots = 1)), i);
    for (int i = 0; i < COUNT(names); i++) {
        struct gpuring_server *ours = new_server(names[i]);
        ck_assert_uint_eq(take(ours)->used, i);
        answer(me.frame);
        FAILS(try_take(ours, 5 * MS), -ETIMEDOUT);
        gpuring_server_free(ours);
    }
    for (int i = 0; i < COUNT(names); i++)
        gpuring_client_free(callers[i]);
}

TEST(bad_names_and_options_are_refused, ANYWHERE)
{
    struct gpuring_client *caller;
    struct gpuring_server *ours;
    struct gpuring_options ring = SIZED(gpuring_options, .stages = 1);
    struct gpuring_client_options options = SIZED(gpuring_client_options, .ring = &ring);

    FAILS(gpuring_client_new("", NULL, &caller), -EINVAL, "empty");
    FAILS(gpuring_server_new("a/b", NULL, &ours), -EINVAL, "slash");
    FAILS(gpuring_server_new(text("%064d", 0), NULL, &ours), -EINVAL, "63");
    FAILS(gpuring_client_new(SERVER, &options, &caller), -EINVAL, "stage");
    ring = SIZED(gpuring_options, .metadata_size = GPURING_MAX_METADATA);
    FAILS(gpuring_client_new(SERVER, &options, &caller), -EINVAL, "64512");
    ck_assert(!caller && !ours && !files_left());
}

TEST(a_ring_that_is_no_clients_is_reported_once, ANYWHERE)
{
    struct gpuring_server *ours = server();
    struct gpuring_client *caller = client();

    OK(create_ring(".call." SERVER ".0123456789abcdef", SIZED(gpuring_options, .slots = 2)));
    FAILS(try_take(ours, PATIENCE), -ENXIO, "0123456789abcdef", "stage");
    struct sent call = send_request(caller, 100);
    answer(take(ours));
    expect_reply(caller, call);
    finish_with(caller, ours);
}

TEST(descriptors_show_requests_and_endings, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct gpuring_server *ours = server();
    int client_fd = (int)OK(gpuring_client_fd(caller)),
        server_fd = (int)OK(gpuring_server_fd(ours));
    struct sent first = send_request(caller, 100), second = send_request(caller, 100);

    while (try_take(ours, 0) == -ETIMEDOUT)
        ck_assert(readable(server_fd, PATIENCE));
    ck_assert(!readable(client_fd, 0));
    answer(me.frame);
    ck_assert(readable(client_fd, PATIENCE));
    FAILS(try_receive(caller, second, 0), -ETIMEDOUT);
    ck_assert(readable(client_fd, 0));
    expect_reply(caller, first);
    ck_assert(!readable(client_fd, 0));
    OK(gpuring_cancel(take(ours), GPURING_NO_STREAM));
    ck_assert(readable(client_fd, PATIENCE));
    FAILS(try_receive(caller, second, 0), -EREMOTEIO);
    gpuring_server_free(ours);
    FAILS(try_receive(caller, second, 0), -ENOENT);
    ck_assert(!readable(client_fd, 0));

    first = send_request(caller, 100);
    gpuring_client_interrupt(caller, 1);
    FAILS(try_receive(caller, first, PATIENCE), -ECANCELED);
    gpuring_client_free(caller);
}

/* Gives its argument if all went well. The harness's words are for one thread. */
static void *call_often(void *caller)
{
    for (uint64_t i = 0; i < 200; i++) {
        struct gpuring_frame *frame;
        uint64_t mine = (uintptr_t)&frame + i;
        if (gpuring_client_reserve(caller, 0, PATIENCE, &frame))
            return NULL;
        frame->source_number = mine;
        if (gpuring_client_call(caller, frame, GPURING_NO_STREAM, PATIENCE, &frame) ||
            frame->source_number != ~mine || gpuring_release(frame, GPURING_NO_STREAM))
            return NULL;
    }
    return caller;
}

TEST(threads_share_a_client, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct gpuring_server *ours = server();
    pthread_t threads[4];
    void *result;

    for (int i = 0; i < COUNT(threads); i++)
        ck_assert(!pthread_create(&threads[i], NULL, call_often, caller));
    for (int i = 0; i < 200 * COUNT(threads); i++) {
        struct gpuring_frame *request = take(ours);
        request->source_number = ~request->source_number;
        OK(gpuring_release(request, GPURING_NO_STREAM));
    }
    for (int i = 0; i < COUNT(threads); i++)
        ck_assert(!pthread_join(threads[i], &result) && result);
    finish_with(caller, ours);
}
