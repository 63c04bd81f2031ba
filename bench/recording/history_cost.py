#!/usr/bin/env python3
"""What histories cost `gpuring cameras`, in CPUs, memory and descriptors. It needs no GPU.

The cameras play a file of 4 Mbit/s and 30 frames/s. Its pictures are tiny and padded, so that
decoding them does not hide the cost.

    history_cost.py TOOL [CAMERAS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HISTORY, SETTLING, MEASURING, ROUNDS = 3, 7, 6, 3  # seconds, except the last
ENCODING = "-f lavfi -i testsrc2=size=32x32:rate=30 -t 20 -g 30 -bf 0 -c:v libx264 -b:v 4M"
ENCODING += " -maxrate 4M -bufsize 1M -x264-params nal-hrd=cbr"


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def measure(command: list[str], folder: str) -> tuple[float, float, int]:
    environment = {**os.environ, "GPURING_DIR": folder}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as cameras:
        try:
            time.sleep(SETTLING)
            began, used = time.monotonic(), cpu_seconds(cameras.pid)
            time.sleep(MEASURING)
            cpus = (cpu_seconds(cameras.pid) - used) / (time.monotonic() - began)
            files = [link.stat() for link in Path(f"/proc/{cameras.pid}/fd").iterdir()]
            blocks = {file.st_ino: file.st_blocks for file in files if not file.st_nlink}
            return cpus, sum(blocks.values()) / 2048, len(files)
        finally:
            cameras.terminate()


def main(tool: str, count: str = "128") -> None:
    with tempfile.TemporaryDirectory() as folder:
        video = f"{folder}/camera.ts"
        subprocess.run(["ffmpeg", "-v", "error", *ENCODING.split(), video], check=True)
        command = [tool, "cameras", "--loop", "--memory=host", "--decode=cpu"]
        command += [f"cam{number}={video}" for number in range(int(count))]
        rounds = [
            [measure([*command, f"--history={seconds}"], folder) for seconds in (0, HISTORY)]
            for _ in range(ROUNDS)
        ]
    for seconds, results in zip((0, HISTORY), zip(*rounds, strict=True), strict=True):
        cpus, memory, descriptors = map(statistics.median, zip(*results, strict=True))
        print(f"--history {seconds}: {cpus:.3f} CPUs, {memory:.0f} MiB shared, {descriptors} files")


if __name__ == "__main__":
    main(*sys.argv[1:])
