"""The C tool, the examples, the benchmark and the manual's code."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gpuring
from helpers import PATIENCE, SOURCE, built, finish, pattern, running

EXAMPLES = SOURCE / "doc/examples/python"
SLOW_START = 200  # seconds: several processes import PyTorch

either_memory = pytest.mark.parametrize(
    "memory", ["host", pytest.param("device", marks=pytest.mark.gpu)]
)


def test_from_c_through_python_to_c(memory, tmp_path):
    tool, source, target = built("src/cli/gpuring"), tmp_path / "in.y4m", tmp_path / "out.y4m"
    tags = [b"W161", b"H91", b"F30000:1001", b"It", b"A4:3", b"C420mpeg2"]
    body = b"".join(b"FRAME\n" + pattern(seed, (22103,)).tobytes() for seed in range(30))
    source.write_bytes(b" ".join([b"YUV4MPEG2", *tags]) + b"\n" + body)
    with (
        running(tool, "send", "in", source, "--wait-consumers", "1", "--memory", memory) as sender,
        running(tool, "recv", "out", "-o", target, stdin=subprocess.DEVNULL) as receiver,
    ):
        with gpuring.create("out", 22103, memory=memory).producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            for frame in gpuring.open("in", PATIENCE).consumer():
                assert [plane.shape for plane in frame.planes] == [(91, 161), (46, 81), (46, 81)]
                producer.publish(frame)
        finish(sender)
        finish(receiver)
    header, frames = target.read_bytes().split(b"\n", 1)
    assert set(tags) <= set(header.split())
    assert frames == body


def test_the_opencv_example(memory):
    pytest.importorskip("cv2")
    y, x, channel = np.ogrid[:720, :1280, :3]
    desc = gpuring.Image("rgb24", 1280, 720, pitch_align=512)
    with running(sys.executable, EXAMPLES / "resize_opencv.py") as example:
        with gpuring.create("image", desc.nbytes, memory=memory).producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            for number in range(30):
                image = (x // 2 + 2 * (y // 2) + 64 * channel + number).astype(np.uint8)
                producer.publish(image, desc, source_number=number, timeout=PATIENCE)
        assert "30 frames" in finish(example)[0]


@pytest.mark.gpu
def test_the_opencv_example_with_the_cuda_writer():
    pytest.importorskip("cv2")
    with (
        running(built("doc/examples/image-writer")) as writer,
        running(sys.executable, EXAMPLES / "resize_opencv.py") as example,
    ):
        assert "30 frames" in finish(example)[0]
        finish(writer)


@pytest.fixture
def tool_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(built("src/cli/gpuring").parent), prepend=":")


def needs(*modules):
    """For another process, so this one is spared the import."""
    for module in modules:
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")


@pytest.mark.gpu
def test_the_cameras_example(tool_on_path):
    needs("torchvision")
    assert len((EXAMPLES / "classify.py").read_text().splitlines()) < 30
    with running(sys.executable, EXAMPLES / "cameras.py", built("clips/1080p.mp4")) as example:
        output = finish(example, SLOW_START)[0]
    assert re.findall(r"(\d+) cameras", output) == ["15", "14", "16"]


@either_memory
def test_the_workers_example(memory):
    needs("torch")
    with running(sys.executable, EXAMPLES / "workers.py", memory) as example:
        assert finish(example, SLOW_START)[0] == "trained on 20 batches\n"


@either_memory
def test_the_boxes_example(memory, tmp_path):
    needs("torch")
    cv2, path = pytest.importorskip("cv2"), tmp_path / "out.png"
    with running(sys.executable, EXAMPLES / "boxes.py", path, memory) as example:
        output = finish(example, SLOW_START)[0]
    assert output == "drew [[210, 100, 269, 139]] in the last of 20 frames\n"
    assert cv2.imread(str(path))[100, 240].tolist() == [0, 0, 255]


@either_memory
@pytest.mark.parametrize(
    ("script", "case"), [("call_times.py", "four calls"), ("parts.py", "by-hand")]
)
def test_the_benchmarks_of_calls_and_parts(memory, script, case):
    needs("torch")
    options = "--memory", memory, "--frames", "20"
    with running(sys.executable, SOURCE / "bench/scripts" / script, *options) as benchmark:
        assert case in finish(benchmark, SLOW_START)[0]


@either_memory
def test_the_benchmark_of_batches(memory):
    needs("torch")
    options = "--memory", memory, "--rings", "1", "--rounds", "2", "--json"
    with running(sys.executable, SOURCE / "bench/scripts/batch.py", *options) as benchmark:
        results = json.loads(finish(benchmark, SLOW_START)[0])["results"]
    assert {"batches", "PyTorch operators"} <= {result["method"] for result in results}


def test_the_benchmark_of_services(tool_on_path, tmp_path, monkeypatch):
    needs("cv2", "psutil", "torchvision")
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    clip, services = tmp_path / "clip.mp4", ["gpuring-host", "shared-memory"]
    encoding = "-v error -f lavfi -i testsrc=s=320x180:d=1 -c:v libx264 -bf 0 -pix_fmt yuv420p"
    subprocess.run(["ffmpeg", "-nostdin", *encoding.split(), clip], check=True)
    options = clip, "--device", "cpu", "--cameras", "2", "--seconds", "0.1", "--services", *services
    with running(sys.executable, SOURCE / "bench/scripts/service/compare.py", *options) as compare:
        results = list(map(json.loads, finish(compare, SLOW_START)[0].splitlines()))
    assert [result["service"] for result in results[::2]] == services
    assert all(result["p50_ms"] > 0 for result in results)


@either_memory
def test_the_benchmark(memory):
    pytest.importorskip("torch")
    options = "--memory", memory, "--frames", "10", "--json"
    with running(sys.executable, SOURCE / "bench/scripts/handoff.py", *options) as benchmark:
        results = json.loads(finish(benchmark, SLOW_START)[0])["results"]
    assert {"gpuring", "torch-queue"} <= {result["method"] for result in results}


def test_the_first_example_of_the_manual(memory, monkeypatch):
    if memory == "host":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = re.search(r"```python\n(.*?)```", (SOURCE / "doc/python.md").read_text(), re.DOTALL)[1]
    with running(sys.executable, "-c", code) as example:
        assert finish(example)[0] == f"0 {memory} (1080, 1920, 3) 7\n"
