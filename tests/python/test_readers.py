"""Every kind of reader."""

import asyncio
import contextlib
import itertools
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuring
from helpers import PATIENCE, assert_same, contents, pattern, publishing


def test_lossless_gets_every_frame_and_then_the_end(ring):
    with ring.consumer() as consumer:
        with publishing(ring, map(pattern, range(50))):
            for number, frame in enumerate(consumer):
                assert_same(contents(frame), pattern(number))
        assert consumer.counts == (50, 0, 0)

        ring.producer().publish(b"again")
        assert consumer.acquire(PATIENCE).sequence == 50
        with pytest.raises(gpuring.EndOfStream):
            consumer.acquire(PATIENCE)
        with pytest.raises(TimeoutError):
            consumer.acquire(0)


@pytest.mark.parametrize(("role", "received"), [("lossy", range(15, 25)), ("latest", [24])])
def test_a_slow_reader_skips(ring, role, received):
    with ring.consumer(role) as consumer:
        with ring.producer() as producer:
            for number in range(25):
                producer.publish(pattern(number), timeout=PATIENCE)
        frames = [frame.copy("host") for frame in consumer]
        assert consumer.counts == (len(received), received[0], 0)
    assert frames[0].skipped == received[0]
    for frame, number in zip(frames, received, strict=True):
        assert_same(np.asarray(frame), pattern(number))


def test_workers_share_the_frames(ring):
    workers = [ring.consumer("worker", group="pool") for _ in range(3)]
    with publishing(ring, map(pattern, range(30))):
        numbers = [workers[turn % 3].acquire(PATIENCE).sequence for turn in range(30)]
    assert numbers == list(range(30))


def test_a_late_reader_can_start_at_the_newest(ring):
    with ring.producer() as producer:
        producer.publish(b"old")
        producer.publish(b"new")
        assert bytes(ring.consumer(newest=True).acquire(PATIENCE).copy("host")) == b"new"


@pytest.mark.parametrize("role", ["lossless", "lossy"])
def test_a_late_reader_can_start_at_the_oldest(ring, role):
    with ring.producer() as producer:
        for _ in range(ring.slots + 3):
            producer.publish(b"a", timeout=PATIENCE)
        consumer = ring.consumer(role, oldest=True)
    assert [frame.sequence for frame in consumer] == list(range(3, ring.slots + 3))
    assert consumer.counts == (ring.slots, 3, 0)


def test_stages_pass_a_frame_on_although_their_views_live():
    with gpuring.create("cloud", 1 << 16, slots=1, stages=2, memory="host") as ring:
        producer, reader = ring.producer(), ring.consumer()
        first, second = ring.stage(0), ring.stage(1)
    producer.publish(np.arange(6, dtype=np.float32))
    with first.acquire(0) as frame:
        points = np.from_dlpack(frame)
        points *= 2
    with second.acquire(0) as frame:
        frame.desc, frame.metadata = gpuring.Tensor((2, 2), "float32"), b"cropped"
    frame = reader.acquire(0)
    assert_same(np.asarray(frame), np.float32([[0, 2], [4, 6]]))
    assert frame.metadata == b"cropped"


def test_a_stage_drops_what_it_does_not_finish(memory):
    with gpuring.create("x", 1, stages=1, memory=memory) as ring:
        reader, producer = ring.consumer(), ring.producer()
        for number in range(6):
            producer.publish(bytes([number]))
        with ring.stage() as stage:
            stage.acquire(PATIENCE).cancel()
            with pytest.warns(RuntimeWarning, match="never closed"):
                stage.acquire(PATIENCE)
            for frame in stage:
                frame.close()
                break
        with pytest.warns(RuntimeWarning, match="left early"), ring.stage() as stage:
            list(itertools.islice(stage, 1))
        with pytest.raises(KeyError), ring.stage() as stage:
            for frame in stage:
                if frame.sequence == 5:
                    raise KeyError
    producer.close()
    assert [frame.sequence for frame in reader] == [2, 4]


def change_half(frame):
    memoryview(frame)[0] = ord("b")
    raise KeyError


def plain_loop(stage):
    with contextlib.suppress(KeyError):
        for frame in stage:
            change_half(frame)


def comprehension(stage):
    with contextlib.suppress(KeyError):
        _ = [change_half(frame) for frame in stage]


