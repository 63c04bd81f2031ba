"""Records, replays and watches rings, and takes MCAP files apart without any library."""

import datetime
import json
import os
import re
import select
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import PATIENCE, eventually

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


class Source:
    """The producer of a ring. Call it with orders, which counting.c lists."""

    def __init__(self, tool, *orders, name="cam"):
        self.process = tool.start(
            "script", name, tool.memory, program=STREAMS, stdout=subprocess.PIPE
        )
        self(*orders)

    def __call__(self, *orders):
        for order in orders:
            self.process.feed(f"{order}\n".encode())
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], order
            assert self.process.stdout.readline(), self.process.messages


class Counter:
    """A reader of a Source's frames, whose lines counting.c describes."""

    def __init__(self, tool, name, endings=1):
        self.path = tool.folder / f"{len(tool.processes)}.seen"
        with self.path.open("w") as output:
            self.process = tool.start("count", name, endings, program=STREAMS, stdout=output)

    @property
    def lines(self):
        return self.path.read_text().split("\n")[:-1]

    def result(self):
        self.process.finish()
        return self.lines


def frames(first, count, missed=0, size=8):
    """A Counter's lines for frames in a row."""
    return [f"{n} {missed if n == first else 0} {size}" for n in range(first, first + count)]


def old_memory_is_freed(tool, process):
    """Waits until a process maps the slots of one host ring, in one size. Only those show."""

    def mapped():
        lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "gpuring-slots" in line}

    if tool.memory == "host":
        eventually(lambda: len(mapped()) == 1)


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


def moment(ns):
    """A time since the Unix epoch, as --start takes it."""
    time = datetime.datetime.fromtimestamp(ns // 10**9, datetime.timezone.utc)
    return f"{time:%Y-%m-%dT%H:%M:%S}.{ns % 10**9:09}Z"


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
