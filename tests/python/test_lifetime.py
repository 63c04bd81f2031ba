"""A slot returns when its frame is closed and its last view is gone, and not before."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuring
from helpers import PATIENCE, assert_same, contents, pattern, publishing

VIEWS = {
    "dlpack": lambda frame: np.from_dlpack(frame)[1:],
    "buffer": lambda frame: np.asarray(frame)[1:],
    "memoryview": lambda frame: memoryview(frame)[1:],
    "frombuffer": lambda frame: np.frombuffer(frame, np.uint8).reshape(frame.shape)[1:],
    "plane": lambda frame: np.from_dlpack(frame.planes[0])[1:],
}


@pytest.mark.parametrize("borrow", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("close", [True, False])
def test_a_slice_keeps_its_slot_for_ten_laps(borrow, close):
    with gpuring.create("x", 1 << 14, slots=2, memory="host") as ring:
        producer, consumer = ring.producer(), ring.consumer()
    producer.publish(pattern(0), "rgb24")
    frame = consumer.acquire(0)
    view = borrow(frame)
    if close:
        frame.close()
    del frame
    for number in range(1, 21):
        producer.publish(pattern(number), timeout=0)
        consumer.acquire(0).close()
    assert_same(np.asarray(view), pattern(0)[1:])
    assert consumer.holds == 1
    del view
    assert consumer.holds == 0


def test_the_slot_needs_both_the_frame_and_every_view(memory):
    with gpuring.create("x", 100, slots=1, memory=memory) as ring:
        producer, consumer = ring.producer(), ring.consumer()
    producer.publish(b"first")
    frame = consumer.acquire(PATIENCE)
    frame.__dlpack__()
    keepers = [frame.__dlpack__(), frame.__dlpack__(max_version=(1, 0))]
    for let_go in (frame.close, keepers.pop, keepers.pop):
        with pytest.raises(TimeoutError):
            producer.publish(b"second", timeout=0)
        let_go()
    producer.publish(b"second", timeout=PATIENCE)


def test_a_closed_frame_lends_nothing(host_ring):
    with host_ring.producer() as producer, host_ring.consumer() as consumer:
        producer.publish(pattern(0), "rgb24")
        frame = next(consumer)
    assert frame.shape == (48, 64, 3)
    for borrow in (*VIEWS.values(), contents):
        with pytest.raises(ValueError, match="closed"):
            borrow(frame)


def test_a_view_outlives_everything_and_dies_on_another_thread():
    with (
        gpuring.create("x", 1 << 14, memory="host") as ring,
        ring.producer() as producer,
        ring.consumer() as consumer,
    ):
        producer.publish(pattern(0))
        views = [np.from_dlpack(next(consumer))]
    del ring, producer, consumer
    gc.collect()
    assert_same(views[0], pattern(0))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(views.clear).result()
    with pytest.raises(FileNotFoundError):
        gpuring.open("x", 0)


@pytest.mark.parametrize("slots", [2, 10])
def test_the_obvious_loop(slots):
    ring = gpuring.create("x", 1 << 14, slots=slots, memory="host")
    with ring.consumer() as consumer, publishing(ring, map(pattern, range(100))):
        for frame in consumer:
            array = np.from_dlpack(frame)
            assert_same(array, pattern(frame.sequence))
        assert consumer.counts.received == 100


def test_views_in_reference_cycles_do_not_stop_the_loop(host_ring, short_grace):
    with host_ring.consumer() as consumer, publishing(host_ring, map(pattern, range(6))):
        for frame in consumer:
            cycle = [np.from_dlpack(frame)]
            cycle.append(cycle)
            gc.collect()  # which moves it to the oldest generation
        assert consumer.counts.received == 6


def test_the_loop_waits_for_a_thread_that_has_its_views(host_ring):
    with host_ring.consumer() as consumer, publishing(host_ring, map(pattern, range(3))):
        views = [np.from_dlpack(next(consumer)) for _ in range(2)]
        threading.Timer(0.1, views.clear).start()
        assert next(consumer).sequence == 2


def test_too_many_views_raise_and_lose_nothing(ring, short_grace):
    with ring.consumer() as consumer, publishing(ring, map(pattern, range(5))):
        views = []
        with pytest.raises(gpuring.HoldLimitError, match=r"2 frames.*max_holds.*frame\.copy\(\)"):
            for frame in consumer:
                views.append(frame.__dlpack__())
        views.clear()
        assert [frame.sequence for frame in consumer] == [2, 3, 4]


def test_copies_hold_no_slots(ring):
    with ring.consumer() as consumer, publishing(ring, map(pattern, range(30))):
        copies = [frame.copy() for frame in consumer]
    ring.close()
    for number, copy in enumerate(copies):
        assert (copy.sequence, copy.memory, copy.readonly) == (number, ring.memory, False)
        assert_same(np.from_dlpack(copy, device="cpu"), pattern(number))


def test_a_view_of_the_only_slot_raises_instead_of_hanging(memory, short_grace):
    ring = gpuring.create("x", 1 << 14, slots=1, memory=memory)
    with ring.consumer() as consumer, publishing(ring, map(pattern, range(3))):
        with pytest.raises(gpuring.HoldLimitError, match="more slots"):
            for frame in consumer:
                view = frame.__dlpack__()
        del view
        assert [frame.sequence for frame in consumer] == [1, 2]


def test_workers_whose_views_fill_the_ring_raise_instead_of_hanging(short_grace):
    ring = gpuring.create("x", 1 << 14, slots=3, memory="host")
    workers = [ring.consumer("worker", group="pool") for _ in range(3)]
    with publishing(ring, map(pattern, range(4))):
        views = [np.from_dlpack(next(worker)) for worker in workers]
        with pytest.raises(gpuring.HoldLimitError, match="more slots"):
            next(workers[0])
        views.clear()
        assert next(workers[0]).sequence == 3


def test_an_idle_ring_is_no_reason_to_raise(host_ring, short_grace):
    with host_ring.producer() as producer, host_ring.consumer() as consumer:
        producer.publish(b"abc")
        view = memoryview(next(consumer))
        with pytest.raises(TimeoutError):
            consumer.acquire(0.5)
        assert view == b"abc"
