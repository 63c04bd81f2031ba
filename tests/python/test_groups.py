"""Durable groups, and readers that expect several producers."""

import asyncio
import contextlib

import pytest

import gpuring
from helpers import PATIENCE, python


@pytest.mark.parametrize("durable", [True, False])
def test_only_a_durable_group_keeps_frames_for_a_restarted_worker(ring, durable):
    with ring.producer() as producer:
        ring.consumer("worker", group="pool", durable=durable).close()
        for _ in range(8):
            producer.publish(b"queued")
        worker = ring.consumer("worker", group="pool", durable=durable)
        producer.publish(b"late")
    assert [frame.sequence for frame in worker] == (list(range(9)) if durable else [8])
    assert worker.counts == ((9, 0, 0) if durable else (1, 8, 0))


def test_removing_an_absent_group_frees_the_producer(host_ring):
    host_ring.consumer("worker", group="pool", durable=True).close()
    with host_ring.producer() as producer:
        for _ in range(host_ring.slots):
            producer.publish(b"queued")
        with pytest.raises(TimeoutError, match="pool"):
            producer.reserve(timeout=0.01)
        host_ring.remove_group("pool")
        producer.publish(b"free", timeout=0)
    with pytest.raises(FileNotFoundError, match="pool"):
        host_ring.remove_group("pool")


@pytest.mark.parametrize("options", [{"durable": True}, {"producers": -1}, {"producers": 63}])
def test_bad_options(host_ring, options):
    with pytest.raises(ValueError):
        host_ring.consumer(**options)


def test_the_stream_waits_for_a_late_producer(ring):
    consumer = ring.consumer(producers=2)
    ring.producer().publish(b"early")
    assert consumer.acquire(PATIENCE).sequence == 0
    with pytest.raises(TimeoutError):
        consumer.acquire(0.01)
    ring.producer().publish(b"late")
    assert [frame.sequence for frame in consumer] == [1]


def test_one_producers_crash_is_raised_while_another_goes_on(host_ring):
    consumer = host_ring.consumer(producers=2)
    code = "producer = gpuring.open('ring').producer(); os.kill(os.getpid(), 9)"
    with host_ring.producer() as survivor, python(code):
        with pytest.raises(gpuring.ProducerCrashedError):
            consumer.acquire(PATIENCE)
        survivor.publish(b"on")
    assert [bytes(frame) for frame in consumer] == [b"on"]


def test_a_replacement_inherits_a_durable_group_and_counts_its_queue():
    old = gpuring.create("x", 64, memory="host")
    old.consumer("worker", group="pool", durable=True).close()
    first = old.producer()
    for _ in range(5):
        first.publish(b"old")
    new = gpuring.create("x", 1 << 16, memory="host", replace=True)
    with new.producer() as second:
        second.publish(b"queued")
        worker = new.consumer("worker", group="pool", durable=True)
    assert [bytes(frame) for frame in worker] == [b"queued"]
    assert worker.counts == (1, 5, 0)


def in_a_block(worker, error):
    with worker.acquire(0):
        raise error


def with_a_view(worker, error):
    with worker.acquire(0) as frame:
        view = frame.__dlpack__()
        raise error(id(view))


def in_a_loop(worker, error):
    for _ in enumerate(worker):
        raise error


def in_an_async_loop(worker, error):
    async def work():
        with contextlib.suppress(error):
            async for _ in worker:
                raise error

    asyncio.run(work())


def behind_a_generator(worker, error):
    with worker:
        for _ in (frame for frame in worker):
            raise error


def after_closing(worker, error):
    with worker:
        for frame in worker:
            frame.close()
            raise error


def never_but_breaks(worker, error):
    with worker:
        for _ in worker:
            break


def never_but_breaks_a_generator(worker, error):
    def jobs():
        with worker, worker.acquire(0) as frame:
            yield frame

    for _ in jobs():
        break


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize(
    ("raises", "lost"),
    [
        *(
            (way, 1)
            for way in (in_a_block, with_a_view, in_a_loop, in_an_async_loop, behind_a_generator)
        ),
        *((way, 0) for way in (after_closing, never_but_breaks, never_but_breaks_a_generator)),
    ],
)
def test_a_job_that_raised_is_lost_and_the_next_frame_says_so(ring, raises, lost, error):
    worker, fellow = (ring.consumer("worker", group="pool") for _ in range(2))
    with ring.producer() as producer:
        for _ in range(3):
            producer.publish(b"job")
    with contextlib.suppress(error):
        raises(worker, error)
    assert [(frame.sequence, frame.lost) for frame in fellow] == [(1, lost), (2, 0)]
    assert fellow.counts == (3 - lost, 0, lost)


def test_an_uncaught_exception_loses_only_the_open_job(host_ring):
    fellow = host_ring.consumer("worker", group="pool")
    with host_ring.producer() as producer:
        for _ in range(3):
            producer.publish(b"job")
    code = """
        worker = gpuring.open("ring").consumer("worker", group="pool")
        with worker.acquire(0) as done:
            view = np.asarray(done)
        undone = worker.acquire(0)
        1 / 0
    """
    with python(code) as process:
        assert process.wait(PATIENCE) == 1
    assert [(frame.sequence, frame.lost) for frame in fellow] == [(2, 1)]
