"""Clients and servers."""

import asyncio
import contextlib
import gc
import importlib.util
import os
import resource
import select
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driver
import gpuring
from helpers import (
    PATIENCE,
    SOURCE,
    assert_same,
    built,
    contents,
    finish,
    pattern,
    python,
    running,
    sample,
    until,
)


@contextlib.contextmanager
def serving(answer, **options):
    """Answers each request on another thread."""

    def serve():
        for requests in server.batches(**options):
            for request in requests:
                answer(request)

    with ThreadPoolExecutor(1) as pool, gpuring.server("model") as server:
        done = pool.submit(serve)
        try:
            yield
        finally:
            server.close()
            done.result()


def add_one(request):
    request.reply(contents(request) + 1)


@pytest.fixture
def client(memory):
    with gpuring.client("model", memory=memory) as client:
        yield client


@pytest.fixture
def host_client():
    with gpuring.client("model", memory="host", slots=4) as client:
        yield client


@pytest.fixture
def server():
    with gpuring.server("model") as server:
        yield server


def test_arrays_of_any_size_get_their_replies(client):
    with serving(lambda request: request.reply(np.tile(contents(request), 3))):
        for size in 0, 1, 5000, 300_000, 7:
            x = pattern(size, (size,), "int16")
            assert_same(contents(client.call(x, timeout=PATIENCE)), np.tile(x, 3))


def test_a_reply_is_whatever_a_frame_can_be(client):
    with serving(lambda request: request.reply(request)):
        reply = client.call(sample(3), metadata=b"who", source_number=7, timeout=PATIENCE)
        assert (reply.metadata, reply.source_number) == (b"who", 7)
        for copy in reply, reply.copy("host"):
            assert list(copy.parts) == list(sample(3))
            for name, array in sample(3).items():
                assert_same(contents(copy[name]), array)

        reply = client.call(b"plain", timeout=PATIENCE)
        assert (reply.desc, reply.parts) == (gpuring.Bytes(5), {})
        assert bytes(reply.copy("host")) == b"plain"

        padded = gpuring.Image("rgb24", 64, 48, pitches=(256,))
        reply = client.call(pattern(1), padded, timeout=PATIENCE)
        assert reply.desc == padded
        assert_same(contents(reply), pattern(1))


def test_a_reply_serves_as_a_frame_elsewhere(host_client):
    convert = gpuring.Converter((48, 64), dtype="uint8", layout="nhwc", memory="host")
    with gpuring.create("next", memory="host") as ring:
        consumer = ring.consumer()
        with serving(lambda request: request.reply(pattern(2), "rgb24", metadata=b"new")):
            reply = host_client.call(pattern(1), "rgb24", metadata=b"old", timeout=PATIENCE)
        assert_same(np.asarray(convert(reply))[0], pattern(2))
        ring.producer().publish(reply)
        frame = consumer.acquire(0)
        assert frame.metadata == b"new"
        assert_same(contents(frame), pattern(2))


def test_a_request_and_its_reply_have_an_origin(host_client, host_ring):
    def answer(request):
        request.reply(request.origin.ring.encode(), damaged=True)

    consumer = host_ring.consumer()
    host_ring.producer().publish(b"picture")
    with serving(answer), consumer.acquire(0) as picture:
        reply = host_client.call(b"crop", origin=picture, timeout=PATIENCE)
    assert (bytes(reply), reply.origin.id, reply.damaged) == (b"ring", picture.id, True)


def test_both_are_written_in_place(host_client, server):
    with host_client.reserve(gpuring.Tensor((3,), "int32")):
        pass
    with host_client.reserve(gpuring.Tensor((3,), "int32")) as draft:
        np.asarray(draft)[:] = 1, 2, 3
        draft.metadata = b"sent"
        call = host_client.submit(draft)
    (request,) = server.take(PATIENCE, max_size=2)
    assert request.metadata == b"sent"
    assert not np.asarray(request).flags.writeable
    parts = request.reserve({"twice": request.desc, "big": gpuring.Tensor((99_000,), "uint8")})
    np.multiply(np.asarray(request), 2, out=np.asarray(parts["twice"]))
    np.asarray(parts["big"])[:] = 9
    request.reply()
    assert np.asarray(call.result(0)["twice"]).tolist() == [2, 4, 6]
    assert (np.asarray(call.result()["big"]) == 9).all()


def test_a_view_of_a_request_outlives_its_reply(server):
    client = gpuring.client("model", memory="host", slots=2)
    kept = None
    for number in range(6):
        call = client.submit(np.full(9, number), timeout=PATIENCE)
        (request,) = server.take(PATIENCE)
        kept = np.asarray(request) if kept is None else kept
        request.reply()
        assert call.result(0).desc == gpuring.Bytes(0)
        call.result().close()
    assert kept.tolist() == [0] * 9
    with pytest.raises(ValueError, match="answered"):
        request.reply()


