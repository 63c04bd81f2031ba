"""Waiting without blocking the event loop."""

import asyncio

import pytest

import gpuring
from helpers import PATIENCE, assert_same, contents, pattern


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def test_one_thread_runs_both_ends(memory, monkeypatch):
    monkeypatch.setattr(gpuring._wait, "SLICE", 2 * PATIENCE)  # only descriptors can wake us
    ring = gpuring.create("x", 1 << 14, slots=2, memory=memory)

    async def produce():
        with ring.producer() as producer:
            for number in range(40):
                await producer.publish_async(pattern(number))

    async def consume(consumer, pause):
        async for frame in consumer:
            assert_same(contents(frame), pattern(frame.sequence))
            await asyncio.sleep(pause)
        return consumer.counts.received

    async def main():
        readers = [consume(ring.consumer(), pause) for pause in (0, 0.002)]
        return await asyncio.gather(*readers, produce())

    assert run(main()) == [40, 40, None]


def test_timeouts_and_cancelling_lose_no_frame(host_ring):
    async def main(producer, consumer):
        with pytest.raises(TimeoutError):
            await consumer.acquire_async(0.01)
        task = asyncio.create_task(consumer.acquire_async())
        await asyncio.sleep(0.01)
        producer.publish(b"abc")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return bytes(await consumer.acquire_async())

    assert run(main(host_ring.producer(), host_ring.consumer())) == b"abc"


def test_closing_ends_every_waiting_task(host_ring):
    async def drain(consumer):
        return [frame async for frame in consumer]

    async def main(consumer):
        asyncio.get_running_loop().call_later(0.01, consumer.close)
        return await asyncio.gather(drain(consumer), drain(consumer))

    assert run(main(host_ring.consumer())) == [[], []]


def test_the_hold_limit_waits_for_other_tasks_and_then_raises(host_ring, monkeypatch):
    async def main(producer):
        first = await producer.reserve_async()
        asyncio.get_running_loop().call_later(0.01, first.close)
        with await producer.reserve_async(), pytest.raises(gpuring.HoldLimitError):
            monkeypatch.setattr(gpuring._wait, "GRACE", 0.1)
            await producer.reserve_async()

    run(main(host_ring.producer()))
