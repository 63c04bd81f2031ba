"""Several threads or tasks on one consumer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuring
from helpers import PATIENCE

ENDINGS = [("close", gpuring.EndOfStream), ("fail", gpuring.ProducerCrashedError)]


@pytest.mark.parametrize(("end", "error"), ENDINGS)
def test_every_waiting_thread_sees_the_end(ring, monkeypatch, end, error):
    def take_when_all_wait(*arguments):
        waiting.wait(PATIENCE)
        return take(*arguments)

    producer, consumer, waiting = ring.producer(), ring.consumer(), threading.Barrier(4)
    take = gpuring._wait.Taker.get
    with ThreadPoolExecutor(3) as pool, monkeypatch.context() as patch:
        patch.setattr(gpuring._wait.Taker, "get", take_when_all_wait)
        waits = [pool.submit(consumer.acquire, PATIENCE) for _ in range(3)]
        waiting.wait(PATIENCE)
        getattr(producer, end)()
        assert [type(wait.exception()) for wait in waits] == [error] * 3
    with pytest.raises(TimeoutError):
        consumer.acquire(0)  # a later call waits for the next producer


@pytest.mark.parametrize(("end", "error"), ENDINGS)
def test_every_waiting_task_sees_the_end(host_ring, end, error):
    async def main():
        waits = [asyncio.create_task(consumer.acquire_async(PATIENCE)) for _ in range(3)]
        await asyncio.sleep(0)
        getattr(producer, end)()
        return await asyncio.gather(*waits, return_exceptions=True)

    producer, consumer = host_ring.producer(), host_ring.consumer()
    assert list(map(type, asyncio.run(main()))) == [error] * 3


@pytest.fixture
def pipeline():
    """A stage with three frames of b"aa" ahead of it, and a reader behind it."""
    with gpuring.create("x", 2, stages=1, memory="host") as ring, ring.producer() as producer:
        stage, reader = ring.stage(), ring.consumer()
        for _ in range(3):
            producer.publish(b"aa")
    return stage, reader


def test_a_second_task_cannot_loop_over_a_stage(pipeline):
    async def change():
        async for frame in stage:
            memoryview(frame)[0] = ord("b")
            await asyncio.sleep(0.001)
            memoryview(frame)[1] = ord("b")

    async def main():
        return await asyncio.gather(change(), change(), return_exceptions=True)

    stage, reader = pipeline
    first, second = asyncio.run(main())
    assert first is None and isinstance(second, RuntimeError)
    assert [bytes(frame) for frame in reader] == [b"bb"] * 3


@pytest.mark.parametrize("intrusion", [list, next])
def test_a_second_thread_cannot_loop_over_a_stage(pipeline, intrusion):
    stage, reader = pipeline
    with ThreadPoolExecutor(1) as pool:
        for frame in stage:
            memoryview(frame)[0] = ord("b")
            with pytest.raises(RuntimeError, match="looping over this stage"):
                pool.submit(intrusion, stage).result(PATIENCE)
            memoryview(frame)[1] = ord("b")
    assert [bytes(frame) for frame in reader] == [b"bb"] * 3


def test_threads_may_loop_over_a_stage_in_turn(pipeline):
    stage, reader = pipeline
    for frame in stage:
        frame.close()
        break
    with ThreadPoolExecutor(1) as pool:
        loop = iter(stage)
        assert pool.submit(next, loop).result(PATIENCE).sequence == 1
        assert next(loop).sequence == 2
        assert pool.submit(next, loop, None).result(PATIENCE) is None
    assert [frame.sequence for frame in reader] == [0, 1, 2]
