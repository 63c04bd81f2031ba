// Clients and servers.
#include "fixture.hpp"

static gx::client make_client()
{
    gpuring_options ring{};
    ring.memory = memory;
    ring.slots = 2;
    return {"model", stream, ring};
}

static std::uint64_t send_pattern(gx::client &client, std::uint64_t seed)
{
    gx::request request = client.reserve(gx::tensor(GPURING_UINT, 8, {slot_size}), patience);
    ck_assert_int_eq(kit_fill(work, stream, request->data, slot_size, seed), 0);
    return client.send(request);
}

START_TEST(a_client_gets_the_replies_to_its_calls)
{
    gx::client client = make_client();
    gx::server server("model", stream);

    for (std::uint64_t turn = 0; turn < 6; turn += 2) {
        send_pattern(client, turn);
        const std::uint64_t second = send_pattern(client, turn + 1);
        std::uint64_t seed = turn;
        for (gx::request &request : server.take(2, patience, patience)) {
            assert_pattern(request->data, slot_size, seed);
            const gpuring_part reply = request.add_reply_bytes(100);
            ck_assert_int_eq(kit_fill(work, stream, reply.data, reply.used, 10 + seed++), 0);
            request.reply();
        }
        assert_pattern(client.receive(second, patience)->data, 100, 11 + turn);
        assert_pattern(client.receive(0, patience)->data, 100, 10 + turn);
    }
}

START_TEST(a_request_that_leaves_scope_is_neither_sent_nor_answered)
{
    gx::client client = make_client();
    gx::server server("model", stream);
    std::error_code error;

    for (int i = 0; i < 3; i++)
        ck_assert(client.reserve(1, patience));
    ck_assert(server.take(1, 0s, 20ms, error).empty() && error == std::errc::timed_out);

    send_pattern(client, 1);
    server.take(1, 0s, patience).at(0).add_reply_bytes(1);
    ck_assert_int_eq(thrown_by([&] { (void)client.receive(0, patience); }), EREMOTEIO);

    send_pattern(client, 2);
    server.take(1, 0s, patience).at(0).reply_with_error("too dark");
    std::uint64_t call = 0;
    ck_assert(!client.receive(call, patience, error) && call == 2);
    ck_assert_str_eq(gpuring_error(), "too dark");

    gx::request late = client.reserve(1, patience);
    ck_assert_int_eq(thrown_by([&] { (void)client.call(late, 1ms); }), ETIMEDOUT);
    ck_assert(server.take(1, 0s, 20ms, error).empty());
}

void add_call_tests(TCase *any, TCase *)
{
    tcase_add_test(any, a_client_gets_the_replies_to_its_calls);
    tcase_add_test(any, a_request_that_leaves_scope_is_neither_sent_nor_answered);
}
