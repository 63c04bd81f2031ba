"""Records, replays and watches rings, and takes MCAP files apart without any library."""

import json
import os
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

STREAMS = os.environ["GPURING_STREAMS"]
# Made once, by recording `streams write host 8 2 8 4`. It must replay for ever.
SAMPLE = Path(__file__).with_name("version-1.mcap")
RINGS = ("cam", "cloud")
MAGIC = b"\x89MCAP0\r\n"
CHUNK = 6


@dataclass
class Seen:
    """What a reader saw. For each ring, lines has its frames and then its ending."""

    lines: dict
    times: list  # of (publish time, ring), in order

    def numbers(self, ring="cam"):
        return self.field("number", ring)

    def field(self, name, ring="cam"):
        return [int(re.search(rf"\b{name}=(-?\d+)", line)[1]) for line in self.lines[ring][:-1]]

    def ending(self, ring="cam"):
        return self.lines[ring][-1].split(",")[0]


def parse(text):
    seen = Seen({}, [])
    for line in text.splitlines():
        ring, time, rest = line.split("\t", 2)
        seen.lines.setdefault(ring, []).append(rest)
        if int(time):
            seen.times.append((int(time), ring))
    seen.times.sort()
    return seen


def sample():
    return parse(SAMPLE.with_suffix(".txt").read_text())


class Watcher:
    def __init__(self, tool, *rings):
        self.path = tool.folder / f"{len(tool.processes)}.seen"
        with self.path.open("w") as output:
            self.process = tool.start("read", *(rings or RINGS), program=STREAMS, stdout=output)

    def result(self):
        self.process.finish()
        return parse(self.path.read_text())


def record_streams(tool, *options, frames=8, size=(8, 4), path="run.mcap"):
    """Gives what another reader saw of the streams that were recorded."""
    watcher = Watcher(tool)
    recorder = tool.start("record", *RINGS, "-o", path, *options)
    tool.run("write", tool.memory, frames, 2, *size, program=STREAMS)
    assert f"recorded {2 * frames} frames" in recorder.finish(4)
    return watcher.result()


def replay(tool, *arguments, rings=RINGS, speed=0, code=0):
    """Gives what a reader saw, with the player's messages in .messages."""
    watcher = Watcher(tool, *rings)
    player = tool.run("replay", *arguments, "--wait-consumers", 1, "--speed", speed, code=code)
    seen = watcher.result()
    seen.messages = player.messages
    return seen


def send(tool, name="cam", *options, count=5, size="16x16", readers=1):
    wanted = ("--count", count) if count else ()
    return tool.start(
        "send", name, "--pattern", "--size", size, *wanted, "--wait-consumers", readers, *options
    )


def ring_names(tool):
    return [ring["name"] for ring in json.loads(tool.run("ls", "--json").output)]


def needs_compression(tool):
    said = tool.run("record", "cam", "-o", "no/such/folder", "--compress", code=1).messages
    if "built without" in said:
        pytest.skip("needs libzstd and liblz4")


def copy_sample(tool, name="run.mcap"):
    shutil.copy(SAMPLE, tool.folder / name)
    return name


def records(data, start=8):
    """The opcode, offset and content of each whole record."""
    while start + 9 <= len(data):
        opcode, size = struct.unpack_from("<BQ", data, start)
        if start + 9 + size > len(data):
            return
        yield opcode, start, data[start + 9 : start + 9 + size]
        start += 9 + size


def without_checksums(data):
    data = bytearray(data)
    for opcode, start, _ in list(records(data)):
        if opcode == CHUNK:
            struct.pack_into("<I", data, start + 9 + 24, 0)
    return data


def hash_of(data):
    """As streams.c has it."""
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"
