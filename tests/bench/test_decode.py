"""gpuring-bench decode, as far as it goes without a GPU. Nothing here asserts on speed."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BENCH = Path(os.environ["BUILD"]) / "bench/gpuring-bench"


@pytest.fixture
def decode(tmp_path):
    (tmp_path / "rings").mkdir()
    (tmp_path / "clip.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F30:1\n" + b"FRAME\n" + bytes(384))
    environment = os.environ | {"GPURING_DIR": str(tmp_path / "rings"), "CUDA_VISIBLE_DEVICES": ""}

    def run(*arguments, status=0):
        done = subprocess.run(
            [BENCH, "decode", "--quick", *arguments],
            cwd=tmp_path,
            env=environment,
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
    assert result.keys() == {"case", "cameras", "frames_per_s", "drops", "cpus"}
    assert (result["case"], result["cameras"]) == ("cpu", 2)
    assert result["frames_per_s"] > 0
    assert not list((tmp_path / "rings").glob("*bench-decode*"))


@pytest.mark.parametrize(("answer", "status"), [("echo 1234 1.5", 0), ("echo", 1), ("exit 1", 1)])
def test_a_peer_is_reported_only_if_it_answers(decode, tmp_path, answer, status):
    peer = tmp_path / "peer"
    peer.write_text(f'#!/bin/sh\n[ "$*" = "clip.y4m 2 0.5" ] && {answer}\n')
    peer.chmod(0o755)
    rows = decode("--peer", peer, "clip.y4m", "peer", status=status).stdout.splitlines()[1:]
    expected = [] if status else [["peer", "2", "1234", "-", "1.500", "-", "-"]]
    assert [row.split() for row in rows] == expected


@pytest.mark.parametrize("arguments", [("--host", "missing.y4m"), ("clip.y4m", "gpu")])
def test_a_case_that_cannot_run_gives_no_figures(decode, arguments):
    done = decode("--json", *arguments, status=1)
    assert not done.stdout and "has failed" in done.stderr


@pytest.mark.parametrize("arguments", [(), ("clip.y4m", "other"), ("--tick=0", "clip.y4m")])
def test_bad_usage(decode, arguments):
    assert "Usage:" in decode(*arguments, status=2).stderr
