"""Cameras are killed, silenced and restarted at another size, round after round, while
`gpuring cameras` runs and the Python package and `recv --follow` read. It takes half a minute, so
pytest runs it only when it is named: see the `cameras` stage of .ci/run, and tests/gpu/run."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from grey_camera import GreyCamera, bound_to
from harness import eventually, gpu_memory

import gpuring

ROUNDS = 3
OUTAGE = 4  # seconds; longer than it takes to give a silent camera up
SETTLING = 4  # seconds; a camera that was silent is given longer, until it has been quick for 3 s
BACK_WITHIN = 5  # seconds
FATES = ["steady", "killed", "silenced", "resized"]
MIB = 1 << 20


class PublishedCamera:
    """The ffmpeg program, encoding live and publishing to an RTSP server."""

    def __init__(self, tool, shade, port):
        self.tool, self.shade, self.url = tool, shade, f"rtsp://127.0.0.1:{port}/{shade}"

    def start(self, size):
        picture = "color=s={}x{}:r=25,format=yuv420p,lutyuv=y={}".format(*size, self.shade)
        words = f"-v error -re -f lavfi -i {picture} -c:v libx264 -preset ultrafast -qp 4 -g 12"
        words += f" -tune zerolatency -rtsp_transport tcp -f rtsp {self.url}"
        self.process = self.tool.start(*words.split(), program="ffmpeg")
        return self

    kill = GreyCamera.kill


def start_mediamtx(tool):
    """Gives the port of its only listener, which is on loopback."""
    with bound_to(0) as free:
        port = free.getsockname()[1]
    off = ["api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"]
    settings = dict.fromkeys(off, False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "paths": {"all_others": {}},
    }
    configuration = tool.file("mediamtx.yml", json.dumps(settings).encode())
    tool.start(configuration, program=os.environ["MEDIAMTX"], stdout=subprocess.DEVNULL)

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens)
    return port


class Reader(threading.Thread):
    """Follows one ring, and checks the first frame after each gap."""

    def __init__(self, name, shade):
        super().__init__(daemon=True)
        self.consumer = gpuring.open(name).consumer(follow=True)
        self.shade, self.size, self.problem, self.stopping = shade, None, None, False
        self.frames = self.gaps = self.missing = self.last_seen = self.last_published = 0
        self.longest_pause = 0
        self.start()

    def look_at(self, frame):
        if frame.dropped or not self.frames:
            luma = np.from_dlpack(frame.planes[0], device="cpu")
            assert frame.desc.format == "nv12" and (luma == self.shade).all()
        self.size = frame.desc.width, frame.desc.height
        self.gaps += frame.dropped > 0
        self.missing += frame.skipped + frame.lost
        if self.frames:
            self.longest_pause = max(
                self.longest_pause, frame.publish_time_ns - self.last_published
            )
        self.last_published = frame.publish_time_ns
        self.frames += 1
        self.last_seen = time.monotonic()

    def run(self):
        try:
            for frame in self.consumer:
                self.look_at(frame)
                if self.stopping:
                    break
        except Exception as problem:  # noqa: BLE001 (the test's thread reports it)
            self.problem = problem
        self.consumer.close()


def usage(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return {
        "memory": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024,
        "threads": len(os.listdir(f"/proc/{process.pid}/task")),
        "descriptors": len(os.listdir(f"/proc/{process.pid}/fd")),
    }


def one_round(cameras, readers, size, other_size):
    """Gives how long the last camera took to come back."""
    for name, camera in cameras.items():
        if name.startswith("silenced"):
            camera.process.pause()
        elif not name.startswith("steady"):
            camera.kill()
    time.sleep(OUTAGE)

    started = {}
    for name, camera in cameras.items():
        if name.startswith("silenced"):
            camera.process.send_signal(signal.SIGCONT)
        elif not name.startswith("steady"):
            camera.start(other_size if name.startswith("resized") else size)
        started[name] = time.monotonic()

    delays = {}

    def all_are_back():
        for name, reader in readers.items():
            assert not reader.problem, (name, reader.problem)
            if reader.last_seen > started[name]:
                delays.setdefault(name, reader.last_seen - started[name])
        return len(delays) == len(readers)

    eventually(all_are_back)
    time.sleep(SETTLING)
    for name, reader in readers.items():
        assert reader.size == (other_size if name.startswith("resized") else size), name
    return max(delays.values())


def endure(tool, cameras, size, larger_size, decoder):
    for camera in cameras.values():
        camera.start(size)
    lines = "".join(f"{name}={camera.url}\n" for name, camera in cameras.items())
    # With small slots to begin with, a camera that is slow to start still outgrows its ring.
    flags = ["--decode", decoder, "--slot-size", size[0] * size[1] * 3 // 2]
    flags += ["--history", 1]  # a longer one would still be filling, and look like a leak
    process = tool.start("cameras", "--list", tool.file("list", lines.encode()), *flags)
    eventually(lambda: len(process.cameras_that(f"on the {decoder.upper()}")) == len(cameras))
    followers = {fate: tool.start("recv", f"{fate}0") for fate in FATES}
    readers = {name: Reader(name, camera.shade) for name, camera in cameras.items()}
    eventually(lambda: all(reader.frames or reader.problem for reader in readers.values()))
    eventually(lambda: all(tool.stat(f"{fate}0")["consumers"] == 2 for fate in FATES))

    usages, delays = [], []
    for number in range(ROUNDS):
        delays.append(one_round(cameras, readers, size, size if number % 2 else larger_size))
        usages.append(usage(process) | {"gpu": gpu_memory() if decoder == "gpu" else 0})
        print(f"# round {number + 1}: back within {delays[-1]:.2f} s, {usages[-1]}")
    pause = max(reader.longest_pause for name, reader in readers.items() if "steady" in name)
    print(f"# longest pause between two frames of a steady camera: {pause / 1e6:.0f} ms")
    assert max(delays) < BACK_WITHIN

    for name, reader in readers.items():
        ring = tool.stat(name)
        (source,) = ring["sources"]
        outages = 0 if name.startswith("steady") else ROUNDS
        assert (source["state"], source["decoder"]) == ("running", decoder), name
        assert source["reconnections"] == outages and reader.gaps >= outages, name
        # A camera that wakes up may send its backlog at once, and outrun a reader.
        assert reader.missing == 0 or name.startswith("silenced"), name
        assert ring["generation"] == name.startswith("resized"), name
        assert outages or ring["dropped"] == 0, name
        reader.stopping = True
    for reader in readers.values():
        reader.join()
    for fate, follower in followers.items():
        assert ("dropped by the producer" in follower.interrupt()) == (fate != "steady")
        assert follower.frames > 20 * ROUNDS and (follower.skipped == 0 or fate == "silenced")
    assert "replacing" not in process.interrupt()

    # The first round and the last end at the same sizes. The allowance is for the allocator, and is
    # far less than a decoder left behind at each reconnection.
    settled, last = usages[0], usages[-1]
    assert last["threads"] <= settled["threads"] and last["descriptors"] <= settled["descriptors"]
    assert last["memory"] < settled["memory"] + len(cameras) * MIB
    assert last["gpu"] < settled["gpu"] + len(cameras) * MIB


def names(count):
    return [f"{FATES[n % len(FATES)]}{n // len(FATES)}" for n in range(count)]


def test_four_cameras_through_mediamtx(host, monkeypatch):
    if "MEDIAMTX" not in os.environ:
        pytest.skip("needs $MEDIAMTX")
    monkeypatch.setenv("GPURING_DIR", str(host.rings))
    port = start_mediamtx(host)
    cameras = {name: PublishedCamera(host, 50 + n, port) for n, name in enumerate(names(4))}
    endure(host, cameras, (320, 180), (640, 360), "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["gpu"], indirect=True)
def test_thirty_two_cameras_on_the_gpu(tool, monkeypatch):
    monkeypatch.setenv("GPURING_DIR", str(tool.rings))
    cameras = {name: GreyCamera(tool, 50 + n, rate=30) for n, name in enumerate(names(32))}
    endure(tool, cameras, (1280, 720), (1920, 1080), "gpu")
    assert "through CUDA" not in tool.processes[len(cameras)].messages
