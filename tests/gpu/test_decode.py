"""The GPU's frames, as a reader in another process gets them, against the CPU's."""

import json
import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from frames import ffmpeg
from harness import Tool, eventually

CLIPS = Path(os.environ.get("GPURING_BUILD", "/nonexistent")) / "clips"
APIS = pytest.mark.parametrize("api", ["vulkan", "cuda"])

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not CLIPS.is_dir(), reason="needs the clips")]


@pytest.fixture
def tool(tmp_path):
    tool = Tool(tmp_path, "device", {})
    yield tool
    tool.close()


def decode(tool, clip, where, *flags, memory="device"):
    frames, sender = tool.carry(
        CLIPS / clip, "--decode", where, "--memory", memory, *flags, to="out.raw"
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
        ("cropped.mp4", "nv12", 12),
        ("hevc-cropped.mp4", "nv12", 30),
        ("changing.hevc", "nv12", 36),
    ],
)
@APIS
def test_the_samples_are_the_same(tool, api, clip, pixels, count):
    frames, sender = decode(tool, clip, api)
    assert sender.frames == count
    assert_same(frames, on_cpu(tool, clip, pixels))


@pytest.mark.parametrize(("clip", "count"), [("camera.mp4", 12), ("hevc.mp4", 30)])
@APIS
def test_a_paced_loop_keeps_its_decoder_and_its_samples(tool, api, clip, count):
    frames, _ = decode(tool, clip, api, "--loop", "--count", 3 * count, "--fps", 300)
    assert_same(frames, on_cpu(tool, clip, "nv12") * 3)


@pytest.mark.parametrize("clip", ["mjpeg.avi", "mjpeg-422.avi"])
def test_jpeg_differs_only_by_rounding(tool, clip):
    """JPEG does not fix the arithmetic of its transform, nor is that of subsampling fixed."""
    frames, expected = decode(tool, clip, "gpu")[0], on_cpu(tool, clip, "nv12")
    errors = [abs(a - b) for a, b in zip(frames, expected, strict=True)]
    assert max(errors[: 640 * 360]) <= 2
    assert sum(errors) / len(errors) < 0.5


@pytest.mark.parametrize("memory", ["device", "host"])
def test_each_jpeg_of_a_quick_stream_has_its_own_picture(tool, memory):
    source = ["-f", "lavfi", "-i", "testsrc=size=320x240", "-pix_fmt", "yuvj420p", "-frames", 100]
    clip = tool.file(
        "in.mjpeg", ffmpeg(*source, "-c:v", "mjpeg", "-f", "image2", "-update", 1, "-")
    )
    clip = tool.folder / clip
    frames = np.frombuffer(decode(tool, clip, "cuda", memory=memory)[0], np.uint8)
    expected = np.frombuffer(on_cpu(tool, clip, "nv12"), np.uint8)
    assert len(frames) == len(expected) == 100 * 320 * 240 * 3 // 2
    assert abs(frames.astype(int) - expected).max() <= 2


@pytest.mark.parametrize(("pixels", "memory"), [("nv12", "host"), ("yuv420p", "device")])
@APIS
def test_frames_are_downloaded_for_a_host_ring_or_a_conversion(tool, api, pixels, memory):
    frames, _ = decode(tool, "hevc.mp4", api, "--convert", pixels, memory=memory)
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
    assert reason in tool.run("send", "cam", CLIPS / clip, "--decode", "gpu", code=1).messages


def test_av1_is_decoded_or_refused_by_name(tool):
    """Not every GPU has a decoder for it."""
    sender = tool.start("send", "cam", CLIPS / "av1.mkv", "--decode", "gpu")
    if sender.wait(60) == 0:
        assert sender.frames == 5
    else:
        assert "this GPU has no decoder, or no memory, for av1" in sender.finish(1)


@pytest.mark.parametrize(
    ("clip", "reason"), [("vp9.webm", "for vp9"), ("interlaced.mp4", "interlaced")]
)
def test_cuda_takes_what_vulkan_cannot_and_says_why(tool, clip, reason):
    frames, sender = decode(tool, clip, "gpu")
    assert sender.messages.count("decoding through CUDA: ") == 1 and reason in sender.messages
    assert_same(frames, on_cpu(tool, clip, "nv12"))
    assert reason in tool.run("send", "cam", CLIPS / clip, "--decode", "vulkan", code=1).messages


