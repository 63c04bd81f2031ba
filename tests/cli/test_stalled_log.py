"""Commands that run unattended carry on while nobody reads their standard error."""

import contextlib
import os
import signal

import pytest
from frames import clip
from harness import eventually


@pytest.fixture
def full_log():
    """The two ends of a pipe that has no room left."""
    reading, writing = os.pipe2(os.O_NONBLOCK)
    for size in 4096, 1:
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writing, b"\n" * size)
    os.set_blocking(writing, True)
    with open(reading, "rb", buffering=0) as reader, open(writing, "wb") as writer:
        yield reader, writer


def read_until(reader, text):
    seen = bytearray()
    eventually(lambda: seen.extend(reader.read() or b"") or text.encode() in seen)
    return seen.decode().strip()


def names(tool):
    return tool.run("ls", "--names").output.decode().split()


def list_cameras(host, wanted):
    host.file("next", "".join(f"{name}=a.y4m\n" for name in wanted).encode())
    os.rename(host.folder / "next", host.folder / "list")


def test_cameras_starts_and_obeys_every_hangup(host, full_log):
    reader, writer = full_log
    host.file("a.y4m", clip(3))
    list_cameras(host, "a")
    cameras = host.start("cameras", "--list", "list", "--loop", stderr=writer)
    eventually(lambda: names(host) == ["a"])
    for wanted in "ab", "abc", "c":
        list_cameras(host, wanted)
        cameras.send_signal(signal.SIGHUP)
        eventually(lambda wanted=wanted: names(host) == list(wanted))
    log = read_until(reader, "list: 1 camera")
    assert log.index("b: added") < log.index("c: added") < log.index("removed [a, b]")
    cameras.interrupt()


def test_messages_beyond_the_limit_are_counted(host, full_log):
    reader, writer = full_log
    # Each of these fails with a message of its own, and again at every hangup.
    host.file("a.y4m", clip(3))
    failing = ""
    for number in range(1000):
        source = host.file(f"{number}.y4m", b"YUV4MPEG2 W16 H16 Cx%d\n" % number)
        failing += f"f{number}={source}\n"
    cameras = None
    for turn in range(12):
        host.file("next", f"{failing}turn{turn}=a.y4m\n".encode())
        os.rename(host.folder / "next", host.folder / "list")
        if cameras:
            cameras.send_signal(signal.SIGHUP)
        else:
            cameras = host.start("cameras", "--list", "list", "--loop", stderr=writer)
        eventually(lambda turn=turn: names(host) == [f"turn{turn}"])
    log = read_until(reader, "while the log was not being read").splitlines()
    assert ["left out" in line for line in log].index(True) >= 8192
    cameras.interrupt()


def test_hold_moves_to_a_replacement_and_ctrl_c_ends_it(host, full_log):
    holder = host.start("hold", "cam", "--max-slot-size", "64K", stderr=full_log[1])
    host.ring_when(lambda ring: True)
    sender = host.start("send", "cam", "--replace")
    sender.feed(clip(1, 400, 300))
    host.ring_when(lambda ring: ring["published"])
    eventually(lambda: len(list((host.rings / "gpuring.cam").iterdir())) == 2)
    sender.pause()
    assert host.stat()["published"] == 1  # only the holder can have answered
    holder.interrupt()


def test_a_follower_reads_on(host, full_log):
    host.hold()
    reader = host.start("recv", "cam", "--follow", "-o", "out", stderr=full_log[1])
    for _ in range(2):
        host.run("send", "cam", "--wait-consumers", 1, data=clip(1))
    eventually(lambda: len(host.read("out")) == 2 * 384)
    reader.interrupt()
