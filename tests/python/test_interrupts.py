"""Ctrl-C costs a lossless reader neither a frame nor the end of the stream."""

import signal
import sys

import pytest

import gpuring
from helpers import finish, python

# The signal goes to another thread, so the waiting one sees it only as the frame arrives.
DURING_A_WAIT = """
    import signal, threading, time
    ring = gpuring.open("ring")
    consumer, producer = ring.consumer(), ring.producer()

    def interrupt():
        while not trying:
            time.sleep(0.01)
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)
        {event}

    trying = False
    threading.Thread(target=interrupt).start()
    try:
        trying = True
        {wait}
    except KeyboardInterrupt:
        print("interrupted")
    try:
        print(bytes(consumer.acquire(5).copy("host")))
    except gpuring.EndOfStream:
        print("end")
"""


@pytest.mark.parametrize("wait", ["consumer.acquire()", "list(consumer)"])
@pytest.mark.parametrize(
    ("event", "then"), [("producer.publish(b'kept')", "b'kept'"), ("producer.close()", "end")]
)
def test_what_arrives_with_ctrl_c_is_still_there(ring, wait, event, then):
    with python(DURING_A_WAIT.format(wait=wait, event=event)) as process:
        assert finish(process)[0].split() == ["interrupted", then]


@pytest.mark.skipif(
    sys.version_info < (3, 11), reason="does not apply: 3.10 runs handlers as any call returns"
)
def test_a_storm_of_interrupts_loses_no_frame(host_ring):
    def interrupt(number, frame):
        if armed:
            raise KeyboardInterrupt

    consumer, producer, seen, armed = host_ring.consumer(), host_ring.producer(), [], False
    usual = signal.signal(signal.SIGALRM, interrupt)
    try:
        for number in range(2000):
            producer.publish(b"a")
            try:
                signal.setitimer(signal.ITIMER_REAL, (1 + number % 40) * 1e-6)
                armed = True
                frame = consumer.acquire(0)
                armed = False
            except KeyboardInterrupt:
                armed = False
                frame = consumer.acquire(0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            seen.append(frame.sequence)
            frame.close()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    assert seen == list(range(2000))


def test_a_latest_reader_is_not_given_the_interrupted_frame(host_ring, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    consumer, producer = host_ring.consumer("latest"), host_ring.producer()
    producer.publish(b"old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gpuring._frame, "contents", interrupt)
        consumer.acquire(0)
    producer.publish(b"new")
    assert bytes(consumer.acquire(0)) == b"new"