def has_context(process):
    names = Path(f"/proc/{process.pid}/task").glob("*/comm")
    return any("cuda-EvtHandlr" in name.read_text() for name in names)


def test_cameras_make_no_context_until_one_needs_it_and_say_so_once(tool):
    lines = f"cam={CLIPS / 'camera.mp4'}\n"
    process = tool.start("cameras", "--list", tool.file("list", lines.encode()), "--loop")
    tool.ring_when(lambda ring: ring["published"] and ring["sources"][0]["decoder_api"] == "vulkan")
    assert not has_context(process)

    tool.file(
        "list", (lines + "".join(f"jpeg{n}={CLIPS / 'mjpeg.avi'}\n" for n in range(3))).encode()
    )
    process.send_signal(signal.SIGHUP)
    eventually(lambda: len(process.cameras_that("decoded on the GPU through CUDA")) == 3)
    assert has_context(process) and process.interrupt().count("decoding through CUDA") == 1
    assert "H.264, HEVC" in tool.run("doctor").output.decode()


def test_without_vulkans_driver_cuda_decodes_and_doctor_says_what_is_missing(tool):
    tool.env |= {"VK_DRIVER_FILES": "/nonexistent", "VK_ICD_FILENAMES": "/nonexistent"}
    frames, sender = decode(tool, "hevc.mp4", "auto")
    assert sender.messages.count("decoding through CUDA, which") == 1
    assert_same(frames, on_cpu(tool, "hevc.mp4", "nv12"))
    assert "NVIDIA_DRIVER_CAPABILITIES" in tool.run("doctor").output.decode()


@pytest.mark.parametrize("clip", ["long.h264", "long.hevc"])
def test_damaged_streams_harm_no_other_camera_and_recover(tool, clip):
    """Each has bytes changed or cut out in its first half, so its last frame must be exact."""
    whole, dice, names = (CLIPS / clip).read_bytes(), random.Random(1), []
    for number in range(12):
        data = bytearray(whole)
        for _ in range(1 << number // 2):
            at = dice.randrange(2000, len(data) // 2)
            data[at : at + (200 if number % 2 else 1)] = dice.randbytes(1)
        names.append(f"bad{number}={tool.file(f'{number}-{clip}', data)}")
    readers = [tool.start("recv", f"bad{n}", "-o", f"{n}.raw") for n in range(len(names))]
    good = tool.waiting_reader("-o", "good.raw")
    flags = ["--decode", "vulkan", "--fps", 60, "--slots", 128]
    process = tool.start("cameras", f"cam={CLIPS / clip}", *names, *flags)
    assert process.wait(60) in (0, 1) and "device has failed" not in process.messages
    good.finish()
    expected = on_cpu(tool, clip, "nv12")
    assert_same(tool.read("good.raw"), expected)
    size = len(expected) // 120
    for number, reader in enumerate(readers):
        assert reader.wait(60) in (0, 4)
        assert_same(tool.read(f"{number}.raw")[-size:], expected[-size:])


@pytest.mark.parametrize("clip", ["camera.mp4", "hevc.mp4", "h264.mp4"])
@APIS
def test_a_clip_has_the_frame_that_the_gpu_decoded(tool, api, clip):
    with (tool.folder / "seen.json").open("w") as facts:
        reader = tool.waiting_reader("--json", "--count", 20, "-o", "seen.raw", stdout=facts)
    tool.start("cameras", f"cam={CLIPS / clip}", "--loop", "--decode", api, "--slots", 30)
    reader.finish()
    # The camera waits for nobody, so the reader may have missed some while it started CUDA.
    event = json.loads(tool.read("seen.json").splitlines()[19])
    flags = ["--frame", event["id"], "--before", 60, "--after", 0, "--json"]
    report = json.loads(tool.run("clip", "cam", "-o", "clip.mp4", *flags).output)
    assert report["position"] == pytest.approx(event["source_time_ns"] / 1e9, abs=0.002)

    reader = tool.start("recv", "copy", "-o", "copy.raw")
    tool.run("send", "copy", "clip.mp4", "--convert=nv12", "--memory=host", "--wait-consumers=1")
    reader.finish()
    seen = tool.read("seen.raw")
    size = len(seen) // 20
    start = event["source_number"] * size
    assert_same(tool.read("copy.raw")[start : start + size], seen[-size:])