def test_every_way_of_not_answering_fails_the_call(host_client):
    def failure(call):
        with pytest.raises(gpuring.CallFailedError) as caught:
            call.result(PATIENCE)
        return caught.value.strerror

    with gpuring.server("model") as server:
        call = host_client.submit(b"")
        server.take(PATIENCE)[0].fail("too\0dark\n" + "é" * 999)
        assert failure(call).startswith("too?dark?éé")
        assert failure(call).startswith("too?dark")

        call = host_client.submit(b"x")
        view = memoryview(server.take(PATIENCE)[0])
        assert "no reply" in failure(call)
        assert bytes(view) == b"x"

        call, loop = host_client.submit(b""), server.batches(timeout=0.05)
        requests = next(loop)
        with pytest.raises(TypeError, match="cannot publish"):
            requests[0].reply("text")
        with pytest.raises(TimeoutError):
            next(loop)
        assert "no reply" in failure(call)

    call = host_client.submit(b"")
    with pytest.raises(KeyError), gpuring.server("model") as server:
        for request in server:
            request["missing"]
    assert failure(call).startswith("KeyError")


def test_a_call_that_timed_out_is_not_served_and_its_reply_goes_to_nobody(host_client):
    with pytest.raises(TimeoutError, match="no server 'model'"):
        host_client.call(np.array(1), timeout=0.01)
    host_client.submit(np.array(2))
    call = host_client.submit(np.array(3))
    with gpuring.server("model") as server:
        (late,) = server.take(PATIENCE, max_size=4)
        assert contents(late) == 3
        with pytest.raises(TimeoutError):
            call.result(0.01)
        call.cancel()
        call = host_client.submit(np.array(4))
        add_one(late)
        assert not call.done()
        add_one(server.take(PATIENCE)[0])
    assert contents(call.result(0)) == 5


def test_a_client_for_one_call_goes_with_its_reply():
    gc.disable()
    try:
        with serving(add_one):
            reply = gpuring.client("model", memory="host").call(np.array(1), timeout=PATIENCE)
            assert contents(reply) == 2
            del reply
            until(lambda: not os.listdir(os.environ["GPURING_DIR"]))
    finally:
        gc.enable()


def test_kept_replies_give_advice(host_client, short_grace):
    with serving(add_one), pytest.raises(gpuring.HoldLimitError, match=r"reply\.copy"):
        [host_client.call(np.array(n), timeout=PATIENCE) for n in range(5)]


def test_a_batch_waits_for_its_delay(host_client, server):
    calls = [host_client.submit(np.array(n)) for n in range(2)]
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(server.take, PATIENCE, max_size=3, max_delay=PATIENCE)
        with pytest.raises(TimeoutError):
            calls[0].result(0.1)
        calls.append(host_client.submit(np.array(2)))
        assert [contents(request) for request in batch.result()] == [0, 1, 2]


def test_a_descriptor_shows_finished_calls(host_client, server):
    def is_readable(seconds):
        return bool(select.select([host_client], [], [], seconds)[0])

    calls = [host_client.submit(np.array(n)) for n in range(3)]
    requests = server.take(PATIENCE, max_size=3, max_delay=PATIENCE)
    assert not is_readable(0)
    add_one(requests[1])
    requests[0].fail("no")
    assert is_readable(PATIENCE)
    assert host_client.finished() == calls[:2]
    assert not is_readable(0)
    assert host_client.finished() == []
    assert contents(calls[1].result(0)) == 2


def test_threads_share_a_client(host_client):
    def ask(number):
        return int(contents(host_client.call(np.array(number), timeout=PATIENCE)))

    with serving(add_one), ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(200))) == list(range(1, 201))


def test_closing_ends_a_call(host_client):
    call = host_client.submit(b"")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(call.result)
        host_client.close()
        with pytest.raises(ValueError, match="closed"):
            waiting.result(PATIENCE)


def test_tasks_share_a_client_and_a_server(client, server):
    sizes = []

    async def serve():
        async for requests in server.batches(4, 0.002):
            sizes.append(len(requests))
            for request in requests:
                add_one(request)

    async def ask(number):
        return int(contents(await client.call_async(np.array(number), timeout=PATIENCE)))

    async def main():
        cancelled = asyncio.create_task(ask(-5))
        await asyncio.sleep(0.01)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        first, serving = client.submit(np.array(100)), asyncio.create_task(serve())
        assert await asyncio.gather(*map(ask, range(40))) == list(range(1, 41))
        assert contents(await first.result_async(PATIENCE)) == 101
        server.close()
        await serving

    asyncio.run(main())
    assert sum(sizes) == 41
    assert max(sizes) <= 4


def test_a_cancelled_task_leaves_its_half_batch_to_the_next(host_client, server):
    async def main():
        filling = asyncio.create_task(server.take_async(max_size=2, max_delay=PATIENCE))
        while not server.holds:
            await asyncio.sleep(0.001)
        filling.cancel()
        await asyncio.wait([filling])
        add_one(*await server.take_async(PATIENCE))

    call = host_client.submit(np.array(1))
    asyncio.run(main())
    assert contents(call.result(0)) == 2


