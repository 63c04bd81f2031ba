"""Real gst-launch-1.0 pipelines, to and from the gpuring tool and each other."""

import filecmp
import os
import random
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

TOOL = os.environ["GPURING_TOOL"]
SINK = "gpuringsink ring=test wait-consumers=1"
SRC = "gpuringsrc ring=test"
FRAME_BYTES = 640 * 360 * 3 // 2

# GStreamer's name for each format, and FFmpeg's.
FORMATS = {
    "I420": "yuv420p",
    "NV12": "nv12",
    "YUY2": "yuyv422",
    "UYVY": "uyvy422",
    "Y42B": "yuv422p",
    "Y444": "yuv444p",
    "RGB": "rgb24",
    "BGR": "bgr24",
    "RGBA": "rgba",
    "BGRA": "bgra",
    "GRAY8": "gray",
    "GRAY16_LE": "gray16le",
    "P010_10LE": "p010le",
    "P016_LE": "p016le",
    "I420_10LE": "yuv420p10le",
    "I420_12LE": "yuv420p12le",
    "I422_10LE": "yuv422p10le",
    "I422_12LE": "yuv422p12le",
    "Y444_10LE": "yuv444p10le",
    "Y444_12LE": "yuv444p12le",
    "Y444_16LE": "yuv444p16le",
    "RGBA64_LE": "rgba64le",
    "BGRA64_LE": "bgra64le",
    "bggr": "bayer_bggr8",
    "rggb": "bayer_rggb8",
    "gbrg": "bayer_gbrg8",
    "grbg": "bayer_grbg8",
}


