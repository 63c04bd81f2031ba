"""The snippets of the README and the tutorial work, as printed, with the installed tarball."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from snippets import save_programs, snippet_with, snippets


@pytest.fixture(scope="module")
def site(sh, source, tmp_path_factory):
    pytest.importorskip("numpy", "2.1")
    pytest.importorskip("setuptools", "70.1")
    pytest.importorskip("pip")
    directory = tmp_path_factory.mktemp("site")
    install = 'CFLAGS=-O0 "$1" -m pip install --no-build-isolation --no-index --target "$3" "$2"'
    sh(install, sys.executable, source, directory)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def bash(sh, site, monkeypatch):
    """Runs a script whose `python` has the package, and then stops its jobs."""
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    tidy = "trap 'kill $(jobs -p) || true; wait' EXIT\n"
    return lambda script, *words: sh('timeout 120 bash -ec "$@"', tidy + script, "bash", *words)


@pytest.fixture
def ffmpeg(prefix):
    if not (prefix / "lib/gpuring/ffmpeg.so").exists() or not shutil.which("ffmpeg"):
        pytest.skip("needs FFmpeg")


@pytest.mark.parametrize("installer", ["make", "pip"])
def test_the_cuda_programs_build(sh, source, monkeypatch, installer, request):
    """on-gpu.sh runs them."""
    if installer == "pip":
        folder = request.getfixturevalue("bash")("python -m gpuring --prefix").strip()
        monkeypatch.setenv("PKG_CONFIG_PATH", folder + "/lib/pkgconfig")
        monkeypatch.delenv("LD_LIBRARY_PATH")
    monkeypatch.setenv("PATH", "/usr/local/cuda/bin", prepend=":")
    save_programs(source / "README.md", "cuda")
    sh(snippet_with(source / "README.md", "sh", "nvcc").splitlines()[0], needs="nvcc")
    assert sh("ldd writer reader").count("libgpuring.so.0 => /") == 2


def test_the_camera_loop_gets_both_cameras(ffmpeg, bash, source):
    videos = "ffmpeg -v error -f lavfi -i testsrc2=d=1 door.mp4; cp door.mp4 yard.mp4\n"
    cameras = snippet_with(source / "README.md", "sh", "gpuring cameras")
    loop = snippet_with(source / "README.md", "python", "batches")
    # The loop has no end of its own: it stops when its output is closed.
    until_both = 'python -uc "$1" | while [[ $all != *cam0* || $all != *cam1* ]] && read -r line; '
    until_both += 'do all+=$line; echo "$line"; done'
    output = bash(videos + cameras + until_both, loop)
    assert "cam0" in output and "cam1" in output and ", 3, 640, 640)" in output


def test_the_python_snippet_reads_its_frame(bash, source):
    snippet = snippet_with(source / "README.md", "python", "publish")
    assert bash('python -c "$1"', snippet).endswith(" (1080, 1920, 3) 7\n")


def test_no_program_of_the_readme_is_left_out(source):
    languages = re.findall(r"^```(\w+)", (source / "README.md").read_text(), re.MULTILINE)
    assert sorted(name for name in languages if name != "sh") == ["cuda"] * 2 + ["python"] * 2


def test_the_shell_snippet_records_a_stream(sh, source):
    snippet = snippet_with(source / "README.md", "sh", "recording.y4m")
    sh('timeout 120 sh -ec "$1"', snippet + "wait $!")
    recording = Path("recording.y4m")
    assert recording.read_bytes().count(b"FRAME\n") == int(re.search(r"--count (\d+)", snippet)[1])
    recording.unlink()


def test_the_tutorial_ends_with_a_clip_and_a_trace(ffmpeg, bash, source):
    tutorial = source / "doc/tutorial.md"
    save_programs(tutorial, "python")
    output = bash("".join(snippets(tutorial, "sh")))
    position = re.search(r"cam[01] saw it (\S+) s into \S*alarm\.mp4", output)[1]
    middle = 'ffmpeg -v error -ss "$1" -i alarm.mp4 -frames 1 -vf format=rgb24,crop=8:1:316:180'
    bash(middle + " -f rawvideo pixels", position)
    assert max(Path("pixels").read_bytes()[::3]) > 200  # the red square is there
    assert re.search(r"cam[01] #\d+ .* models\.py\[\d+\] held", output)
    assert "models.py" in json.dumps(json.loads(Path("trace.json").read_text()))
