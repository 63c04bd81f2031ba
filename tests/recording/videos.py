"""Pretend cameras whose packets are kept."""

import functools

import pytest
from frames import ffmpeg
from harness import MEDIA
from inputs import GOP, SOURCE, encoded, encoders

FRAMES = 4 * GOP
KINDS = ("h264", "h264-b", "hevc-b", "open-gop", "mjpeg")


@functools.cache
def x264(settings, frames=FRAMES, source=tuple(SOURCE)):
    if "libx264" not in encoders():
        pytest.skip("needs libx264")
    options = ["-c:v", "libx264", "-x264-params", f"scenecut=0:{settings}"]
    return ffmpeg(*source, "-frames", frames, *options, "-f", "mpegts", "-")


def video(kind):
    if kind == "mjpeg":
        source = ["-f", "lavfi", "-i", "testsrc=size=320x240", "-pix_fmt", "yuvj420p"]
        return ffmpeg(
            *source, "-frames", FRAMES, "-c:v", "mjpeg", "-f", "image2", "-update", 1, "-"
        )
    if kind == "open-gop":
        return x264(f"keyint={GOP}:bframes=3:b-adapt=0:open-gop=1")
    if kind == "real":
        path = MEDIA / "bottle-detection.mp4"
        return path.read_bytes() if path.exists() else pytest.skip("needs GPURING_MEDIA")
    codec, _, reorders = kind.partition("-")
    return encoded(codec, "mpegts", FRAMES, 2 if reorders else 0)


def camera(tool, data, *options, readers=2):
    """Unless the options give it a pace, it goes as fast as its readers."""
    name = tool.file("in.mjpeg" if data.startswith(b"\xff\xd8") else "in.video", data)
    return tool.start("send", "cam", name, "--history", 30, "--wait-consumers", readers, *options)
