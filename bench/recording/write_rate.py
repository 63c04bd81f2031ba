#!/usr/bin/env python3
"""Compares `gpuring record` with a plain write of the same bytes.

    bench/recording/write_rate.py TOOL FOLDER [host|device]

Each round times 100 frames of 1080p rgb24 to a new file in FOLDER, both ways. As in the recorder,
nothing is synced, so the rates are those at which the kernel takes the bytes. The producer fills
its slots once, so that it takes no processor time from the recorder. It needs the Python package.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gpuring

ROUNDS = 31
FRAMES = 100
SHAPE = (1080, 1920, 3)
FRAME_SIZE = 1080 * 1920 * 3
SLOTS = 10
NAME = f"write-rate-{os.getpid()}"


def plain_rate(path: Path, frames: np.ndarray) -> float:
    with path.open("wb", buffering=0) as file:
        start = time.perf_counter()
        for number in range(FRAMES):
            file.write(frames[number % SLOTS].data)
        return FRAMES / (time.perf_counter() - start)


def recorded_rate(tool: str, path: Path, ring: gpuring.Ring) -> float:
    """A slot comes back when its frame is written. The first lap maps them, and is not timed."""
    desc = gpuring.Image("rgb24", SHAPE[1], SHAPE[0])
    command = [tool, "record", NAME, "-o", str(path)]
    times = []
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder,
        ring.producer() as producer,
    ):
        producer.wait_consumers(timeout=30)
        for _ in range(2 * SLOTS + FRAMES):
            with producer.reserve(desc):
                times.append(time.perf_counter())
    if recorder.returncode:
        sys.exit("the recorder failed")
    return FRAMES / (times[-1] - times[-1 - FRAMES])


def main(tool: str, folder: str, memory: str = "host") -> None:
    frames = np.random.default_rng(0).integers(0, 256, (SLOTS, *SHAPE), np.uint8)
    plain, recorded = [], []
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        gpuring.create(
            NAME, FRAME_SIZE, slots=SLOTS, memory="host" if memory == "host" else "device"
        ) as ring,
    ):
        with ring.producer() as producer:
            for frame in frames:
                producer.publish(frame, "rgb24")
        path = Path(scratch, "out.mcap")
        for _ in range(ROUNDS):
            plain.append(plain_rate(path, frames) * FRAME_SIZE / 1e9)
            path.unlink()
            recorded.append(recorded_rate(tool, path, ring) * FRAME_SIZE / 1e9)
            path.unlink()
    ratios = [ours / theirs for ours, theirs in zip(recorded, plain, strict=True)]
    for name, values in [("plain, GB/s", plain), ("recorded, GB/s", recorded), ("ratio", ratios)]:
        low, median, high = statistics.quantiles(values)
        print(f"{name}: median {median:.2f}, quartiles {low:.2f} and {high:.2f}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