@pytest.fixture(autouse=True)
def start(tmp_path, monkeypatch):
    """Starts a command in a private directory, and kills it if it outlives the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPURING_DIR", str(tmp_path))
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    started = []

    def start(command):
        program, *arguments = shlex.split(command)
        program = {"gst": "gst-launch-1.0", "gpuring": TOOL}.get(program, program)
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen([program, *arguments], stdout=file, stderr=file)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
    for large in [*tmp_path.glob("*.raw"), *tmp_path.glob("*.y4m")]:
        large.unlink()


@pytest.fixture(params=["host", "test-driver", pytest.param("gpu", marks=pytest.mark.gpu)])
def memory(request, monkeypatch):
    if request.param == "test-driver":
        driver = os.environ.get("GPURING_TEST_DRIVER", "")
        if not Path(driver, "libcuda.so.1").exists():
            pytest.skip("the test driver was not built")
        monkeypatch.setenv("LD_LIBRARY_PATH", driver, prepend=":")
    return "host" if request.param == "host" else "device"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """The camera clip, as packed I420 frames."""
    source = Path(os.environ.get("GPURING_MEDIA", ""), "bottle-detection.mp4")
    if not source.exists():
        pytest.skip("GPURING_MEDIA has no camera clip")
    raw = tmp_path_factory.mktemp("clip") / "clip.raw"
    try:
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-f", "rawvideo", raw], check=True)
    except FileNotFoundError:
        pytest.skip("no ffmpeg")
    assert raw.stat().st_size == 1189 * FRAME_BYTES
    yield shlex.quote(str(raw))
    raw.unlink()


def succeed(*processes):
    for process in processes:
        assert process.wait(90) == 0, process.log.read_text()


def wait_for(process, words):
    deadline = time.monotonic() + 60
    while not (found := re.search(words, process.log.read_text())):
        assert process.poll() is None and time.monotonic() < deadline, process.log.read_text()
        time.sleep(0.02)
    return found


def same(first, second):
    assert Path(first).stat().st_size > 0
    return filecmp.cmp(first, shlex.split(second)[0], shallow=False)


def require(*elements):
    for element in elements:
        if subprocess.call(["gst-inspect-1.0", "--exists", element]) != 0:
            pytest.skip(f"no {element} element")


def pattern(name, width, height, frames=3):
    kind = "video/x-bayer" if name.islower() else "video/x-raw"
    caps = f"{kind},format={name},width={width},height={height},framerate=25/1"
    return f"videotestsrc pattern=colors horizontal-speed=3 num-buffers={frames} ! {caps}"


def read_clip(clip):
    return (
        f"filesrc location={clip} blocksize={FRAME_BYTES} "
        "! rawvideoparse format=i420 width=640 height=360 framerate=30/1"
    )


def buffers(process):
    """The time, duration and number of each buffer that a verbose fakesink printed."""
    line = r"pts: (\S+), duration: (\S+), offset: (\d+)"
    return re.findall(line, process.log.read_text())


def test_camera_clip_from_gstreamer_to_the_tool(start, memory, clip):
    succeed(
        start(f"gst {read_clip(clip)} ! {SINK} memory={memory}"),
        start("gpuring recv test -o out.raw"),
    )
    assert same("out.raw", clip)


def test_camera_clip_from_the_tool_to_gstreamer(start, memory, clip):
    send = f"gpuring send test {clip} --format yuv420p --size 640x360 --wait-consumers 1"
    succeed(start(f"gst {SRC} ! filesink location=out.raw"), start(f"{send} --memory {memory}"))
    assert same("out.raw", clip)


def test_camera_clip_over_a_loopback_bridge(start, clip):
    require("gdppay", "tcpserversrc")
    far = start(
        "gst -v tcpserversrc host=127.0.0.1 port=0 ! gdpdepay "
        "! gpuringsink ring=far memory=host wait-consumers=1"
    )
    port = wait_for(far, r"current-port = ([1-9]\d*)")[1]
    send = f"gpuring send test {clip} --format yuv420p --size 640x360 --wait-consumers 1"
    succeed(
        start(f"gst {SRC} ! gdppay ! tcpclientsink host=127.0.0.1 port={port} sync=false"),
        start("gpuring recv far -o out.raw"),
        start(f"{send} --memory host"),
        far,
    )
    assert same("out.raw", clip)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_has_ffmpegs_name_and_layout(start, name):
    source = pattern(name, 64, 48)
    succeed(
        start(
            f"gst {source} ! tee name=t ! queue ! {SINK} memory=host t. ! queue ! filesink location=in.raw"
        ),
        start("gpuring recv test -o out.raw"),
    )
    assert same("out.raw", "in.raw")

    send = f"gpuring send test in.raw --format {FORMATS[name]} --size 64x48"
    reader = start(f"gst -v {SRC} ! filesink location=back.raw")
    succeed(start(f"{send} --memory host --wait-consumers 1"), reader)
    assert same("back.raw", "in.raw")
    assert f"format=(string){name}," in reader.log.read_text()


def pick(data, period, *places):
    return bytes(data[at + place] for at in range(0, len(data), period) for place in places)


LUMA = 16 * 8
REORDERED = {
    "BGRx": (4, lambda data: pick(data, 4, 0, 1, 2)),
    "RGBx": (4, lambda data: pick(data, 4, 0, 1, 2)),
    "xBGR": (4, lambda data: pick(data, 4, 1, 2, 3)),
    "xRGB": (4, lambda data: pick(data, 4, 1, 2, 3)),
    "ABGR": (4, lambda data: pick(data, 4, 1, 2, 3, 0)),
    "ARGB": (4, lambda data: pick(data, 4, 1, 2, 3, 0)),
    "YV12": (1.5, lambda data: data[:LUMA] + data[-LUMA // 4 :] + data[LUMA : -LUMA // 4]),
    "NV21": (1.5, lambda data: data[:LUMA] + pick(data[LUMA:], 2, 1, 0)),
    "YVYU": (2, lambda data: pick(data, 4, 0, 3, 2, 1)),
    "NV16": (2, lambda data: data[:LUMA] + data[LUMA::2] + data[LUMA + 1 :: 2]),
    "NV24": (3, lambda data: data[:LUMA] + data[LUMA::2] + data[LUMA + 1 :: 2]),
    "GRAY16_BE": (2, lambda data: pick(data, 2, 1, 0)),
}


@pytest.mark.parametrize("name", REORDERED)
def test_formats_that_rings_lack_are_reordered_exactly(start, name):
    pixel_size, reorder = REORDERED[name]
    frames = [random.Random(seed).randbytes(int(LUMA * pixel_size)) for seed in (1, 2)]
    Path("in.raw").write_bytes(b"".join(frames))
    parse = f"rawvideoparse format={name.lower().replace('_', '-')} width=16 height=8"
    succeed(
        start(f"gst filesrc location=in.raw ! {parse} ! {SINK} memory=host"),
        start("gpuring recv test -o out.raw"),
    )
    assert Path("out.raw").read_bytes() == b"".join(map(reorder, frames))


@pytest.mark.parametrize(
    ("name", "width", "height"),
    [("I420", 161, 91), ("RGB", 451, 300), ("NV12", 722, 576), ("YUY2", 33, 7), ("I420", 1, 1)],
)
def test_odd_sizes_keep_their_pixels(start, memory, name, width, height):
    # A format with no padding, and no resampling on the way to it.
    unpad = "videoconvert chroma-mode=none matrix-mode=none dither=none ! video/x-raw,format="
    unpad += "RGBA" if name == "RGB" else "AYUV"
    source = pattern(name, width, height)
    succeed(
        start(f"gst {source} ! {unpad} ! filesink location=in.raw"),
        start(f"gst {source} ! {SINK} memory={memory}"),
        start(f"gst {SRC} ! {unpad} ! filesink location=out.raw"),
    )
    assert same("out.raw", "in.raw")


def test_caps_times_and_eos_arrive_with_no_caps_filter(start, memory):
    source = "videotestsrc num-buffers=30 timestamp-offset=5000000000"
    direct = start(f"gst -v {source} ! video/x-raw,format=I420 ! fakesink silent=false")
    reader = start(f"gst -v {SRC} ! fakesink silent=false")
    writer = start(f"gst -v {source} ! {SINK} memory={memory}")
    succeed(direct, writer, reader)
    assert [times[::2] for times in buffers(reader)] == [times[::2] for times in buffers(direct)]
    assert len(buffers(reader)) == 30
    sent, received = (
        wait_for(process, r"sink: caps = (video/x-raw.*)")[1].split(", ")
        for process in (writer, reader)
    )
    assert {field for field in sent if "multiview" not in field} <= set(received)


def test_y4m_header_survives_gstreamer(start):
    header = b"YUV4MPEG2 W4 H4 F30000:1001 Ib A10:11 C420jpeg XCOLORRANGE=FULL\n"
    Path("in.y4m").write_bytes(header + b"FRAME\n" + bytes(range(24)))
    succeed(
        start("gpuring send test in.y4m --memory host --wait-consumers 1"),
        start(f"gst {SRC} ! gpuringsink ring=far memory=host wait-consumers=1"),
        start("gpuring recv far -o out.y4m"),
    )
    written, _, frames = Path("out.y4m").read_bytes().partition(b"\n")
    assert set(header.split()) <= set(written.split())
    assert frames == b"FRAME\n" + bytes(range(24))


def test_workers_share_the_frames(start):
    worker = f"gst -v {SRC} role=worker group=g ! identity sleep-time=2000 ! fakesink silent=false"
    workers = [start(worker), start(worker)]
    sink = "gpuringsink ring=test memory=host wait-consumers=2"
    succeed(start(f"gst {pattern('I420', 64, 48, 200)} ! {sink}"))
    succeed(*workers)
    numbers = [int(number) for worker in workers for _, _, number in buffers(worker)]
    assert sorted(numbers) == list(range(200))


def test_a_crash_is_an_error_unless_the_source_keeps_waiting(start, memory):
    plain = start(f"gst -v {SRC} ! fakesink silent=false")
    patient = start(f"gst -v {SRC} keep-waiting=true ! fakesink silent=false")
    send = f"gpuring send test --pattern --format gray --memory {memory} --fps 50"
    first = start(f"{send} --size 64x48 --wait-consumers 2")
    wait_for(plain, "pts: ")
    first.kill()
    assert plain.wait(60) == 1
    assert re.search("ERROR.*(crash|died)", plain.log.read_text())

    succeed(start(f"{send} --size 640x480 --replace --count 3 --wait-consumers 1"))
    wait_for(patient, r"width=\(int\)640")
    patient.send_signal(signal.SIGINT)
    succeed(patient)


@pytest.mark.parametrize("ahead", ["reader", "writer"])
def test_live_times_are_right_across_time_namespaces(start, ahead):
    unshare = "unshare --time --fork --kill-child --monotonic 100000"
    if subprocess.call([*unshare.split(), "true"], stderr=subprocess.DEVNULL) != 0:
        pytest.skip("cannot make a time namespace")
    gst = {"reader": "gst", "writer": "gst", ahead: f"{unshare} gst-launch-1.0"}
    reader = start(f"{gst['reader']} -v {SRC} is-live=true ! fakesink silent=false")
    source = f"{pattern('GRAY8', 8, 8, 6)} ! identity sleep-time=40000"
    succeed(start(f"{gst['writer']} {source} ! {SINK} memory=host"), reader)
    times = [pts for pts, _, _ in buffers(reader)]
    assert len(times) == 6 and times == sorted(times)
    assert "0:00:00.000000000" < times[-1] < "0:01:30"


def test_auto_warns_when_it_falls_back_and_device_never_does(start, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    auto = start("gst videotestsrc num-buffers=1 ! gpuringsink ring=test")
    succeed(auto)
    assert "Using host memory" in auto.log.read_text()
    assert start("gst videotestsrc ! gpuringsink ring=test memory=device").wait(60) == 1


def test_auto_joins_an_existing_ring_of_either_kind(start, memory):
    holder = start(f"gpuring hold test --memory {memory} --format gray --size 64x48")
    wait_for(holder, "holding")
    writer = start(f"gst {pattern('GRAY8', 64, 48)} ! gpuringsink ring=test")
    succeed(writer)
    assert "WARNING" not in writer.log.read_text()
