"""Plays a clip as 16 cameras into classify.py, and reads its results while cameras come and go.

python cameras.py CLIP

It needs `gpuring` on the PATH. This process, which reads the results, needs no CUDA.
"""

import collections
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gpuring

PATIENCE = 120  # seconds
NAMES = [f"cam{index:02}" for index in range(16)]


@contextlib.contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def count_a_second(results: gpuring.Consumer[gpuring.Frame]) -> collections.Counter[str]:
    """How many results each camera had."""
    counts: collections.Counter[str] = collections.Counter()
    end = time.monotonic() + 1
    while time.monotonic() < end:
        with results.acquire(PATIENCE) as frame:
            rows = zip(json.loads(frame.metadata), np.asarray(frame).tolist(), strict=True)
        classes = {name: number for name, number in rows if name is not None}
        assert all(0 <= number < 1000 for number in classes.values())
        counts.update(classes.keys())
    return counts


def expect(results: gpuring.Consumer[gpuring.Frame], names: list[str], event: str) -> None:
    """Reads until the results come from just these cameras."""
    for _ in range(PATIENCE):
        counts = count_a_second(results)
        if sorted(counts) == names:
            print(f"{event}: {len(counts)} cameras, {counts.total()} results a second")
            return
    sys.exit(f"{event}: results came from {sorted(counts)}, not {names}")


def main(clip: Path, directory: Path) -> None:
    os.environ["GPURING_DIR"] = str(directory)  # apart from any real cameras
    listing = directory / "cameras.list"
    listing.write_text("".join(f'{name} = "{clip}"\n' for name in NAMES[:14]))
    fragile = "gpuring", "cameras", "--loop", f"{NAMES[14]}={clip}"
    with (
        running(sys.executable, Path(__file__).with_name("classify.py")),
        running("gpuring", "cameras", "--loop", "--list", listing) as cameras,
        running(*fragile) as victim,
        gpuring.open("classes", PATIENCE).consumer() as results,
    ):
        expect(results, NAMES[:15], "started")
        victim.kill()
        expect(results, NAMES[:14], f"{NAMES[14]} was killed")

        listing.write_text(listing.read_text() + f'{NAMES[15]} = "{clip}"\n')
        cameras.send_signal(signal.SIGHUP)
        with running(*fragile):
            expect(results, NAMES, f"{NAMES[14]} was restarted, and {NAMES[15]} added")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.path.isfile(sys.argv[1]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
