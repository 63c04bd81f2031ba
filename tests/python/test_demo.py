"""The program behind `./quickstart demo`."""

import os
import re
import shutil
import signal
import sys
import urllib.request
from pathlib import Path

import pytest

import gpuring
from helpers import PATIENCE, SOURCE, built, finish, running

EXAMPLES = SOURCE / "doc/examples/python"


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, request):
    monkeypatch.setenv("PATH", str(built("src/cli/gpuring").parent), prepend=":")
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def demo(*options, folder=EXAMPLES):
    return running(sys.executable, folder / "demo.py", *options)


def first_match(pattern, lines):
    return next(filter(None, (re.search(pattern, line) for line in lines)))[1]


def assert_whole_run(output, place):
    assert f"The frames are {place}" in output
    assert re.search(r"cam\d #\d+ .* detect\[\d+\] held .* classify\[\d+\] held", output)
    assert re.search(r"All \d+ results had the right box and colour: [1-9].* of cam3\.\n$", output)


def test_it_ends_by_itself():
    with demo("--seconds", "2") as process:
        assert_whole_run(finish(process)[0], "in host memory")


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_it_uses_the_gpu(library, tmp_path, monkeypatch):
    pytest.importorskip(library)
    if library == "numpy":
        (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with demo("--seconds", "6") as process:
        assert_whole_run(finish(process, 2 * PATIENCE)[0], "on the GPU")


def test_it_keeps_its_page_until_ctrl_c_and_leaves_nothing():
    built("src/serve/gpuring-serve")
    with demo("--seconds", "0", "--keep-running") as process:
        folder = Path(first_match(r"GPURING_DIR=(\S+)", process.stdout))
        address = first_match(r"serving (http://127\.0\.0\.1:\d+/)", process.stderr)
        token = {"Authorization": "Bearer " + (folder / ".token").read_text()}
        request = urllib.request.Request(address + "metrics", headers=token)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as reply:
            assert b'ring="classes"' in reply.read()
        process.send_signal(signal.SIGINT)
        # The pipes close only when all of its processes have ended.
        assert "results had the right box" in finish(process)[0]
    assert not folder.exists()


def test_it_fails_when_a_process_dies(monkeypatch):
    with demo("--seconds", "0", "--keep-running") as process:
        monkeypatch.setenv("GPURING_DIR", first_match(r"GPURING_DIR=(\S+)", process.stdout))
        (camera,) = (member for member in gpuring.stat("cam2").members if member.label == "camera")
        os.kill(camera.pid, signal.SIGKILL)
        _, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 1 and "`camera cam2` ended" in errors


@pytest.mark.parametrize(
    ("right", "wrong"), [("None] * 1.0", "None] + 1.0"), ("argmax(crops", "argmin(crops")]
)
def test_it_notices_a_wrong_model(right, wrong, tmp_path):
    shutil.copy(EXAMPLES / "demo.py", tmp_path)
    program = (EXAMPLES / "service.py").read_text()
    (tmp_path / "service.py").write_text(program.replace(right, wrong))
    with demo(folder=tmp_path) as process:
        output, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 1 and "but its result is" in errors and "All" not in output
