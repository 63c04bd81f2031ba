"""Test frames, worked out without the tool, and FFmpeg as the judge of pixels."""

import functools
import random
import re
import shutil
import subprocess

import pytest


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def frame_size(color, width, height):
    """The bytes of one frame with a Y4M C tag."""
    half_width, half_height = (width + 1) // 2, (height + 1) // 2
    chroma = {"420": half_width * half_height, "422": half_width * height, "444": width * height}
    deep = re.search(r"(p|mono)\d", color)
    return (width * height + 2 * chroma.get(color[:3], 0)) * (2 if deep else 1)


def header(width, height):
    """A header as the tool and FFmpeg write it."""
    return f"W{width} H{height} F30:1 Ip A1:1 C420jpeg XYSCSS=420JPEG"


def y4m(tags, frames, frame_line=b"FRAME\n"):
    return f"YUV4MPEG2 {tags}\n".encode() + b"".join(frame_line + frame for frame in frames)


def pictures(count, width=16, height=16, color="420jpeg"):
    return [noise(frame_size(color, width, height), seed) for seed in range(count)]


def clip(count, width=16, height=16):
    return y4m(header(width, height), pictures(count, width, height))


def split(data, size):
    assert len(data) % size == 0
    return [data[start : start + size] for start in range(0, len(data), size)]


def ffmpeg(*arguments, data=None):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data or b"", stdout=subprocess.PIPE, check=True).stdout


@functools.cache
def frame_rate_option():
    """FFmpeg 5.1 renamed it, and later releases lack the old name."""
    return "-fps_mode" if b"-fps_mode" in ffmpeg("-h", "long") else "-vsync"


def decoded(path, *options):
    return ffmpeg("-i", path, frame_rate_option(), "passthrough", *options, "-f", "rawvideo", "-")
