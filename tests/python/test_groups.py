"""Durable groups, and readers that expect several producers."""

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
