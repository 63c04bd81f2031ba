"""One member of a pipeline: member.py ROLE RING. Each prints a line of JSON for all that it meets.

A frame's words count up from its number, and a stage signs it.
"""

import itertools
import json
import select
import sys
import time

import numpy as np

import gpuring

WITH_PART = 16 << 20  # the stage adds one to smaller frames, which can make the ring grow


def say(event, **fields):
    print(json.dumps({"event": event, **fields}), flush=True)


def words(number, size):
    return np.arange(number, number + size // 8, dtype=np.uint64)


def take(frame):
    seen = np.from_dlpack(frame, device="cpu")
    assert np.array_equal(seen, words(frame.source_number, seen.nbytes)), "a torn frame"
    assert frame.metadata == seen[-1:].tobytes(), "it missed the stage"
    if seen.nbytes < WITH_PART:
        assert np.from_dlpack(frame["last"], device="cpu") == seen[-1]
    missed = frame.skipped + frame.lost + frame.dropped
    say("frame", number=frame.source_number, size=seen.nbytes, missed=missed)


def read(name, role, **options):
    with gpuring.open(name).consumer(role, max_holds=1, **options) as consumer:
        say("joined")
        while True:
            try:
                with consumer.acquire() as frame:
                    take(frame)
            except (gpuring.EndOfStream, gpuring.ProducerCrashedError) as ending:
                event = "ended" if isinstance(ending, gpuring.EndOfStream) else "failed"
                say(event, **consumer.counts._asdict(), dropped=consumer.counts.dropped)


def watch(name):
    with gpuring.watch(name, lossless=True) as rings:
        while rings.rings[name].state != "running":
            time.sleep(0.01)
        say("joined")
        while True:
            with rings.newest()[name] as frame:
                take(frame)


def stage(name):
    with gpuring.open(name).stage(0, max_holds=1) as member:
        say("joined")
        while True:
            try:
                with member.acquire() as frame:
                    seen = np.from_dlpack(frame, device="cpu")
                    frame.metadata = seen[-1:].tobytes()
                    if seen.nbytes < WITH_PART:
                        frame["last"] = seen[-1:].copy()
            except (gpuring.EndOfStream, gpuring.ProducerCrashedError):
                pass


def publish(name):
    """Makes a frame for each size on its input."""
    with gpuring.open(name).producer() as producer:
        say("joined")
        for number, size in enumerate(sys.stdin):
            producer.publish(words(number, int(size)), source_number=number)


def camera(name):
    """Waits for nobody, and numbers on from the last camera. Its input changes the size."""
    size = int(input())
    with gpuring.open(name).producer(live=True) as producer:
        status = gpuring.stat(name)
        say("joined")
        for number in itertools.count(status.published + status.dropped):
            try:
                producer.publish(words(number, size), source_number=number, timeout=0)
            except TimeoutError:
                producer.drop()
            if select.select([sys.stdin], [], [], 0.005)[0]:
                if not (line := sys.stdin.readline()):
                    return
                size = int(line)


ROLES = {
    "lossless": lambda name: read(name, "lossless"),
    "lossy": lambda name: read(name, "lossy"),
    "latest": lambda name: read(name, "latest"),
    "worker": lambda name: read(name, "worker", group="workers"),
    "durable": lambda name: read(name, "worker", group="durable", durable=True),
    "set": watch,
    "stage": stage,
    "publish": publish,
    "camera": camera,
}

if __name__ == "__main__":
    ROLES[sys.argv[1]](sys.argv[2])