def test_a_servers_death_ends_its_call_and_the_next_server_carries_on(host_client):
    code = """
        for request in gpuring.server("model"):
            os.kill(os.getpid(), 9)
    """
    with python(code), pytest.raises(gpuring.ServerDiedError, match="died"):
        host_client.call(b"")
    with serving(add_one):
        assert contents(host_client.call(np.array(1), timeout=PATIENCE)) == 2


def test_ctrl_c_ends_a_call_and_an_exit_leaves_nothing():
    code = """
        client = gpuring.client("model", memory="host")
        try:
            client.call(b"")
        except KeyboardInterrupt:
            print("interrupted")
    """
    with gpuring.server("model") as server, python(code) as process:
        (request,) = server.take(PATIENCE)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("interrupted\n", "")
        request.reply(b"late")
    until(lambda: not os.listdir(os.environ["GPURING_DIR"]))


def test_ctrl_c_just_after_a_reply_is_still_ctrl_c(host_client, monkeypatch):
    def send_and_interrupt(*arguments, send=gpuring._native.reply_send):
        send(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(gpuring._native, "reply_send", send_and_interrupt)
    call = host_client.submit(np.array(1))
    with pytest.raises(KeyboardInterrupt), gpuring.server("model") as server:
        for request in server:
            add_one(request)
    assert contents(call.result(PATIENCE)) == 2


@pytest.mark.filterwarnings("error")
def test_a_client_that_cannot_be_served_gives_a_warning(server):
    ring = gpuring.create(".call.model.0123456789abcdef", memory="host")
    with ring, pytest.raises(RuntimeWarning, match="cannot serve"):
        server.take(PATIENCE)


def test_256_clients_fit_the_usual_soft_limit_and_select_still_works():
    code = """
        import resource, select, warnings
        warnings.simplefilter("error")
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 4096))
        with gpuring.server("model") as server:
            for _ in range(256):
                server.take()[0].reply(np.zeros(9000, "u1"))  # each ring grows
            ring = gpuring.create("own", memory="host")
            others = [gpuring.client("x", memory="host"), gpuring.server("y"), ring.consumer()]
            select.select([server, *others, *[os.dup(0) for _ in range(30)]], [], [], 0)
    """
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4096:
        pytest.skip("needs a hard limit of 4,096 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    clients = [gpuring.client("model", memory="host", slots=1) for _ in range(256)]
    calls = [client.submit(b"") for client in clients]
    with python(code) as process:
        finish(process, 4 * PATIENCE)
    assert {call.result(0).shape for call in calls} == {(9000,)}


def test_only_a_pattern_that_starts_with_a_dot_matches_a_clients_ring(host_client, host_ring):
    with gpuring.watch(["*", "?call*"]) as every, gpuring.watch(".call.model.*") as calls:
        assert list(every.rings) == ["ring"]
        assert [*calls.rings, "ring"] == gpuring.ls()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_clients_of_another_users_server_leave_no_pile_of_directories(monkeypatch):
    code = """
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
        for request in gpuring.server("model"):
            request.reply(b"served")
    """
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.setenv("GPURING_DIR", folder)
        with python(code):
            for _ in range(4):
                with gpuring.client("model", memory="host", unix_group=65534) as client:
                    assert len(os.listdir(folder)) == 1
                    assert bytes(client.call(b"", timeout=PATIENCE)) == b"served"
                until(lambda: not any(files for _, _, files in os.walk(folder)))
            with pytest.raises(TimeoutError, match="Unix group"):
                gpuring.client("model", memory="host").call(b"", timeout=0.05)


@pytest.mark.device
@pytest.mark.parametrize("in_place", [False, True])
def test_nothing_is_sent_before_its_gpu_work(in_place):
    work, client = driver.Stream(), gpuring.client("model")

    def late(seed):
        source, array = driver.Memory(pattern(seed)), driver.Array(pattern(0), work)
        work.delay()
        work.copy(array.memory.ptr, source.ptr, source.nbytes)
        return array

    def answer(request):
        assert_same(contents(request), pattern(1))
        if in_place:
            source, target = driver.Memory(pattern(2)), request.reserve(request.desc)
            work.delay()
            work.copy(target.data_ptr, source.ptr, source.nbytes)
        request.reply(None if in_place else late(2))

    with serving(answer):
        for _ in range(2):  # the ring grows for the first
            assert_same(contents(client.call(late(1), timeout=PATIENCE)), pattern(2))


@pytest.mark.parametrize("memory", ["host", pytest.param("device", marks=pytest.mark.gpu)])
def test_the_example(memory, monkeypatch):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    if memory == "host":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with running(sys.executable, SOURCE / "doc/examples/python/calls.py") as example:
        assert finish(example, 4 * PATIENCE)[0].count("100 right replies") == 3


@pytest.mark.device
def test_the_benchmark_in_c():
    with running(built("bench/calls/round_trips"), "device", "0.01") as benchmark:
        assert finish(benchmark)[0].count(" p50 ") == 3
