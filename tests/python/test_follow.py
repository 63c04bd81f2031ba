"""Readers and stages that move to the ring that replaces theirs."""

import asyncio

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, contents, pattern


def replace(size, memory, **options):
    return gpuring.create("ring", size, memory=memory, replace=True, **options)


@pytest.mark.parametrize("waits", ["blocking", "asyncio"])
def test_a_loop_goes_on_in_a_larger_ring(memory, waits):
    async def read():
        return [contents(frame) async for frame in consumer]

    arrays = [pattern(seed, (side, side)) for seed, side in enumerate([8, 8, 300, 300])]
    old = replace(64, memory)
    consumer, first = old.consumer(follow=True), old.producer()
    for array in arrays[:2]:
        first.publish(array)
    with replace(300 * 300, memory) as new, new.producer() as second:
        second.wait_consumers(1, PATIENCE)
        for array in arrays[2:]:
            second.publish(array)
    seen = asyncio.run(read()) if waits == "asyncio" else list(map(contents, consumer))
    for actual, expected in zip(seen, arrays, strict=True):
        assert_same(actual, expected)
    assert consumer.counts == (4, 0, 0)


@pytest.mark.device
@pytest.mark.parametrize("start", ["host", "device", "device with a promised stream"])
def test_frames_follow_the_kind_of_memory_and_old_ones_stay_valid(start):
    kinds = ["host", "device", "host"] if start == "host" else ["device", "host", "device"]
    stream = driver.Stream() if "stream" in start else None
    consumer, producers, frames = None, [], []
    for seed, kind in enumerate(kinds):
        with replace(1 << 16, kind) as ring:
            consumer = consumer or ring.consumer(follow=True, stream=stream)
            producers.append(ring.producer())
        producers[-1].publish(pattern(seed))
        frames.append(consumer.acquire(PATIENCE))
    assert [frame.memory for frame in frames] == kinds
    for seed, frame in enumerate(frames):
        with frame:
            assert_same(contents(frame), pattern(seed))
    assert consumer.holds == 0


def test_a_lossy_followers_counts_add_up(memory):
    old = replace(1, memory)
    consumer, first = old.consumer("lossy", follow=True), old.producer()
    for _ in range(25):
        first.publish(b"a")
    with replace(1 << 16, memory) as new, new.producer() as second:
        for _ in range(30):
            second.publish(b"b")
    gaps = [frame.skipped for frame in consumer]
    assert consumer.counts == (len(gaps), sum(gaps), 0)
    assert len(gaps) + sum(gaps) == 55


def test_a_stage_follows_too():
    old = replace(1, "host", stages=1)
    stage, reader, first = old.stage(follow=True), old.consumer(follow=True), old.producer()
    first.publish(np.uint8([1]))
    with replace(1 << 16, "host", stages=1) as new, new.producer() as second:
        second.wait_consumers(2, PATIENCE)
        second.publish(np.uint8([2, 3]))
    for frame in stage:
        np.asarray(frame)[:] *= 10
    assert [np.asarray(frame).tolist() for frame in reader] == [[10], [20, 30]]


def test_a_move_is_no_frame_and_no_error(host_ring):
    follower, other = host_ring.consumer(follow=True), host_ring.consumer()
    with replace(1 << 21, "host") as new, new.producer() as producer:
        producer.wait_consumers(1, PATIENCE)
        with pytest.raises(TimeoutError):
            follower.acquire(0)
        with pytest.raises(gpuring.RingReplacedError):
            other.acquire(0)
        producer.publish(b"new")
        assert bytes(follower.acquire(PATIENCE)) == b"new"


def test_an_early_reader_cannot_follow(host_ring):
    with pytest.raises(ValueError, match="early frame cannot be verified"):
        host_ring.consumer(early=True, follow=True)
