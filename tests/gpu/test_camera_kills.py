"""A camera process that copies through Vulkan is killed again and again, and no frame is torn."""

import random
import threading
import time
import zlib

import numpy as np
import pytest
from harness import Tool, eventually
from test_decode import CLIPS, pytestmark  # noqa: F401

import gpuring

KILLS, CAMERAS, CLIP = 50, 4, CLIPS / "1080p.mp4"


def checksum(frame):
    return zlib.crc32(np.from_dlpack(frame, device="cpu"))


class Reader(threading.Thread):
    def __init__(self, name, expected):
        super().__init__(daemon=True)
        self.ring = gpuring.create(name, slots=4)
        self.consumer, self.expected = self.ring.consumer(max_holds=1), expected
        self.frames = self.torn = self.crashes = 0
        self.start()

    def run(self):
        while not self.consumer.closed:
            try:
                with self.consumer.acquire() as frame:
                    self.torn += (
                        checksum(frame) != self.expected[frame.source_number % len(self.expected)]
                    )
                    self.frames += 1
            except gpuring.ProducerCrashedError:
                self.crashes += 1
            except ValueError:  # it was closed
                return


@pytest.fixture
def tool(tmp_path, monkeypatch):
    tool = Tool(tmp_path, "device", {})
    monkeypatch.setenv("GPURING_DIR", str(tool.rings))
    yield tool
    tool.close()


def test_fifty_kills(tool):
    tool.start("send", "cpu", CLIP, "--convert", "nv12", "--memory", "host", "--wait-consumers", 1)
    expected = [checksum(frame) for frame in gpuring.open("cpu").consumer()]
    readers, dice = [Reader(f"cam{n}", expected) for n in range(CAMERAS)], random.Random(1)
    words = [f"cam{n}={CLIP}" for n in range(CAMERAS)] + [
        "--decode",
        "vulkan",
        "--loop",
        "--fps",
        2000,
    ]
    for kill in range(1, KILLS + 1):
        before = [reader.frames for reader in readers]
        process = tool.start("cameras", *words)
        eventually(lambda b=before: all(r.frames > n for r, n in zip(readers, b, strict=True)))
        time.sleep(dice.random() * 0.05)
        process.kill()
        process.wait()
        eventually(lambda k=kill: all(reader.crashes == k for reader in readers))
    for number, reader in enumerate(readers):
        assert (
            not reader.torn
            and sum(reader.consumer.counts) == gpuring.stat(f"cam{number}").published
        )
        reader.consumer.close()
    print(f"# {sum(reader.frames for reader in readers)} frames were checked")