def cancelled_loop(stage):
    async def loop():
        with contextlib.suppress(asyncio.CancelledError):
            async for frame in stage:
                memoryview(frame)[0] = ord("b")
                asyncio.current_task().cancel()
                await asyncio.sleep(PATIENCE)

    asyncio.run(loop())


@pytest.mark.parametrize("loop", [plain_loop, comprehension, cancelled_loop])
def test_a_caught_exception_never_passes_on_half_a_frame(loop):
    with gpuring.create("x", 2, stages=1, memory="host") as ring:
        reader = ring.consumer()
        with ring.stage() as stage:
            with ring.producer() as producer:
                producer.publish(b"aa")
                producer.publish(b"cc")
            loop(stage)
            with pytest.warns(RuntimeWarning, match="left early"):
                assert len(list(stage)) == 1
    assert [bytes(frame) for frame in reader] == [b"cc"]


@pytest.mark.parametrize("stop", ["close", "another thread's with"])
def test_stopping_a_stage_never_passes_on_half_a_frame(stop):
    with gpuring.create("x", 2, stages=1, memory="host") as ring:
        reader, producer, stage = ring.consumer(), ring.producer(), ring.stage()
    producer.publish(b"aa")
    for frame in stage:
        memoryview(frame)[0] = ord("b")
        if stop == "close":
            stage.close()  # as a signal handler might
        else:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(stage.__exit__, None, None, None).result()
        with pytest.raises(TimeoutError):
            reader.acquire(0)
        memoryview(frame)[1] = ord("b")
    assert bytes(reader.acquire(0)) == b"bb"


def test_the_descriptor_works_with_select(ring):
    with ring.producer() as producer, ring.consumer() as consumer:
        assert select.select([consumer], [], [], 0)[0] == []
        producer.publish(b"abc")
        assert select.select([consumer], [], [], PATIENCE)[0] == [consumer]
        assert consumer.acquire(0).sequence == 0


def test_waiting_for_consumers(host_ring):
    with host_ring.producer() as producer, host_ring.consumer():
        producer.wait_consumers(1, PATIENCE)
        with pytest.raises(TimeoutError):
            producer.wait_consumers(2, 0.12)


def test_another_thread_can_end_a_wait(ring):
    consumer = ring.consumer()
    closer = threading.Timer(0.1, consumer.close)  # which runs only if the wait frees the GIL
    closer.start()
    assert list(consumer) == []
    closer.join()


def test_a_thread_that_waits_for_consumers_lets_others_publish(host_ring):
    with ThreadPoolExecutor(1) as pool, host_ring.producer() as producer:
        waiting = pool.submit(producer.wait_consumers, 1, PATIENCE)
        time.sleep(0.1)
        for _ in range(200):
            producer.publish(b"abc", timeout=2)
        with host_ring.consumer():
            waiting.result()


def test_a_waiting_thread_lets_others_have_their_turn(host_ring):
    with ThreadPoolExecutor(1) as pool, host_ring.producer() as producer, host_ring.consumer():
        for _ in range(host_ring.slots):
            producer.publish(b"abc")
        pool.submit(producer.reserve, timeout=10)
        time.sleep(0.1)
        start = time.monotonic()
        producer.fileno()
        producer.wait_consumers(1, 2)
        assert time.monotonic() - start < 2


def test_a_live_producer_costs_only_the_reader_that_is_behind(ring):
    slow, quick = ring.consumer(), ring.consumer()
    with ring.producer(live=True) as producer:
        for number in range(25):
            producer.publish(b"x", timeout=PATIENCE)
            assert quick.acquire(PATIENCE).sequence == number
    seen = [frame.sequence for frame in slow]
    assert seen == list(range(seen[0], 25)) and slow.counts == (len(seen), seen[0], 0)


def test_counts_include_the_drops_before_an_ending(host_ring):
    consumer = host_ring.consumer()
    with host_ring.producer() as producer:
        producer.drop()
        producer.publish(b"x")
        producer.drop()
        producer.drop()
    assert [frame.dropped for frame in consumer] == [1]
    assert consumer.counts == (1, 0, 0) and consumer.counts.dropped == 3
    assert "dropped=3" in repr(consumer.counts)
    assert [member.dropped for member in gpuring.stat("ring").members] == [3]
