"""Odd sizes, Y4M as other programs write it, and frames that change size."""

import os
import random
import struct
import time

import pytest
from frames import clip, decoded, ffmpeg, header, noise, pictures, split, y4m
from harness import eventually

ODD_SIZES = [
    ("gray", 1, 1, 1),
    ("yuv420p", 1, 1, 3),
    ("yuv420p", 161, 91, 22103),
    ("rgb24", 451, 300, 405900),
    ("nv12", 722, 576, 623808),
    ("yuyv422", 7, 3, 48),
    ("p010le", 5, 3, 54),
]
odd_sizes = pytest.mark.parametrize("name, width, height, size", ODD_SIZES)


@odd_sizes
def test_odd_sizes_are_exact(tool, name, width, height, size):
    data = noise(13 * size)
    out, sender = tool.carry("--format", name, "--size", f"{width}x{height}", data=data, to="o.raw")
    assert (sender.frames, out) == (13, data)


@odd_sizes
def test_padding_never_reaches_a_file(tool, peer, name, width, height, size):
    reader = tool.start("recv", "cam", "-o", "out.raw")
    tool.run("cam", tool.memory, "padded", name, width, height, program=peer, data=noise(size))
    reader.finish()
    assert tool.read("out.raw") == noise(size)


def test_a_long_clip_comes_back_byte_for_byte_through_few_slots(tool):
    data = clip(200, 161, 91)
    assert tool.carry("--slots", 2, data=data)[0] == data


def test_every_format_in_the_help_has_a_moving_pattern_of_ffmpegs_size(host):
    help_text = host.run("send", "--help").output.decode()
    names = help_text.split("Formats:")[1].split("Examples:")[0].split()
    assert len(names) >= 45
    blank = ["-f", "lavfi", "-i", "color=size=34x18:duration=0.04,format=rgb24,scale=33:17"]
    for name in names:
        if not name.startswith("bayer"):
            blank += ["-pix_fmt", name, "-f", "rawvideo", host.folder / name]
    ffmpeg(*blank)
    for name in names:
        size = len(host.read(name)) or 33 * 17 * (2 if "16" in name else 1)
        out, _ = host.carry("--pattern", "--format", name, "--size", "33x17", "--count", 3, to="o")
        assert len(set(split(out, size))) == 3 == len(out) // size, name


@pytest.mark.parametrize(
    "given, written",
    [
        (
            "C420mpeg2 W6 H4 F30000:1001 It A16:15",
            "F30000:1001 It A16:15 C420mpeg2 XYSCSS=420MPEG2",
        ),
        ("W6 H4 F25:1 Ib A0:0 C420paldv", "F25:1 Ib A0:0 C420paldv XYSCSS=420PALDV"),
        ("W6 H4 F15:1 Ip A1:1", "F15:1 Ip A1:1 C420jpeg XYSCSS=420JPEG"),
        ("H4 W6", "F0:0 I? A0:0 C420jpeg XYSCSS=420JPEG"),
        ("W6  H4 F1:1 Im A1:0 C420 ", "F1:1 I? A0:0 C420jpeg XYSCSS=420JPEG"),
        ("W6 H4 F1:1 Ip XYSCSS=420MPEG2", "F1:1 Ip A0:0 C420mpeg2 XYSCSS=420MPEG2"),
        ("W6 H4 XCOLORRANGE=FULL", "F0:0 I? A0:0 C420jpeg XYSCSS=420JPEG XCOLORRANGE=FULL"),
        ("W6 H4 XCOLORRANGE=LIMITED", "F0:0 I? A0:0 C420jpeg XYSCSS=420JPEG XCOLORRANGE=LIMITED"),
        (f"XNOTE={'W9' * 150} W6 H4 F2:1 Ip Zz", "F2:1 Ip A0:0 C420jpeg XYSCSS=420JPEG"),
    ],
    ids=lambda tags: tags[:30],
)
def test_rate_aspect_interlacing_siting_and_range_survive(host, given, written):
    frames = pictures(3, 6, 4)
    assert host.carry(data=y4m(given, frames))[0] == y4m(f"W6 H4 {written}", frames)


@pytest.mark.parametrize(
    "color",
    ["mono", "mono9", "mono10", "mono12", "mono16", "422", "444", "420p9", "420p10", "420p12"]
    + ["420p14", "420p16", "422p10", "422p16", "444p12", "444p16"],
)
def test_every_depth_and_sampling_gives_ffmpegs_pixels(host, color):
    frames = pictures(2, 7, 5, color)
    out, _ = host.carry(data=y4m(f"W7 H5 F30:1 C{color}", frames))
    assert f" C{color}".encode() in out.split(b"\n")[0]
    assert decoded(host.folder / "out.y4m") == b"".join(frames)


def test_frame_parameters_are_passed_over(host):
    data = y4m(header(16, 16), pictures(3), b"FRAME Ip XTIME=FRAME\n")
    assert host.carry(data=data)[0] == clip(3)


def test_blanks_after_the_last_frame_are_harmless(host):
    assert host.carry(data=clip(2) + b"  \r\n\n")[0] == clip(2)


def test_pixels_that_look_like_headers_stay_pixels(host):
    data = y4m("W12 H1 F1:1 Ip A1:1 Cmono", [b"FRAME\nFRAME\n", b"YUV4MPEG2 W\n"])
    assert host.carry(data=data)[0] == data


