/* Clients and servers that are killed or stopped. GPURING_TEST_KILLS sets how often. */

#include <gpuring_set.h>

#include "calls.h"

TEST(a_servers_death_ends_the_calls_that_were_under_way_and_no_others, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct sent taken = send_request(caller, 100), queued = send_request(caller, 100);

    kill_peer(in(spawn(), take_one, 0));
    FAILS(try_receive(caller, taken, PATIENCE), -EOWNERDEAD, "before it had replied");
    FAILS(try_receive(caller, queued, PATIENCE), -EOWNERDEAD, "before it took");

    struct sent later = send_request(caller, 200);
    FAILS(try_receive(caller, later, MOMENT), -ETIMEDOUT, "no server");
    struct gpuring_server *ours = server();
    answer(take(ours));
    gpuring_server_free(ours);
    expect_reply(caller, later);
    later = send_request(caller, 200);
    FAILS(try_receive(caller, later, MOMENT), -ETIMEDOUT, "no server");
    gpuring_client_free(caller);
}

TEST(another_server_takes_what_a_dead_one_had_not, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct sent taken = send_request(caller, 100);
    struct peer *doomed = in(spawn(), take_one, 0);
    struct sent answered = send_request(caller, 100), queued = send_request(caller, 100);
    struct gpuring_server *ours = server();

    answer(take(ours));
    kill_peer(doomed);
    FAILS(try_receive(caller, taken, PATIENCE), -EOWNERDEAD);
    expect_reply(caller, answered);
    answer(take(ours));
    expect_reply(caller, queued);
    gpuring_client_free(caller);
    gpuring_server_free(ours);
}

TEST(a_call_outlives_its_server_if_another_is_about_to_join, ANYWHERE)
{
    struct gpuring_client *caller = client();
    struct gpuring_server *first = server();
    struct sent call = send_request(caller, 100);

    answer(take(first));
    expect_reply(caller, call);
    call = send_request(caller, 100);
    gpuring_server_free(first);
    FAILS(try_receive(caller, call, 0), -ETIMEDOUT);
    struct gpuring_server *second = server();
    struct gpuring_frame *request = take(second);
    FAILS(try_receive(caller, call, 300 * MS), -ETIMEDOUT, "waited for stage");
    answer(request);
    expect_reply(caller, call);

    int fd = (int)OK(gpuring_client_fd(caller)), result;
    call = send_request(caller, 100);
    gpuring_server_free(second);
    while ((result = try_receive(caller, call, 0)) == -ETIMEDOUT)
        ck_assert(readable(fd, PATIENCE));
    FAILS(result, -EOWNERDEAD, "before it took");
    FAILS(try_receive(caller, call, 0), -ENOENT);
    ck_assert(!readable(fd, 0));
    gpuring_client_free(caller);
}

static bool lacks_producer(const struct gpuring_frame *request)
{
    struct gpuring_status status = SIZED(gpuring_status, .producers = 0);
    struct gpuring *ring;

    OK(gpuring_frame_ring(request, &ring));
    OK(gpuring_get_status(ring, &status));
    gpuring_close(ring);
    return !status.producers;
}

TEST(a_dead_clients_requests_are_dropped_and_its_memory_is_freed, ANYWHERE)
{
    struct gpuring_server *ours = server();
    struct peer *doomed = in(spawn(), send_requests, 3);
    struct gpuring_frame *request = take(ours);

    kill_peer(doomed);
    EVENTUALLY(lacks_producer(request));
    answer(request);
    EVENTUALLY(try_take(ours, MS) == -ETIMEDOUT ? !files_left() : (ck_abort(), false));
    EVENTUALLY(!count_descriptors("gpuring-slots"));
    gpuring_server_free(ours);
}

TEST(a_stopped_client_delays_nobody_and_is_served_when_it_goes_on, ANYWHERE)
{
    struct peer *stopped = in(spawn(), send_requests, 1);

    stop_peer(stopped);
    struct gpuring_server *ours = server();
    struct gpuring_client *caller = client();
    struct sent call = send_request(caller, 200);
    answer(take(ours));
    expect_reply(caller, call);
    continue_peer(stopped);
    struct gpuring_frame *request = take(ours);
    stop_peer(stopped);
    OK(gpuring_reply_add(request, NULL, NULL, 1 << 20, NULL));
    OK(gpuring_release(request, stream(WRITING)));
    settle();
    kill_peer(stopped);
    gpuring_client_free(caller);
    gpuring_server_free(ours);
}

/* word[n] counts its replies. Some calls are given up early, so that late replies occur. */
static ACTION(call_forever)
{
    struct gpuring_client *caller = client(.slots = 4);
    uint64_t random = kit_now_ns();

    for (;;) {
        struct sent calls[3];
        uint32_t count = 1 + random_below(&random, COUNT(calls));
        for (uint32_t i = 0; i < count; i++)
            calls[i] = send_request(caller, random_below(&random, 1 << random_below(&random, 16)));
        for (uint32_t i = 0; i < count; i++) {
            int64_t timeout = random_below(&random, 8) ? PATIENCE : 1000;
            int result = try_receive(caller, calls[i], timeout);
            if (result == -ETIMEDOUT && timeout < PATIENCE) {
                gpuring_client_abandon(caller, calls[i].number);
            } else if (result != -EOWNERDEAD) {
                OK(result);
                check_reply(calls[i]);
                board->word[n]++;
            }
        }
    }
}

static int descriptors_of(const struct peer *peer)
{
    return count_entries(text("/proc/%d/fd", peer->pid));
}

static void await_reply(int client)
{
    long before = board->word[client];

    EVENTUALLY(board->word[client] > before);
}

/* The first client is never killed. Nor is the first of two servers, so that leaks can show. */
TEST_EACH(kills_give_no_wrong_reply_hang_or_leak, NEEDS_QUICK_STARTS, 2)
{
    enum { CLIENTS = 3 };
    const char *asked = getenv("GPURING_TEST_KILLS");
    long kills = asked ? strtol(asked, NULL, 10) : 6;
    int count = CLIENTS + 1 + _i;
    struct peer *peers[CLIENTS + 2];
    uint64_t random = 28 + _i;

    peers[0] = start(spawn(), call_forever, 0);
    peers[CLIENTS] = start(spawn(), serve_forever, 0);
    await_reply(0);
    stop_peer(peers[0]);
    int at_first = descriptors_of(peers[CLIENTS]);
    continue_peer(peers[0]);
    for (int i = 1; i < CLIENTS; i++)
        peers[i] = start(spawn(), call_forever, i);
    if (_i)
        peers[count - 1] = start(spawn(), serve_forever, 0);

    for (; kills > 0; kills--) {
        int i = random_below(&random, 2) ? count - 1 : 1 + (int)random_below(&random, CLIENTS - 1);
        if (random_below(&random, 4)) /* the others may die as they start */
            await_reply(i < CLIENTS ? i : 0);
        nap(random_below(&random, 10 * MS));
        kill_peer(peers[i]);
        peers[i] = i < CLIENTS ? start(spawn(), call_forever, i) : start(spawn(), serve_forever, 0);
    }
    for (int i = 0; i < CLIENTS; i++)
        await_reply(i);
    for (int i = count - 1; i >= 0; i--)
        if (i != CLIENTS)
            kill_peer(peers[i]);
    EVENTUALLY(descriptors_of(peers[CLIENTS]) < at_first - 3);
    EVENTUALLY(files_left() == 0);
    kill_peer(peers[CLIENTS]);
}
