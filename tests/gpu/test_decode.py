"""NVDEC's frames, as a reader in another process gets them, against the CPU's."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import Tool

CLIPS = Path(os.environ.get("GPURING_BUILD", "/nonexistent")) / "clips"
ROOM = ("--slot-size", "1M")

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not CLIPS.is_dir(), reason="needs the clips")]


@pytest.fixture
def tool(tmp_path):
    tool = Tool(tmp_path, "device", {})
    yield tool
    tool.close()


def decode(tool, clip, where, *flags, memory="device"):
    frames, sender = tool.carry(
        CLIPS / clip, "--decode", where, "--memory", memory, *ROOM, *flags, to="out.raw"
    )
    return frames, sender


def on_cpu(tool, clip, pixels):
    return decode(tool, clip, "cpu", "--convert", pixels, memory="host")[0]


def assert_same(found, expected):
    assert len(found) == len(expected) > 0
    if found != expected:  # an assert would print them
        wrong = np.flatnonzero(np.frombuffer(found, np.uint8) != np.frombuffer(expected, np.uint8))
        pytest.fail(f"{len(wrong)} of {len(found)} bytes differ, from {wrong[0]} to {wrong[-1]}")


@pytest.mark.parametrize(
    ("clip", "pixels", "count"),
    [
        ("h264.mp4", "nv12", 1189),
        ("hevc.mp4", "nv12", 30),
        ("hevc-10.mp4", "p010", 30),
        ("vp9.webm", "nv12", 30),
        ("cropped.mp4", "nv12", 12),
    ],
)
def test_the_samples_are_the_same(tool, clip, pixels, count):
    frames, sender = decode(tool, clip, "gpu")
    assert sender.frames == count
    assert_same(frames, on_cpu(tool, clip, pixels))


@pytest.mark.parametrize(("clip", "count"), [("camera.mp4", 12), ("hevc.mp4", 30)])
def test_a_paced_loop_keeps_its_decoder_and_its_samples(tool, clip, count):
    frames, _ = decode(tool, clip, "gpu", "--loop", "--count", 3 * count, "--fps", 300)
    assert_same(frames, on_cpu(tool, clip, "nv12") * 3)


@pytest.mark.parametrize("clip", ["mjpeg.avi", "mjpeg-422.avi"])
def test_jpeg_differs_only_by_rounding(tool, clip):
    """JPEG does not fix the arithmetic of its transform, nor is that of subsampling fixed."""
    frames, expected = decode(tool, clip, "gpu")[0], on_cpu(tool, clip, "nv12")
    errors = [abs(a - b) for a, b in zip(frames, expected, strict=True)]
    assert max(errors[: 640 * 360]) <= 2
    assert sum(errors) / len(errors) < 0.5


@pytest.mark.parametrize(("pixels", "memory"), [("nv12", "host"), ("yuv420p", "device")])
def test_frames_are_downloaded_for_a_host_ring_or_a_conversion(tool, pixels, memory):
    frames, _ = decode(tool, "hevc.mp4", "gpu", "--convert", pixels, memory=memory)
    assert_same(frames, on_cpu(tool, "hevc.mp4", pixels))


@pytest.mark.parametrize(
    ("clip", "reason"),
    [("changing.h264", "h264 in yuv422p does not fit"), ("tiny.mp4", "for h264 at 32x32")],
)
def test_the_cpu_takes_what_the_gpu_cannot_and_says_why(tool, clip, reason):
    frames, sender = decode(tool, clip, "auto", "--convert", "nv12")
    assert sender.messages.count("decoding on the CPU: ") == 1
    assert reason in sender.messages
    assert_same(frames, on_cpu(tool, clip, "nv12"))
    assert (
        reason in tool.run("send", "cam", CLIPS / clip, "--decode", "gpu", *ROOM, code=1).messages
    )


def test_av1_is_decoded_or_refused_by_name(tool):
    """Not every GPU has a decoder for it."""
    sender = tool.start("send", "cam", CLIPS / "av1.mkv", "--decode", "gpu")
    if sender.wait(60) == 0:
        assert sender.frames == 5
    else:
        assert "this GPU has no decoder, or no memory, for av1" in sender.finish(1)
