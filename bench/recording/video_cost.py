#!/usr/bin/env python3
"""Measures what `gpuring record --encoded` costs, in processor time and in bytes.

    bench/recording/video_cost.py TOOL [FOLDER]

It records 128 cameras of 4 Mbit/s for 10 s, and then one slow camera of each of some rates. The
pictures are tiny and filled up to the rate, so that any machine can decode them all. It needs the
ffmpeg program with libx264.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

CAMERAS = 128
SECONDS = 10
SLOW = [(64, 5, 30), (128, 15, 30), (256, 30, 30), (1000, 30, 10)]  # kbit/s, frames/s, seconds


def encode(path: Path, source: str, seconds: int, settings: str) -> None:
    words = f"ffmpeg -v error -y -f lavfi -i {source} -t {seconds} -c:v libx264 -x264-params"
    subprocess.run([*words.split(), f"bframes=0:scenecut=0:{settings}", path], check=True)


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in tasks) / 1e9


def many_cameras(tool: str, folder: Path) -> None:
    clip = folder / "fast.h264"
    filled = "keyint=60:bitrate=4000:vbv-maxrate=4000:vbv-bufsize=400:nal-hrd=cbr"
    encode(clip, "testsrc2=size=32x32:rate=30", 3 * SECONDS, filled)
    sources = [f"cam{number}={clip}" for number in range(CAMERAS)]
    record = [tool, "record", "cam*", "--encoded", "-o", f"{folder}/many.mcap"]
    with ExitStack() as stack:
        command = [tool, "cameras", *sources, "--loop", "--memory", "host"]
        cameras = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(cameras.terminate)
        time.sleep(3)
        # In the cameras' session, a busy machine would give it only one of 129 threads' share.
        process = subprocess.Popen(
            record, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        recorder = stack.enter_context(process)
        stack.callback(recorder.terminate)
        time.sleep(2)
        before = cpu_seconds(recorder.pid)
        time.sleep(SECONDS)
        used = (cpu_seconds(recorder.pid) - before) / SECONDS
        recorder.terminate()
        summary = recorder.communicate()[1].splitlines()[-1]
    print(f"{CAMERAS} cameras: {used:.2f} CPUs; {summary}")


def slow_camera(tool: str, folder: Path, kbits: int, rate: int, seconds: int) -> None:
    clip, path = folder / "slow.h264", folder / f"{kbits}.mcap"
    encode(
        clip, f"testsrc2=size=640x360:rate={rate}", seconds, f"keyint={2 * rate}:bitrate={kbits}"
    )
    record = [tool, "record", "slow", "--encoded", "-o", str(path)]
    with subprocess.Popen(record, stderr=subprocess.DEVNULL):
        send = f"send slow --history 30 --memory host --wait-consumers 1 --fps {rate}"
        subprocess.run([tool, *send.split(), clip], stderr=subprocess.DEVNULL, check=True)
    ratio = path.stat().st_size / clip.stat().st_size
    print(f"{kbits} kbit/s at {rate} frames/s: {ratio:.3f} times the camera's bytes")


def main(tool: str, parent: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        os.environ["GPURING_DIR"] = folder
        many_cameras(tool, Path(folder))
        for case in SLOW:
            slow_camera(tool, Path(folder), *case)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
