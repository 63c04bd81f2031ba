"""Machines for the two ends of a bridge, and the checks that hold on any network."""

import itertools
import os
import re
import socket
import subprocess
from pathlib import Path

from harness import PATIENCE, Tool, eventually
from recordings import RINGS, STREAMS, Watcher

NUMBERS = os.environ["GPURING_NUMBERS"]
FOR_EVER = 10**9  # frames


class Machine(Tool):
    """Rings of its own, and a network namespace if one is named. Those that are made like one
    tool share a key."""

    def __init__(self, like, name, address="127.0.0.1", namespace=None, **environment):
        folder = like.folder / name
        folder.mkdir()
        super().__init__(folder, like.memory, {**like.env, **environment})
        self.env["GPURING_DIR"] = str(self.rings)
        self.env["XDG_CONFIG_HOME"] = str(like.folder / "config")
        self.address, self.namespace = address, namespace
        self.flags = []  # for every export and import

    @property
    def key(self):
        return Path(self.env["XDG_CONFIG_HOME"], "gpuring/key")

    def start(self, *arguments, program=None, **options):
        if not self.namespace:
            return super().start(*arguments, program=program, **options)
        command = ("netns", "exec", self.namespace, program or self.path, *arguments)
        return super().start(*command, program="ip", **options)

    def export(self, *names, at=None, **options):
        words = (*(names or ["cam"]), "--listen", at or f"{self.address}:0", *self.flags)
        exporter = self.start("export", *words, **options)
        exporter.says("listening on")
        exporter.at = re.search(r"listening on (\S+)", exporter.messages)[1]
        return exporter

    def import_from(self, at, *options, name="cam"):
        return self.start("import", at, name, "--wait-consumers", 1, *self.flags, *options)

    def write(self, frames=FOR_EVER, size=65536, pause_us=5000, readers=1, grow_at=()):
        """Closing its input ends the stream."""
        arguments = ("cam", frames, size, pause_us, readers, *grow_at)
        return self.start("write", *arguments, program=NUMBERS, stdout=subprocess.PIPE)

    def published(self):
        return self.stat()["published"]


class Reader:
    """Checks every word of every frame that Machine.write() makes."""

    def __init__(self, machine, name="cam", pause_us=0):
        self.path = machine.folder / f"{len(machine.processes)}.seen"
        with self.path.open("w") as output:
            self.process = machine.start("read", name, pause_us, program=NUMBERS, stdout=output)

    def column(self, index):
        rows = [line.split() for line in self.path.read_text().split("\n")[:-1]]
        return [int(row[index]) for row in rows if len(row) == 3]

    numbers = property(lambda self: self.column(0))
    dropped = property(lambda self: self.column(1))
    sizes = property(lambda self: self.column(2))

    def gets_more(self, count=5):
        wanted = len(self.numbers) + count
        eventually(lambda: len(self.numbers) >= wanted or self.process.poll() is not None)
        assert len(self.numbers) >= wanted, self.process.messages

    def ending(self):
        self.process.finish()
        return self.path.read_text().splitlines()[-1]

    def check_every_gap_is_counted(self):
        gaps = [b - a - 1 for a, b in itertools.pairwise(self.numbers)]
        assert self.dropped[1:] == gaps


def connect(at):
    return socket.create_connection(at.split(":"), PATIENCE)


def end(writer):
    """Gives how many frames it wrote."""
    output = writer.communicate()[0]
    writer.finish()
    return int(output)


def check_every_byte_and_field_arrives(near, far):
    """Gives the importers' messages."""
    exporter = near.export("c*")
    before, after = Watcher(near), Watcher(far)
    importers = [far.import_from(exporter.at, name=ring) for ring in RINGS]
    near.run("write", near.memory, 36, 2, 250, 120, program=STREAMS)
    messages = importers[0].finish() + importers[1].finish(4)
    seen = after.result()
    assert seen.lines == before.result().lines
    assert seen.numbers() == seen.numbers("cloud") == list(range(1000, 1108, 3))
    assert seen.field("parts", "cloud")[:4] == [4, 5, 1, 0]
    assert (seen.ending("cam"), seen.ending("cloud")) == ("ended", "failed")
    assert f"6 {near.memory} slots" in seen.lines["cam"][-1]
    exporter.interrupt()
    return messages


def check_a_group_gets_each_frame_once(near, far):
    exporter = near.export()
    names = ("a", "b", "c")
    readers = [Reader(far, name, pause_us=2000) for name in names]
    importers = [far.import_from(exporter.at, "--group", "models", "--as", n) for n in names]
    writer = near.write(pause_us=0, readers=3)
    for reader in readers:
        reader.gets_more(50)
    count = end(writer)
    for importer in importers:
        importer.finish()
    assert [reader.ending() for reader in readers] == ["ended"] * 3
    assert sorted(n for reader in readers for n in reader.numbers) == list(range(count))
    assert not any(any(reader.dropped) for reader in readers)
