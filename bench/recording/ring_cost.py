#!/usr/bin/env python3
"""Measures what `gpuring record` costs as its rings grow in number.

    bench/recording/ring_cost.py TOOL [RINGS...]

For 10, 100 and 1,000 host rings, it gives the recorder's processor time and context switches while
nothing is published, and its time for each of 500 small frames a second that go round the rings.
The first lap makes the topics, and is not counted. It needs the Python package.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import gpuring

ROUNDS = 5
FRAMES = 1000
PAUSE = 0.002
IDLE = 2


def usage(pid: int) -> tuple[int, int]:
    """Nanoseconds on a processor, and turns there, of all threads."""
    rows = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(row[0]) for row in rows), sum(int(row[2]) for row in rows)


def frame_cost(pid: int, producers: list[gpuring.Producer], frames: int) -> float:
    start = usage(pid)[0]
    for number in range(frames):
        producers[number % len(producers)].publish(b"x")
        time.sleep(PAUSE)
    return (usage(pid)[0] - start) / frames / 1e3


def measure(tool: str, count: int, folder: str) -> None:
    command = [tool, "record", "ring*", "-o", f"{folder}/{count}.mcap"]
    with ExitStack() as stack:
        rings = [gpuring.create(f"ring{n}", 64, memory="host") for n in range(count)]
        producers = [stack.enter_context(stack.enter_context(ring).producer()) for ring in rings]
        recorder = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(recorder.terminate)
        for producer in producers:
            producer.wait_consumers(timeout=60)
        frame_cost(recorder.pid, producers, count)
        time.sleep(IDLE)
        before = usage(recorder.pid)
        time.sleep(IDLE)
        after = usage(recorder.pid)
        costs = [frame_cost(recorder.pid, producers, FRAMES) for _ in range(ROUNDS)]
    print(
        f"{count} rings: idle {(after[0] - before[0]) / IDLE / 1e9:.1%} of a CPU and "
        f"{(after[1] - before[1]) / IDLE:.0f} wake-ups/s; a frame {statistics.median(costs):.0f} us "
        f"({min(costs):.0f} to {max(costs):.0f})"
    )


def main(tool: str, *counts: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.environ["GPURING_DIR"] = folder
        for count in counts or (10, 100, 1000):
            measure(tool, int(count), folder)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
