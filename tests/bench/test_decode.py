"""gpuring-bench decode, as far as it goes without a GPU. Nothing here asserts on speed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["BUILD"])
BENCH = BUILD / "bench/gpuring-bench"
SCRIPTS = Path(__file__).resolve().parents[2] / "bench/scripts"
TEST_DRIVER = {
    "LD_LIBRARY_PATH": str(BUILD / "tests/fake-cuda/.libs"),
    "LD_PRELOAD": str(BUILD / "tests/bench/.libs/kernels.so"),
    "CUDA_VISIBLE_DEVICES": "0",
}


@pytest.fixture
def decode(tmp_path):
    (tmp_path / "rings").mkdir()
    (tmp_path / "clip.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F30:1\n" + b"FRAME\n" + bytes(384))
    environment = os.environ | {"GPURING_DIR": str(tmp_path / "rings"), "CUDA_VISIBLE_DEVICES": ""}

    def run(*arguments, status=0, program=(BENCH, "decode"), env=None):
        done = subprocess.run(
            [*program, "--quick", *arguments],
            cwd=tmp_path,
            env=environment | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_the_host_case_gives_its_figures_and_leaves_no_ring(decode, tmp_path):
    result = json.loads(decode("--host", "--json", "clip.y4m").stdout)
    assert result.keys() == {"case", "cameras", "frames_per_s", "drops", "cpus", "start_s"}
    assert (result["case"], result["cameras"]) == ("cpu", 2)
    assert result["frames_per_s"] > 0
    assert not list((tmp_path / "rings").iterdir())


def test_the_neighbour_runs_beside_the_cameras(decode):
    """The test driver has no decoder, so this gets as far as the cameras' first frame."""
    done = decode("--json", "missing.y4m", "neighbour", env=TEST_DRIVER, status=1)
    assert "neighbour failed" in done.stderr and "missing.y4m" in done.stderr


def test_cameras_reach_device_rings(decode):
    result = json.loads(decode("--json", "clip.y4m", "cpu", env=TEST_DRIVER).stdout)
    # The test driver shows a process only its own memory, and another process asks.
    assert result["frames_per_s"] > 0 and result["gpu_mib_per_camera"] == 0


def test_the_program_has_a_second_name(decode, tmp_path):
    (tmp_path / "gpuring-bench").write_text(f'#!/bin/sh\nexec "{BENCH}" "$@"\n')
    (tmp_path / "gpuring-bench").chmod(0o755)
    installed = shutil.copy(SCRIPTS / "gpuring-bench-decode", tmp_path)
    done = decode("--host", "--json", "clip.y4m", program=[installed])
    assert json.loads(done.stdout)["case"] == "cpu"


@pytest.mark.parametrize(("answer", "status"), [("echo 1234 1.5", 0), ("echo", 1), ("exit 1", 1)])
def test_a_peer_is_reported_only_if_it_answers(decode, tmp_path, answer, status):
    peer = tmp_path / "peer"
    peer.write_text(f'#!/bin/sh\n[ "$*" = "clip.y4m 2 0.5" ] && {answer}\n')
    peer.chmod(0o755)
    rows = decode("--peer", peer, "clip.y4m", "peer", status=status).stdout.splitlines()[1:]
    expected = [] if status else [["peer", "2", "-", "-", "1234", "-", "1.500", "-", "-", "-"]]
    assert [row.split() for row in rows] == expected


@pytest.mark.parametrize("arguments", [("--host", "missing.y4m"), ("clip.y4m", "gpu")])
def test_a_case_that_cannot_run_gives_no_figures(decode, arguments):
    done = decode("--json", *arguments, status=1)
    assert not done.stdout and "pu failed: " in done.stderr


@pytest.mark.parametrize("arguments", [(), ("clip.y4m", "other"), ("--tick=0", "clip.y4m")])
def test_bad_usage(decode, arguments):
    assert "Try 'gpuring-bench decode --help'" in decode(*arguments, status=2).stderr
