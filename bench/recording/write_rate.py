#!/usr/bin/env python3
"""Compares `gpuring record` with a plain write of the same bytes.

    bench/recording/write_rate.py TOOL FOLDER [OPTION OF SEND]...

Each round writes 100 frames of 1080p rgb24 to a new file in FOLDER, both ways. As in the recorder,
nothing is synced, so the rates are those at which the kernel takes the bytes.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 11
FRAMES = 100
FRAME_SIZE = 1920 * 1080 * 3
SLOTS = 10


def plain_rate(path: Path, frames: list[bytes]) -> float:
    with path.open("wb", buffering=0) as file:
        start = time.perf_counter()
        for number in range(FRAMES):
            file.write(frames[number % SLOTS])
        return FRAMES / (time.perf_counter() - start)


def recorded_rate(tool: str, path: Path, clip: Path, options: list[str]) -> float:
    name = f"write-rate-{os.getpid()}"
    send = f"--format rgb24 --size 1920x1080 --loop --count {FRAMES} --wait-consumers 1".split()
    with subprocess.Popen([tool, "send", name, clip, *send, *options], stderr=subprocess.DEVNULL):
        record = subprocess.run(
            [tool, "record", name, "-o", path], check=True, capture_output=True, text=True
        )
    return float(re.findall(r"([\d.]+) frames/s", record.stderr)[-1])


def main(tool: str, folder: str, *options: str) -> None:
    frames = [os.urandom(FRAME_SIZE) for _ in range(SLOTS)]
    ratios = []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        clip, path = Path(scratch, "clip.raw"), Path(scratch, "out.mcap")
        clip.write_bytes(b"".join(frames))
        for _ in range(ROUNDS):
            plain = plain_rate(path, frames)
            path.unlink()
            recorded = recorded_rate(tool, path, clip, list(options))
            path.unlink()
            ratios.append(recorded / plain)
            print(
                f"plain {plain * FRAME_SIZE / 1e9:.2f} GB/s, "
                f"recorded {recorded * FRAME_SIZE / 1e9:.2f} GB/s: {ratios[-1]:.2f}"
            )
    print(f"median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
