"""Bad input gets a message that names the cause, and whole frames before it are delivered."""

import random
import re
import subprocess

import pytest
from frames import clip, frame_size, header, noise, pictures, split, y4m
from harness import PATIENCE


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_a_cut_off_frame_is_reported_and_not_published(tool, source):
    data = clip(4)[:-100]
    path = tool.file("in.y4m", data) if source == "file" else "-"
    out, sender = tool.carry(path, data=data, code=1)
    assert "frame 4 is cut off after 284 of its 384 bytes" in sender.messages
    assert out == clip(3)


@pytest.mark.parametrize(
    "tail, cause",
    [
        (b"FRA", "frame 3 is cut off in its FRAME line"),
        (b"FRAME\n", "frame 3 is cut off after 0"),
        (b"FRAMES\n", "no FRAME line follows frame 2"),
        (b"\nFRAME\n", "no FRAME line follows frame 2"),
        (b"FRAME " + b"x" * 5000, "longer than 4096 bytes"),
        (b"YUV4MPEG2 W0 H2\n", "width must be"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damage_after_whole_frames(host, tail, cause):
    out, sender = host.carry(data=clip(2) + tail, code=1)
    assert cause in sender.messages
    assert out == clip(2)


def test_leftover_raw_bytes_are_counted(host):
    out, sender = host.carry("--format", "rgb24", "--size", "4x2", data=noise(55), to="o", code=1)
    assert "7 bytes left over after 2 whole frames" in sender.messages
    assert out == noise(55)[:48]


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "is empty"),
        (b"YUV4MPEG2 W16 H16", "header is cut off"),
        (b"YUV4MPEG2 W16 H16\n", "holds no frames"),
        (b"YUV4MPEG2 W16 H16\nframe\n", "no FRAME line follows the Y4M header"),
        (b"YUV4MPEG2 W16 H16\r\nFRAME\r\n", "copied as text"),
        (b"YUV4MPEG2 W16\0 H16\n", "zero byte"),
        (b"YUV4MPEG W16 H16\n", "not Y4M"),
        (y4m("W0 H16", [b""]), "'W0', but the width must be from 1 to 65536"),
        (y4m("W16 H-4", [b""]), "'H-4', but the height"),
        (y4m("W65537 H1", [b""]), "width must be"),
        (y4m("W4294967312 H16", [b""]), "width must be"),
        (y4m("W16x H16", [b""]), "width must be"),
        (y4m("H16", [b""]), "no width"),
        (y4m("W16", [b""]), "no height"),
        (y4m("W16 H16 F29.97", [b""]), "frame rate"),
        (y4m("W16 H16 A1", [b""]), "pixel aspect"),
        (y4m("W16 H16 Ix", [b""]), "interlacing"),
        (y4m("W16 H16 C444alpha", [b""]), "'444alpha' is not supported"),
        (y4m("W16 H16 C\x1b[2J", [b""]), r"'\x1b[2J' is not supported"),
        (y4m("W65536 H65536 C444p16", [b"x"]), "takes 25769803776 bytes, and only 1 are there"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_y4m_file_is_explained_and_makes_no_ring(host, data, cause):
    sender = host.run("send", "cam", host.file("in.y4m", data), "--wait-consumers", 1, code=1)
    assert cause in sender.messages and "in.y4m" in sender.messages
    assert not list(host.rings.iterdir())


def test_an_endless_header_ends_while_its_pipe_is_open(host):
    sender = host.start("send", "cam")
    sender.feed(b"YUV4MPEG2 X" + b"a" * 8000)
    assert "longer than 4096 bytes" in sender.finish(1)


def test_an_enormous_frame_on_a_pipe(tool):
    data = y4m("W65536 H65536 C444p16", [b"x"])
    assert "bytes" in tool.run("send", "cam", "--slots", 40, data=data, code=1).messages


def test_more_memory_than_the_gpu_has(device):
    arguments = ["--pattern", "--format", "rgba", "--size", "16384x16384", "--slots", 1000]
    messages = device.run("send", "cam", *arguments, code=1).messages
    assert "1073741824000 bytes" in messages and "GPU" in messages
    assert "host memory" not in messages


@pytest.mark.parametrize("name", ["a/b", "../cam", "", "x" * 201, "x" * 999, "a\nb"], ids=len)
def test_impossible_ring_names(host, name):
    for command in (["send", "--pattern"], ["recv"], ["hold"], ["stat"], ["snapshot", "-oo.y4m"]):
        messages = host.run(*command, name, code=1).messages
        assert "name" in messages and messages.count("\n") == 1
    assert not list(host.rings.iterdir())


@pytest.mark.parametrize(
    "path, cause", [("absent.y4m", "No such file"), ("rings", "Is a directory")]
)
def test_unreadable_input(host, path, cause):
    assert f"{path}: {cause}" in host.run("send", "cam", path, code=1).messages


def test_raw_flags_do_not_turn_a_y4m_file_into_noise(host):
    sender = host.run("send", "cam", "--format", "gray", "--size", "4x4", data=clip(2), code=2)
    assert "gives its own format" in sender.messages


@pytest.mark.parametrize(
    "start", [b"\x1aE\xdf\xa3", b"\xff\xd8\xff\xe0\0\x10JFIF", b"RIFFsizeAVI LIST"]
)
def test_raw_flags_do_not_turn_other_files_into_noise(host, start):
    host.run("send", "cam", "--format", "gray", "--size", "4x4", data=start + noise(99), code=2)


def test_raw_frames_without_flags_are_explained(host):
    assert "--format and --size" in host.run("send", "cam", data=bytes(5000), code=1).messages


def test_mangled_streams_deliver_only_whole_frames(host):
    choose = random.Random(1)
    size = frame_size("420", 4, 4)
    good = y4m(header(4, 4), pictures(3, 4, 4))
    counts = set()
    for _ in range(40):
        at = choose.randrange(len(good))
        data = good[:at] + choose.randbytes(choose.randrange(3)) + good[at + choose.randrange(3) :]
        reader = host.start("recv", "cam", "--raw", "-o", "-", stdout=subprocess.PIPE)
        sender = host.start("send", "cam", host.file("in.y4m", data), "--wait-consumers", 1)
        failed = sender.wait(PATIENCE) != 0
        assert not failed or "in.y4m" in sender.finish(1)
        if "host memory" not in sender.messages:  # it made no ring
            reader.interrupt()
        received = split(reader.communicate(timeout=PATIENCE)[0], size)

        written = re.findall(rb"FRAME(?: [^\n]*)?\n(.{%d})" % size, data, re.DOTALL)
        assert received == written[: len(received)]
        assert failed or len(received) == 3
        assert len(received) >= good[:at].count(b"FRAME\n") - 1  # all that precede the damage
        counts.add(len(received))
    assert counts == {0, 1, 2, 3}