def test_a_pipe_that_gives_a_byte_at_a_time(host):
    data = clip(3, 4, 2)
    reader = host.start("recv", "cam", "-o", "out.y4m")
    sender = host.start("send", "cam", "-", "--wait-consumers", 1)
    for byte in data:
        sender.feed(bytes([byte]))
        time.sleep(0.002)
    sender.stdin.close()
    sender.finish()
    reader.finish()
    assert host.read("out.y4m") == data


def test_a_frame_is_published_without_waiting_for_the_next(tool):
    tool.start("recv", "cam", "-o", "out.y4m")
    tool.start("send", "cam", "--wait-consumers", 1).feed(clip(1))
    eventually(lambda: tool.read("out.y4m") == clip(1))


@pytest.mark.parametrize("seed", range(4))
def test_joined_streams_of_any_shapes_come_back(host, seed):
    choose = random.Random(seed)
    data = b""
    for width in choose.sample(range(1, 60), 6):
        height, color = choose.randint(1, 40), choose.choice(["422", "444p10", "420p16"])
        tags = f"W{width} H{height} F{choose.randint(1, 999)}:7 Ip A1:1 C{color}"
        data += y4m(f"{tags} XYSCSS={color.upper()}", pictures(2, width, height, color))
    assert host.carry(data=data)[0] == data


@pytest.mark.parametrize(
    "name, planar",
    [
        ("nv12", "yuv420p"),
        ("yuyv422", "yuv422p"),
        ("uyvy422", "yuv422p"),
        ("p016le", "yuv420p16le"),
    ],
)
def test_interleaved_yuv_is_written_as_planar_y4m(host, name, planar):
    raw = ["-f", "rawvideo", "-pix_fmt", name]
    data = ffmpeg("-f", "lavfi", "-i", "testsrc=size=38x22:duration=0.08", *raw, "-")
    host.carry("--format", name, "--size", "38x22", data=data)
    expected = ffmpeg(*raw, "-s", "38x22", "-i", "-", *raw[:3], planar, "-", data=data)
    assert decoded(host.folder / "out.y4m") == expected


def test_p010_moves_to_the_low_bits_in_y4m(host):
    data = struct.pack("<6H", *(value << 6 for value in (1, 2, 3, 1023, 500, 600)))
    out, _ = host.carry("--format", "p010", "--size", "2x2", "--fps", "29.97", data=data)
    pixels = struct.pack("<6H", 1, 2, 3, 1023, 500, 600)
    assert out == y4m("W2 H2 F2997:100 I? A0:0 C420p10 XYSCSS=420P10", [pixels])


def test_odd_width_yuyv_drops_only_its_spare_sample(host):
    out, _ = host.carry("--format", "yuyv422", "--size", "3x1", data=b"aUbVcu?v")
    assert out.endswith(b"FRAME\nabcUuVv")


@pytest.mark.parametrize("content", [("tensor", 5, 3), ("bytes",)], ids=["tensor", "bytes"])
def test_tensors_and_bytes_are_written_raw(tool, peer, content):
    reader = tool.start("recv", "cam", "-o", "out.bin")
    tool.run("cam", tool.memory, *content, program=peer, data=noise(60))
    reader.finish()
    assert tool.read("out.bin") == noise(60)


def test_standard_output_is_y4m_unless_raw(host):
    host.start("send", "cam", host.file("in.y4m", clip(2)), "--wait-consumers", 1)
    assert host.run("recv", "cam", "-o", "-").output == clip(2)
    host.start("send", "two", "in.y4m", "--wait-consumers", 1)
    assert host.run("recv", "two", "-o", "-", "--raw").output == b"".join(pictures(2))


def test_loop_and_count(host):
    out, _ = host.carry(host.file("in.y4m", clip(3)), "--loop", "--count", 8)
    assert out == y4m(header(16, 16), (pictures(3) * 3)[:8])


def test_numbers_and_times_keep_rising_in_a_loop(host):
    times = host.times(host.file("in.y4m", clip(2)), "--loop", "--count", 5)
    assert times == [(number, round(number * 1e9 / 30)) for number in range(5)]


def test_frames_with_no_rate_have_no_time(host):
    assert host.times("--pattern", "--size", "2x2", "--count", 1) == [(0, -(2**63))]


def test_loop_returns_to_where_standard_input_began(host):
    with open(host.folder / host.file("in", b"skip" + b"abcdef"), "rb", buffering=0) as file:
        os.lseek(file.fileno(), 4, os.SEEK_SET)
        arguments = ["--format", "gray", "--size", "3x1", "--loop", "--count", 5]
        assert host.carry(*arguments, stdin=file, to="o")[0] == b"abcdefabcdefabc"


def test_a_follower_sees_smaller_then_larger_frames(tool):
    clips = [clip(4, 64, 48), clip(4, 32, 24), clip(4, 400, 300)]
    reader = tool.start("recv", "cam", "--follow", "--count", 12, "-o", "out.y4m")
    for data in clips:
        tool.run("send", "cam", "--wait-consumers", 1, data=data)
    assert "change to yuv420p 400x300" in reader.finish()
    assert tool.read("out.y4m") == b"".join(clips)
